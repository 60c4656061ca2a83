/* Each way to synchronise and each operation, on each flavor of window. ranks: 1 3, modes: all */
#include <pthread.h>

#include "flavors.h"

enum { N = 40000, LEN = 3 * N * sizeof(long), THREADS = 2, TURNS = 60 };
static int next, previous;
static long out[N], in[2 * N];

static void fill(int round) {
    for (int n = 0; n < N; n++) out[n] = rank * 1000003L + round * 101 + n;
}

static void holds(const long *values, int stride, int count, int from, int round) {
    for (int n = 0; n < count; n++) EQUAL(values[n * stride], from * 1000003L + round * 101 + n);
}

static MPI_Datatype strided(int count, int stride) {
    MPI_Datatype type;
    MPI_Type_vector(count, 1, stride, MPI_LONG, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Contiguous or not at each end, from one value to many frames. The types go before the operations end. */
static void fences(struct window w) {
    int round = 0;
    for (int count = 1; count <= N; count *= 200)
        for (int there = 1; there <= 3; there += 2, round++) {
            MPI_Datatype target = strided(count, there), origin = strided(count, 1 + round % 2);
            fill(round);
            MPI_Win_fence(MPI_MODE_NOPRECEDE, w.win);
            MPI_Put(out, count, MPI_LONG, next, w.at[next], 1, target, w.win);
            MPI_Put(out, count, MPI_LONG, MPI_PROC_NULL, 0, 1, target, w.win);
            MPI_Win_fence(0, w.win);
            holds((long *)w.base, there, count, previous, round);
            MPI_Get(in, 1, origin, next, w.at[next], 1, target, w.win);
            MPI_Type_free(&target), MPI_Type_free(&origin);
            MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
            holds(in, 1 + round % 2, count, rank, round);
        }
}

static void post_and_start(struct window w) {
    MPI_Group all, origins, targets;
    MPI_Win_get_group(w.win, &all);
    MPI_Group_incl(all, 1, &previous, &origins), MPI_Group_incl(all, 1, &next, &targets);
    for (int round = 0, done = 0; round < 4; round++, done = 0) {
        int mode = round == 2 ? MPI_MODE_NOCHECK : 0;
        fill(round);
        MPI_Win_post(origins, mode, w.win);
        if (mode) MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_start(targets, mode, w.win);
        MPI_Put_c(out, 3000, MPI_LONG, next, w.at[next], 3000, MPI_LONG, w.win);
        MPI_Win_complete(w.win);
        while (round % 2 && !done) MPI_Win_test(w.win, &done);
        if (!done) MPI_Win_wait(w.win);
        holds((long *)w.base, 1, 3000, previous, round);
    }
    MPI_Group_free(&all), MPI_Group_free(&origins), MPI_Group_free(&targets);
}

static void clear(struct window w) {
    MPI_Barrier(MPI_COMM_WORLD);
    memset(w.base, 0, LEN);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void exclusive_locks(struct window w) {
    clear(w);
    for (long turn = 0, value; turn < TURNS; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
        MPI_Get(&value, 1, MPI_LONG, 0, w.at[0], 1, MPI_LONG, w.win);
        MPI_Win_flush_local(0, w.win);
        value++;
        MPI_Put(&value, 1, MPI_LONG, 0, w.at[0], 1, MPI_LONG, w.win);
        MPI_Win_unlock(0, w.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) EQUAL(*(long *)w.base, TURNS * size);
}

/* Adds 3 to rank 0's first value in each turn: as one of an array, alone, and by compare-and-swap. */
static void *add(void *argument) {
    struct window w = *(struct window *)argument;
    long ones[500], old, seen = 0, wanted;
    for (int n = 0; n < 500; n++) ones[n] = 1;
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Accumulate(ones, 500, MPI_LONG, 0, w.at[0], 500, MPI_LONG, MPI_SUM, w.win);
        MPI_Fetch_and_op(ones, &old, MPI_LONG, 0, w.at[0], MPI_SUM, w.win);
        MPI_Win_flush(0, w.win);
        CHECK(old > seen);
        for (seen = old + 1, old = -1; old != seen;) {
            old = seen, wanted = old + 1;
            MPI_Compare_and_swap(&wanted, &old, &seen, MPI_LONG, 0, w.at[0], w.win);
            MPI_Win_flush_local_all(w.win);
        }
    }
    return NULL;
}

static void atomics(struct window w) {
    pthread_t threads[THREADS];
    clear(w);
    MPI_Win_lock_all(0, w.win);
    for (int t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, add, &w);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    MPI_Win_unlock_all(w.win);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int n = 0; rank == 0 && n <= 500; n++) EQUAL(((long *)w.base)[n], (n ? n < 500 : 3) * TURNS * THREADS * size);
}

/* With no flush between them, long and short accumulates take effect in order. */
static void order_and_requests(struct window w) {
    MPI_Request requests[4];
    MPI_Datatype spread = strided(N, 2);
    MPI_Aint last = w.at[next] + (N - 1) * sizeof(long);
    long two = 2, old;
    clear(w), fill(9);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, w.win);
    MPI_Raccumulate(out, N, MPI_LONG, next, w.at[next], N, MPI_LONG, MPI_REPLACE, w.win, &requests[0]);
    MPI_Fetch_and_op(&two, &old, MPI_LONG, next, last, MPI_PROD, w.win);
    MPI_Rget_accumulate(NULL, 0, MPI_DATATYPE_NULL, in, 1, spread, next, w.at[next], N, MPI_LONG, MPI_NO_OP, w.win, &requests[1]);
    MPI_Rput(&two, 1, MPI_LONG, next, last + 8, 1, MPI_LONG, w.win, &requests[2]);
    MPI_Rget(&two, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, w.win, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    holds(in, 2, N - 1, rank, 9);
    EQUAL(in[2 * N - 2], 2 * out[N - 1]);
    MPI_Win_flush_all(w.win);
    EQUAL(old, out[N - 1]);
    MPI_Rget(&old, 1, MPI_LONG, next, last + 8, 1, MPI_LONG, w.win, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    EQUAL(old, 2);
    MPI_Win_unlock(next, w.win);
    MPI_Type_free(&spread);
}

/* Values that are unaligned, wider than a word, or have padding inside or after them. */
static void awkward_values(struct window w) {
    struct { short value; int index; } shorts[2] = {{rank, rank}, {-rank, rank}}, *best = (void *)(w.base + 64);
    struct { double value; int index; } doubles[2] = {{rank, rank}, {rank + 1, rank}}, *most = (void *)(w.base + 128);
    long double wide = 0.5;
    int one = 1, sum;
    clear(w);
    MPI_Win_fence(0, w.win);
    MPI_Accumulate(&one, 1, MPI_INT, 0, w.at[0] + 1, 1, MPI_INT, MPI_SUM, w.win);
    MPI_Accumulate(&wide, 1, MPI_LONG_DOUBLE, 0, w.at[0] + 16, 1, MPI_LONG_DOUBLE, MPI_SUM, w.win);
    MPI_Accumulate(shorts, 2, MPI_SHORT_INT, 0, w.at[0] + 64, 2, MPI_SHORT_INT, MPI_MINLOC, w.win);
    MPI_Accumulate(doubles, 2, MPI_DOUBLE_INT, 0, w.at[0] + 128, 2, MPI_DOUBLE_INT, MPI_MAXLOC, w.win);
    MPI_Win_fence(0, w.win);
    memcpy(&sum, w.base + 1, sizeof sum);
    if (rank != 0) return;
    CHECK(sum == size && *(long double *)(w.base + 16) == 0.5 * size);
    CHECK(best[0].value == 0 && best[0].index == 0 && best[1].value == 1 - size && best[1].index == size - 1);
    CHECK(most[0].value == size - 1 && most[1].value == size && most[1].index == size - 1);
}

/* Parts of different lengths and units lie end to end, and neighbours load what was stored. */
static void shared_memory(void) {
    MPI_Win win;
    MPI_Aint len;
    int unit, *mine, *theirs;
    MPI_Win_allocate_shared(rank * sizeof(int), 1 + rank, MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &win);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (int n = 0; n < rank; n++) mine[n] = rank;
    MPI_Win_sync(win), MPI_Barrier(MPI_COMM_WORLD), MPI_Win_sync(win);
    MPI_Win_shared_query(win, next, &len, &unit, &theirs);
    CHECK(len == next * 4 && unit == 1 + next && (next == 0 || (theirs == mine + rank && theirs[next - 1] == next)));
    MPI_Win_shared_query(win, MPI_PROC_NULL, &len, &unit, &theirs);
    CHECK(size == 1 ? len == 0 : len == 4 && *theirs == 1);
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
}

static int is_refused_across_hosts(void) {
    MPI_Comm host;
    MPI_Win win;
    int neighbours, *base;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours), MPI_Comm_free(&host);
    if (neighbours == size) return 0;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_Win_allocate_shared(4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_RMA_SHARED);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    return 1;
}

int main(void) {
    start(MPI_THREAD_MULTIPLE);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int flavor = 0; flavor < FLAVORS; flavor++) {
        if (flavor == SHARED && is_refused_across_hosts()) continue;
        struct window w = open_window(MPI_COMM_WORLD, flavor, LEN);
        fences(w), post_and_start(w), exclusive_locks(w), atomics(w), order_and_requests(w), awkward_values(w);
        close_window(w);
        if (flavor == SHARED) shared_memory();
    }
    return MPI_Finalize();
}
