/* Threads send, receive, probe and wait at once, and each message is taken exactly once.
 * ranks: 1 2   modes: all */
#include <pthread.h>
#include <stdatomic.h>

#include "check.h"

enum { THREADS = 4, EACH = 200, LONGEST = 9000 };
static atomic_int taken[THREADS * EACH];

static int length(int number) {
    return number % 50 ? 1 + number % 7 : LONGEST;
}

static void *work(void *argument) {
    int thread = (int)(intptr_t)argument, out[LONGEST], in[LONGEST], count, main_thread;
    MPI_Is_thread_main(&main_thread);
    CHECK(!main_thread);
    for (int number = thread * EACH; number < (thread + 1) * EACH; number++) {
        MPI_Request request;
        MPI_Message message;
        MPI_Status status;
        out[0] = out[length(number) - 1] = number;
        MPI_Isend(out, length(number), MPI_INT, (rank + 1) % size, number, MPI_COMM_WORLD, &request);
        if (thread % 2) {
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
            MPI_Get_count(&status, MPI_INT, &count);
            MPI_Mrecv(in, count, MPI_INT, &message, &status);
        } else {
            MPI_Recv(in, LONGEST, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        }
        MPI_Get_count(&status, MPI_INT, &count);
        EQUAL(count, length(status.MPI_TAG));
        CHECK(in[0] == status.MPI_TAG && in[count - 1] == status.MPI_TAG);
        taken[status.MPI_TAG]++;
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    start(MPI_THREAD_MULTIPLE);
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS * EACH; i++) EQUAL(taken[i], 1);
    return MPI_Finalize();
}
