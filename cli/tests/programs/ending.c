/* The last rank prints a line, without flushing it, and ends as the argument says: abort, crash, stop or
 * exit. The others wait for a message that never comes, as all do for any other argument. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        printf("last words\n");
        if (strcmp(argv[1], "abort") == 0)
            MPI_Abort(MPI_COMM_WORLD, 666);
        if (strcmp(argv[1], "crash") == 0)
            raise(SIGSEGV);
        if (strcmp(argv[1], "stop") == 0)
            raise(SIGSTOP);
        if (strcmp(argv[1], "exit") == 0)
            exit(0);
    }
    MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
