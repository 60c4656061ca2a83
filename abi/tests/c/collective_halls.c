/* Collectives of a busy communicator, which meet in shared memory.  ranks: 2 11 */
#include "../engine/process.h"

enum { LONGEST = 20000, OVERLAPPED = 6 };
static MPI_Comm comm;

/* All ranks draw the same numbers. */
static unsigned draw(unsigned below) {
    static unsigned long long state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % below;
}

static int value(int step, int from, int index) { return step * 7 + from * 1009 + index; }

static int mappings(void) { return mappings_of("memfd:headway-block"); }

struct call {
    int kind, step, count, root, *in, *out;
    MPI_Request request;
};

#define CALL(blocking, nonblocking, ...) \
    (waits ? blocking(__VA_ARGS__, comm) : nonblocking(__VA_ARGS__, comm, &it.request))

static struct call begin(int step, int waits) {
    static const int counts[] = {1, 2, 13, 256, 257, 2048, 4097, LONGEST};
    struct call it = {.kind = draw(7), .step = step, .request = MPI_REQUEST_NULL};
    it.count = counts[draw(draw(4) ? 5 : 8)], it.root = draw(size);
    int *in = it.in = malloc(sizeof(int) * it.count * size), *out = it.out = malloc(sizeof(int) * it.count * size);
    for (int i = 0; i < it.count * size; i++) in[i] = out[i] = value(step, rank, i);
    const void *from = draw(2) ? MPI_IN_PLACE : in;
    switch (it.kind) {
    case 0: waits ? MPI_Barrier(comm) : MPI_Ibarrier(comm, &it.request); break;
    case 1: CALL(MPI_Bcast, MPI_Ibcast, out, it.count, MPI_INT, it.root); break;
    case 2: CALL(MPI_Reduce, MPI_Ireduce, rank == it.root ? from : in, out, it.count, MPI_INT, MPI_SUM, it.root); break;
    case 3: CALL(MPI_Allreduce, MPI_Iallreduce, from, out, it.count, MPI_INT, MPI_SUM); break;
    case 4: CALL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, from, out, it.count, MPI_INT, MPI_SUM); break;
    case 5: CALL(MPI_Allgather, MPI_Iallgather, in, it.count, MPI_INT, out, it.count, MPI_INT); break;
    default: CALL(MPI_Alltoall, MPI_Ialltoall, from, it.count, MPI_INT, out, it.count, MPI_INT);
    }
    return it;
}

static void finish(struct call it) {
    MPI_Wait(&it.request, MPI_STATUS_IGNORE);
    for (int i = 0; i < it.count * (it.kind < 5 ? 1 : size); i++) {
        int shift = it.kind == 4 || it.kind == 6 ? rank * it.count : 0;
        int sum = size * value(it.step, 0, shift + i) + 1009 * size * (size - 1) / 2;
        if (it.kind == 1) EQUAL(it.out[i], value(it.step, it.root, i));
        else if (it.kind >= 5) EQUAL(it.out[i], value(it.step, i / it.count, shift + i % it.count));
        else if (it.kind > 2 || (it.kind == 2 && rank == it.root)) EQUAL(it.out[i], sum);
    }
    free(it.in), free(it.out);
}

/* Blocking calls come between nonblocking ones, and now and then a rank is so late that the others sleep. */
static void mixture(int steps) {
    struct call calls[OVERLAPPED];
    for (int step = 0; step < steps;) {
        int count = 1 + draw(OVERLAPPED);
        for (int i = 0; i < count; i++) {
            if ((int)draw(25 * size) == rank) usleep(4000);
            calls[i] = begin(step++, draw(3));
        }
        while (count--) finish(calls[count]);
    }
}

/* A sum that shows the order of its terms, for a vector of any length. */
static double rounded_sum(int count) {
    static double terms[LONGEST], sums[LONGEST];
    for (int i = 0; i < count; i++) terms[i] = (rank % 3 ? 1 : -1e16) / (rank + 3);
    MPI_Allreduce(terms, sums, count, MPI_DOUBLE, MPI_SUM, comm);
    CHECK(sums[0] == sums[count - 1]);
    return sums[0];
}

static void elements_with_gaps(void) {
    static struct { double value; int rank; } own[LONGEST], best[LONGEST];
    for (int count = 1; count <= LONGEST; count *= 11) {
        for (int i = 0; i < count; i++) own[i].value = (rank + i) % size, own[i].rank = rank;
        MPI_Allreduce(own, best, count, MPI_DOUBLE_INT, MPI_MINLOC, comm);
        for (int i = 0; i < count; i++) CHECK(best[i].value == 0 && (best[i].rank + i) % size == 0);
    }
}

static void counts_that_differ(void) {
    int in[3] = {0}, out[3];
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int class = class_of(MPI_Allreduce(in, out, rank == 1 ? 3 : 2, MPI_INT, MPI_SUM, comm));
    CHECK(class == MPI_ERR_TRUNCATE || class == MPI_ERR_NOT_SAME);
    class = class_of(MPI_Bcast(in, rank == size - 1 ? 1 : 2, MPI_INT, 0, comm));
    EQUAL(class, rank == size - 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
}

static void many_communicators(int has_halls) {
    enum { MANY = 50 };
    MPI_Comm all[MANY];
    int before = open_descriptors();
    for (int i = 0; i < MANY; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, all + i);
        for (int call = 0; call < 32; call++) MPI_Barrier(all[i]);
    }
    EQUAL(mappings(), has_halls ? 32 : 0);
    if (has_halls) EQUAL(open_descriptors(), before);
    for (int i = 0; i < MANY - 1; i++) MPI_Comm_free(all + i);
    EQUAL(mappings(), 0);
    for (int call = 0; call < 128; call++) MPI_Barrier(all[MANY - 1]);
    EQUAL(mappings(), has_halls);
    MPI_Comm_free(all + MANY - 1);
}

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    const char *transport = getenv("HEADWAY_TRANSPORT");
    int has_halls = !transport || strcmp(transport, "tcp");
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    double by_messages = rounded_sum(1);
    EQUAL(mappings(), 0);
    mixture(argc > 1 ? atoi(argv[1]) : 300);
    EQUAL(mappings(), has_halls);
    for (int count = 1; count <= LONGEST; count *= 5) CHECK(rounded_sum(count) == by_messages);
    elements_with_gaps();
    counts_that_differ();
    mixture(20);
    MPI_Comm_free(&comm);
    many_communicators(has_halls);
    return MPI_Finalize();
}
