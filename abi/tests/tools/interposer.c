/* A profiling tool. It must see the program's calls, and none that the library makes for itself. */
#include <mpi.h>
#include <stdio.h>

static int sends, exchanges;

int MPI_Send(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(buf, count, type, dest, tag, comm);
}

int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int dest, int out_tag, void *in,
                 int in_count, MPI_Datatype in_type, int source, int in_tag, MPI_Comm comm, MPI_Status *status) {
    exchanges++;
    return PMPI_Sendrecv(out, out_count, out_type, dest, out_tag, in, in_count, in_type, source, in_tag, comm, status);
}

int MPI_Finalize(void) {
    printf("%d sends, %d exchanges\n", sends, exchanges);
    return PMPI_Finalize();
}
