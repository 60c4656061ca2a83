/* Bad arguments give the standard's error classes, and later collectives still work.
 * ranks: 1 3 */
#include <limits.h>

#include "check.h"

enum { MOST = 16 }; /* ranks */

int main(void) {
    const MPI_Comm world = MPI_COMM_WORLD;
    int out[2 * MOST] = {0}, in[2 * MOST], negative[MOST] = {-1}, zeros[MOST] = {0};
    MPI_Datatype uncommitted;
    MPI_Request request;
    start(MPI_THREAD_SINGLE);
    return_errors();
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);

    FAILS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    FAILS(MPI_Bcast(out, 1, MPI_INT, size, world), MPI_ERR_ROOT);
    FAILS(MPI_Ibcast(out, 1, MPI_INT, -77, world, &request), MPI_ERR_ROOT);
    FAILS(MPI_Gather(out, 1, MPI_INT, in, 1, MPI_INT, MPI_ROOT, world), MPI_ERR_ROOT);
    FAILS(MPI_Reduce_init(out, in, 1, MPI_INT, MPI_SUM, MPI_PROC_NULL, world, MPI_INFO_NULL, &request), MPI_ERR_ROOT);
    FAILS(MPI_Allreduce(out, in, -1, MPI_INT, MPI_SUM, world), MPI_ERR_COUNT);
    FAILS(MPI_Allgather_c(out, 1, MPI_INT, in, LLONG_MAX, MPI_INT, world), MPI_ERR_COUNT);
    FAILS(MPI_Allgatherv(out, 0, MPI_INT, in, negative, zeros, MPI_INT, world), MPI_ERR_COUNT);
    FAILS(MPI_Reduce_scatter(out, in, negative, MPI_INT, MPI_SUM, world), MPI_ERR_COUNT);
    FAILS(MPI_Alltoallv(out, NULL, zeros, MPI_INT, in, zeros, zeros, MPI_INT, world), MPI_ERR_ARG);
    FAILS(MPI_Bcast(out, 1, uncommitted, 0, world), MPI_ERR_TYPE);
    FAILS(MPI_Allgatherv(out, 0, MPI_INT, in, zeros, zeros, uncommitted, world), MPI_ERR_TYPE);
    FAILS(MPI_Alltoall(out, 1, MPI_DATATYPE_NULL, in, 1, MPI_INT, world), MPI_ERR_TYPE);
    FAILS(MPI_Allreduce(out, in, 1, MPI_INT, MPI_OP_NULL, world), MPI_ERR_OP);
    FAILS(MPI_Allreduce(out, in, 1, MPI_INT, MPI_REPLACE, world), MPI_ERR_OP);
    FAILS(MPI_Scan(out, in, 1, MPI_FLOAT, MPI_BXOR, world), MPI_ERR_OP);
    FAILS(MPI_Bcast(NULL, 1, MPI_INT, 0, world), MPI_ERR_BUFFER);
    FAILS(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, world), MPI_ERR_BUFFER);
    FAILS(MPI_Allreduce(out, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    FAILS(MPI_Allreduce(out, out, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    FAILS(MPI_Exscan(out, out, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    int *one = out, counts[] = {1}, places[] = {0};
    FAILS(MPI_Gather(one, 1, MPI_INT, one, 1, MPI_INT, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    FAILS(MPI_Scatterv(one, counts, places, MPI_INT, one, 1, MPI_INT, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    FAILS(MPI_Alltoallv(one, counts, places, MPI_INT, one, counts, places, MPI_INT, MPI_COMM_SELF), MPI_ERR_BUFFER);
    FAILS(MPI_Alltoall(one, 1, MPI_INT, one, 1, MPI_INT, world), MPI_ERR_BUFFER);
    FAILS(MPI_Allgather(one + rank, 1, MPI_INT, one, 1, MPI_INT, world), MPI_ERR_BUFFER);
    FAILS(MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, world), MPI_ERR_TOPOLOGY);

    /* One address is no alias if the types keep the two sides apart. */
    int halves[2 * size];
    MPI_Datatype upper;
    MPI_Type_create_indexed_block(1, 1, &size, MPI_INT, &upper), MPI_Type_commit(&upper);
    for (int n = 0; n < size; n++) halves[n] = rank;
    OK(MPI_Alltoall(halves, 1, MPI_INT, halves, 1, upper, world));
    for (int n = 0; n < size; n++) EQUAL(halves[size + n], n);

    in[size] = 5;
    FAILS(MPI_Allgather(out, 2, MPI_INT, in, 1, MPI_INT, world), MPI_ERR_TRUNCATE);
    MPI_Iscatter(out, 2, MPI_INT, in, 1, MPI_INT, 0, world, &request);
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK(in[size] == 5);

    CHECK(MPI_Allreduce(&(int){1}, in, 1, MPI_INT, MPI_SUM, world) == MPI_SUCCESS && in[0] == size);
    return MPI_Finalize();
}
