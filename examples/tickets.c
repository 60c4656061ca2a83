/* Shares out 1000 tasks through a counter in rank 0's memory. Rank 0 works too, and need not answer anybody.
 *
 *   mpicc examples/tickets.c -o tickets && mpiexec -n 4 ./tickets
 */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    long *counter, one = 1, task, mine = 0, all;
    int rank;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(sizeof *counter, sizeof *counter, MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &window);
    *counter = 0;
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Win_lock_all(0, window);
    for (;; mine++) {
        MPI_Fetch_and_op(&one, &task, MPI_LONG, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        if (task >= 1000) break;
    }
    MPI_Win_unlock_all(window);

    MPI_Reduce(&mine, &all, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%ld tasks were done, %ld of them by rank 0\n", all, mine);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
