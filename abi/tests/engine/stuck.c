/* A job that hangs in three ways at once, for the time limit to explain. */
#include "../c/check.h"

int main(void) {
    static char bytes[1000];
    MPI_Comm named;
    start(MPI_THREAD_SINGLE);
    MPI_Comm_dup(MPI_COMM_WORLD, &named);
    MPI_Comm_set_name(named, "halo");
    if (rank == 0) MPI_Recv(bytes, 1, MPI_BYTE, 1, 7, named, MPI_STATUS_IGNORE);
    while (rank == 1) MPI_Send(bytes, sizeof bytes, MPI_BYTE, 0, 8, named);
    return MPI_Finalize();
}
