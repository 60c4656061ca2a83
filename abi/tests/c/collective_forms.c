/* Every collective in each of its forms.
 * ranks: 1 2 5; modes: all */
#include "check.h"

enum { MOST = 16 }; /* ranks */

#ifdef LARGE
#define NAME(name) name##_c
typedef MPI_Count count_t;
typedef MPI_Aint place_t;
#else
#define NAME(name) name
typedef int count_t;
typedef int place_t;
#endif

static enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS } form;

#define CALL(Name, name, ...)                                                \
    do {                                                                     \
        MPI_Request request = MPI_REQUEST_NULL;                              \
        if (form == BLOCKING) NAME(MPI_##Name)(__VA_ARGS__);                 \
        if (form == NONBLOCKING) NAME(MPI_I##name)(__VA_ARGS__, &request);   \
        if (form == PERSISTENT) {                                            \
            NAME(MPI_##Name##_init)(__VA_ARGS__, MPI_INFO_NULL, &request);   \
            MPI_Start(&request);                                             \
        }                                                                    \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                               \
        if (form == PERSISTENT) MPI_Request_free(&request);                  \
    } while (0)

#define EACH(i, n) for (int i = 0; i < (n); i++)

static int out[2 * MOST], in[2 * MOST];
static count_t ones[MOST];
/* Blocks in reverse order, counted in elements and in bytes. */
static place_t reversed[MOST], reversed_bytes[MOST];
static MPI_Datatype ints[MOST], every_other;

static void reset(void) {
    EACH(i, 2 * MOST) out[i] = 100 * rank + i, in[i] = -1;
}

static void rooted(MPI_Comm comm, int root) {
    reset();
    CALL(Bcast, bcast, out, 2, every_other, root, comm);
    CHECK(out[0] == 100 * root && out[1] == 100 * rank + 1 && out[2] == 100 * root + 2);
    reset();
    CALL(Gather, gather, out, 1, MPI_INT, rank == root ? in : NULL, 1, rank == root ? every_other : MPI_DATATYPE_NULL, root, comm);
    if (rank == root) EACH(i, size) CHECK(in[2 * i] == 100 * i && in[2 * i + 1] == -1);
    in[size - 1 - root] = 100 * root;
    CALL(Gatherv, gatherv, rank == root ? MPI_IN_PLACE : out, 1, MPI_INT, in, rank == root ? ones : NULL, reversed, MPI_INT, root, comm);
    if (rank == root) EACH(i, size) CHECK(in[size - 1 - i] == 100 * i);
    CALL(Scatter, scatter, out, 1, every_other, in, 1, MPI_INT, root, comm);
    CHECK(in[0] == 100 * root + 2 * rank);
    CALL(Scatterv, scatterv, out, ones, reversed, MPI_INT, rank == root ? MPI_IN_PLACE : in, 1, MPI_INT, root, comm);
    CHECK(in[0] == 100 * root + (rank == root ? 2 * rank : size - 1 - rank));
}

static void unrooted(MPI_Comm comm) {
    reset();
    CALL(Allgather, allgather, out, 1, MPI_INT, in, 1, every_other, comm);
    EACH(i, size) CHECK(in[2 * i] == 100 * i && in[2 * i + 1] == -1);
    in[size - 1 - rank] = rank;
    CALL(Allgatherv, allgatherv, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, ones, reversed, MPI_INT, comm);
    EACH(i, size) CHECK(in[size - 1 - i] == i);
    CALL(Alltoall, alltoall, out, 1, every_other, in, 1, MPI_INT, comm);
    EACH(i, size) CHECK(in[i] == 100 * i + 2 * rank);
    CALL(Alltoallv, alltoallv, out, ones, reversed, MPI_INT, in, ones, reversed, every_other, comm);
    EACH(i, size) CHECK(in[2 * (size - 1 - i)] == 100 * i + size - 1 - rank);
    CALL(Alltoallw, alltoallw, MPI_IN_PLACE, NULL, NULL, NULL, out, ones, reversed_bytes, ints, comm);
    EACH(i, size) CHECK(out[size - 1 - i] == 100 * i + size - 1 - rank);
}

static void reductions(MPI_Comm comm, int root) {
    const int hundreds = 50 * size * (size - 1);
    reset();
    CALL(Reduce, reduce, out, rank == root ? in : NULL, 2, MPI_INT, MPI_SUM, root, comm);
    CHECK(rank != root || (in[0] == hundreds && in[1] == hundreds + size));
    CALL(Reduce_scatter_block, reduce_scatter_block, out, in, 2, MPI_INT, MPI_SUM, comm);
    CHECK(in[1] == hundreds + size * (2 * rank + 1));
    CALL(Scan, scan, out, in, 1, MPI_INT, MPI_SUM, comm);
    CHECK(in[0] == 50 * rank * (rank + 1));
    CALL(Exscan, exscan, out, rank ? in : NULL, 1, MPI_INT, MPI_SUM, comm);
    CHECK(in[0] == 50 * rank * (rank - 1));
    CALL(Reduce_scatter, reduce_scatter, MPI_IN_PLACE, out, ones, MPI_INT, MPI_SUM, comm);
    CHECK(out[0] == hundreds + size * rank);
    CALL(Allreduce, allreduce, MPI_IN_PLACE, out, 1, MPI_INT, MPI_MIN, comm);
    CHECK(out[0] == hundreds);
}

/* On a ring, where with one or two ranks both neighbours are the same. */
static void neighbours(MPI_Comm ring) {
    const int below = 100 * ((rank + size - 1) % size), above = 100 * ((rank + 1) % size);
    const place_t swapped[] = {1, 0};
    const MPI_Aint bytes[] = {0, sizeof(int)}, swapped_bytes[] = {sizeof(int), 0};
    reset();
    CALL(Neighbor_allgather, neighbor_allgather, out, 1, MPI_INT, in, 1, MPI_INT, ring);
    CHECK(in[0] == below && in[1] == above);
    CALL(Neighbor_allgatherv, neighbor_allgatherv, out, 1, MPI_INT, in, ones, swapped, MPI_INT, ring);
    CHECK(in[1] == below && in[0] == above);
    CALL(Neighbor_alltoall, neighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT, ring);
    CHECK(in[0] == below + 1 && in[1] == above);
    CALL(Neighbor_alltoallv, neighbor_alltoallv, out, ones, swapped, MPI_INT, in, ones, swapped, MPI_INT, ring);
    CHECK(in[1] == below && in[0] == above + 1);
    CALL(Neighbor_alltoallw, neighbor_alltoallw, out, ones, bytes, ints, in, ones, swapped_bytes, ints, ring);
    CHECK(in[1] == below + 1 && in[0] == above);
}

/* Rank 0 is one group, and the rest are the other. */
static void between(MPI_Comm inter) {
    reset();
    CALL(Reduce, reduce, rank ? out : NULL, rank ? NULL : in, 1, MPI_INT, MPI_MAX, rank ? 0 : MPI_ROOT, inter);
    CHECK(in[0] == (rank ? -1 : 100 * (size - 1)));
    CALL(Bcast, bcast, rank > 1 ? NULL : out, 1, MPI_INT, rank == 0 ? 0 : rank == 1 ? MPI_ROOT : MPI_PROC_NULL, inter);
    CHECK(out[0] == 100 * (rank ? rank : 1));
    CALL(Allgather, allgather, out + 1, 1, MPI_INT, in, 1, MPI_INT, inter);
    EACH(i, rank ? 1 : size - 1) CHECK(in[i] == (rank ? 1 : 100 * i + 101));
}

int main(void) {
    MPI_Comm ring, group, inter;
    start(MPI_THREAD_SINGLE);
    EACH(i, MOST) ones[i] = 1, ints[i] = MPI_INT, reversed[i] = size - 1 - i, reversed_bytes[i] = reversed[i] * 4;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &every_other);
    MPI_Type_commit(&every_other);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (int[]){1}, 0, &ring);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &group);
    if (size > 1) MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, rank ? 0 : 1, 7, &inter);
    for (form = 0; form < FORMS; form++) {
        rooted(MPI_COMM_WORLD, size / 2);
        unrooted(MPI_COMM_WORLD);
        reductions(MPI_COMM_WORLD, size - 1);
        neighbours(ring);
        if (size > 1) between(inter);
    }
    return MPI_Finalize();
}
