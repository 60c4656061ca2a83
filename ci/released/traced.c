/* Made the traces in traces.tar.gz, on 3 ranks. They have every kind of record. With an argument the ranks are killed. */
#include <mpi.h>
#include <signal.h>

int main(int argc, char **argv) {
    static char out[100000], in[sizeof out];
    int rank;
    MPI_Comm ring;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &ring);
    MPI_Comm_set_name(ring, "a ring whose name needs two records");
    MPI_Comm_rank(ring, &rank);
    for (int len = 10; len <= 100000; len *= 100)
        MPI_Sendrecv(out, len, MPI_BYTE, (rank + 1) % 3, 1, in, len, MPI_BYTE, (rank + 2) % 3, 1, ring, MPI_STATUS_IGNORE);
    if (rank == 0) {
        MPI_Issend(out, 1, MPI_BYTE, 1, 2, ring, &request), MPI_Cancel(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Send(out, 1, MPI_BYTE, 1, 3, ring);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1) raise(SIGKILL);
    return MPI_Finalize();
}
