/* A halo exchange with computing between the steps. Once it is warm, no step may call membarrier. */
#include "forbid.h"

enum { MESSAGES = 26, WARM = 30, STEPS = 60 };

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
    for (int n = 0; n < WARM; n++) step(n);
    /* The call then ends the process. */
    answer_call(SYS_membarrier, SECCOMP_RET_KILL_PROCESS);
    for (int n = 0; n < STEPS; n++) step(n);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Abort(MPI_COMM_WORLD, 42);
}
