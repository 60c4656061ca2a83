/* Goes wrong in the way that its argument names. ci/suites/abi checks what the job says and returns. */
#include "../c/check.h"

int main(int argc, char **argv) {
    const char *way = argv[argc - 1];
    if (strcmp(way, "early") == 0) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    start(MPI_THREAD_SINGLE);
    if (rank == size - 1) {
        if (strcmp(way, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 666);
        if (strcmp(way, "fatal") == 0) MPI_Send(&rank, 1, MPI_INT, 4321, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (strcmp(way, "late") == 0) MPI_Barrier(MPI_COMM_WORLD);
    return 0;
}
