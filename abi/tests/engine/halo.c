/* A halo exchange with computing between the steps. The helper calls membarrier when it takes the lane's grant away,
 * which makes the next grant harder to earn. When it first does so depends on the scheduler, but how often does not. */
#include <pthread.h>
#include <stdatomic.h>

#include "forbid.h"

enum { MESSAGES = 26, STEPS = 90, MOST_CALLS = 3 };
static atomic_int calls;

static void count_call(void) { calls++; }

static void *count_calls(void *listener) {
    for (;;) CHECK(pass_call(*(int *)listener, count_call));
    return NULL;
}

static void step(int number) {
    long in[MESSAGES], out = number;
    MPI_Request requests[2 * MESSAGES];
    for (int n = 0; n < MESSAGES; n++) {
        MPI_Irecv(&in[n], 1, MPI_LONG, (rank + size - 1) % size, n, MPI_COMM_WORLD, &requests[n]);
        MPI_Isend(&out, 1, MPI_LONG, (rank + 1) % size, n, MPI_COMM_WORLD, &requests[MESSAGES + n]);
    }
    if (number % 2) usleep(6000);
    MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
    EQUAL(in[MESSAGES - 1], number);
    usleep(6000);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    static int listener;
    pthread_t counter;
    listener = answer_call(SYS_membarrier, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    EQUAL(pthread_create(&counter, NULL, count_calls, &listener), 0);
    for (int n = 0; n < STEPS; n++) step(n);
    CHECK(calls <= MOST_CALLS);
    return MPI_Finalize();
}
