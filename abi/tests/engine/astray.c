/* Six ranks hang in collectives and partitioned operations, for the time limit to explain.
 * With an argument, rank 2 only stays away from a call on a busy communicator. */
#include <unistd.h>

#include "../c/check.h"

int main(int argc, char **argv) {
    (void)argv;
    static double data[2][1 << 15];
    MPI_Comm solver, side, between;
    MPI_Request requests[3];
    start(MPI_THREAD_SINGLE);
    for (int call = 0; argc > 1; call++) {
        while (call == 40 && rank == 2) sleep(60);
        MPI_Allreduce(data[0], data[1], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    /* The ids of the communicators below have been used before, by some ranks more often. */
    for (int n = 0; n < rank; n++) MPI_Comm_dup(MPI_COMM_SELF, &side), MPI_Comm_free(&side);
    MPI_Comm_dup(MPI_COMM_WORLD, &solver);
    MPI_Comm_set_name(solver, "solver");
    MPI_Comm_split(MPI_COMM_WORLD, rank < 2, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 0, &between);
    MPI_Comm_set_name(between, "coupling");
    MPI_Barrier(solver), MPI_Barrier(solver);

    /* Rank 3 leaves out the second start. */
    MPI_Allreduce_init(data[0], data[1], 1, MPI_DOUBLE, MPI_SUM, solver, MPI_INFO_NULL, &requests[0]);
    MPI_Start(&requests[0]), MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    if (rank != 3) MPI_Start(&requests[0]);
    if (rank < 4) MPI_Ibarrier(between, &requests[1]);
    if (rank == 0) MPI_Psend_init(data[0], 4, 1, MPI_DOUBLE, 1, 6, solver, MPI_INFO_NULL, &requests[2]);
    if (rank == 1) MPI_Precv_init(data[0], 2, 2, MPI_DOUBLE, 0, 7, solver, MPI_INFO_NULL, &requests[2]);
    if (rank < 2) MPI_Start(&requests[2]);

    if (rank < 2) MPI_Bcast(data[1], 1, MPI_DOUBLE, 4, solver);
    if (rank == 2) MPI_Gather(data[0], 1, MPI_DOUBLE, data[1], 1, MPI_DOUBLE, 2, solver);
    if (rank == 3) MPI_Reduce(data[0], NULL, 1, MPI_DOUBLE, MPI_SUM, 5, solver);
    while (rank < 5) sleep(60);
    return MPI_Finalize();
}
