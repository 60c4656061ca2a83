/* Once a send and its receive have both been started, MPI says that they finish, whatever else happens.
 * Here rank 1 never calls MPI again after it has posted its receive. The job still gets to MPI_Abort, and
 * so ends with status 154 (666 mod 256). Where a library makes progress only inside its calls, it hangs.
 *
 *     mpicc strong_progress.c -o strong_progress && mpiexec -n 3 ./strong_progress
 */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1 << 20 };
static double data[COUNT];

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 3) {
        if (rank == 0) fprintf(stderr, "run this on 3 ranks\n");
        MPI_Finalize();
        return 2;
    }

    if (rank == 0) {
        for (double start = MPI_Wtime(); MPI_Wtime() - start < 0.2;) {}
        MPI_Send(data, COUNT, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        MPI_Send(data, COUNT, MPI_DOUBLE, 2, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Request request;
        MPI_Irecv(data, COUNT, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
        for (volatile unsigned long work = 0;; work++) {}
    } else {
        MPI_Recv(data, COUNT, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Abort(MPI_COMM_WORLD, 666);
    }
    return MPI_Finalize();
}
