/* One of seven ranks dies, and the others make every sort of collective call with it. None may hang, and each error
 * is MPI_ERR_PROC_ABORTED and names that rank. If all is well the job is aborted with code 42.
 * usage: bereaved CALLS VICTIM, where CALLS barriers come before the death */
#include <signal.h>

#include "../c/check.h"

enum { RANKS = 7, LOWER = 3, LONG = 20000 };

static char named[32];

/* A call that some ranks may get through. */
#define MAY_FAIL(call) blames(call, #call, __LINE__, 0)
#define MUST_FAIL(call) blames(call, #call, __LINE__, 1)

static void blames(int code, const char *call, int line, int must) {
    if (code == MPI_SUCCESS && !must) return;
    check_equal(class_of(code), MPI_ERR_PROC_ABORTED, call, __FILE__, line);
    check_equal(explains(code, named), 1, call, __FILE__, line);
}

static void operations(MPI_Comm comm, int root, int count) {
    static double in[RANKS * LONG], out[RANKS * LONG];
    MPI_Request request;
    MUST_FAIL(MPI_Barrier(comm));
    MAY_FAIL(MPI_Bcast(out, count, MPI_DOUBLE, root, comm));
    MAY_FAIL(MPI_Gather(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, root, comm));
    MAY_FAIL(MPI_Scatter(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, root, comm));
    MAY_FAIL(MPI_Reduce(in, out, count, MPI_DOUBLE, MPI_SUM, root, comm));
    blames(MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, comm), "allreduce", __LINE__, comm == MPI_COMM_WORLD);
    blames(MPI_Allgather(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, comm), "allgather", __LINE__, comm == MPI_COMM_WORLD);
    blames(MPI_Alltoall(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, comm), "alltoall", __LINE__, comm == MPI_COMM_WORLD);
    OK(MPI_Iallreduce(in, out, count, MPI_DOUBLE, MPI_SUM, comm, &request));
    blames(MPI_Wait(&request, MPI_STATUS_IGNORE), "iallreduce", __LINE__, comm == MPI_COMM_WORLD);
    OK(MPI_Barrier_init(comm, MPI_INFO_NULL, &request));
    for (int round = 0; round < 3; round++) {
        OK(MPI_Start(&request));
        MUST_FAIL(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    OK(MPI_Request_free(&request));
}

static void constructors(MPI_Comm comm) {
    MPI_Comm made;
    MPI_Group group;
    MPI_Request request;
    MPI_Comm_group(comm, &group);
    MUST_FAIL(MPI_Comm_dup(comm, &made));
    MUST_FAIL(MPI_Comm_split(comm, rank % 2, 0, &made));
    MUST_FAIL(MPI_Comm_create(comm, group, &made));
    OK(MPI_Comm_idup(comm, &made, &request));
    MUST_FAIL(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void partitioned(int victim) {
    MPI_Request send, receive;
    int data[2], flag;
    OK(MPI_Psend_init(&data[0], 1, 1, MPI_INT, victim, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &send));
    OK(MPI_Precv_init(&data[1], 1, 1, MPI_INT, victim, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &receive));
    MPI_Start(&send), MPI_Start(&receive);
    OK(MPI_Pready(0, send));
    MUST_FAIL(MPI_Wait(&send, MPI_STATUS_IGNORE));
    MUST_FAIL(MPI_Parrived(receive, 0, &flag));
    MUST_FAIL(MPI_Wait(&receive, MPI_STATUS_IGNORE));
}

int main(int argc, char **argv) {
    static int ends[LONG];
    MPI_Comm side, between, living, made;
    MPI_Group all;
    int victim = atoi(argv[argc - 1]), edges = LONG, periodic = 1;
    start(MPI_THREAD_SINGLE);
    EQUAL(size, RANKS);
    return_errors();
    sprintf(named, "rank %d on", victim);
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank < LOWER, 0, &side));
    OK(MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank < LOWER ? LOWER : 0, 0, &between));
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank == victim, 0, &living));
    for (int call = atoi(argv[1]); call > 0; call--) OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == victim) {
        for (int other = 1; other < size; other++) MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    }
    OK(MPI_Send(NULL, 0, MPI_INT, victim, 0, MPI_COMM_WORLD));

    for (int count = 1; count <= LONG; count *= LONG) {
        operations(MPI_COMM_WORLD, 2, count);
        operations(between, rank >= LOWER ? 2 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL, count);
    }
    constructors(MPI_COMM_WORLD);
    constructors(between);
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MUST_FAIL(MPI_Comm_create_group(MPI_COMM_WORLD, all, 5, &made));
    MUST_FAIL(MPI_Intercomm_merge(between, 0, &made));
    MUST_FAIL(MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank < LOWER ? LOWER : 0, 0, &made));
    MUST_FAIL(MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &made));
    for (int edge = 0; edge < edges; edge++) ends[edge] = (rank + 1) % size;
    MUST_FAIL(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &edges, ends, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &made));
    partitioned(victim);
    OK(MPI_Comm_disconnect(&between));

    OK(MPI_Barrier(living));
    return MPI_Abort(living, 42);
}
