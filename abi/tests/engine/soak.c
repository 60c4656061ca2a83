/* Seeded random traffic from several threads, with every payload checked.
 * usage: soak SEED SECONDS */
#include <pthread.h>
#include <stdint.h>

#include "../c/flavors.h"
#include "process.h"

enum { THREADS = 2, MESSAGES = 48, LONGEST = 300000, REDUCED = 3000, RACED = 1 << 20, COUNTERS = 9000 };
static uint64_t seed;
static double seconds;
static long settled_kib;

struct message { int from, to, tag, len, synchronous; };
struct worker {
    MPI_Comm comm, exact;
    int number;
    struct window window;
    long ones[COUNTERS], counted;
    unsigned char out[MESSAGES][LONGEST], in[MESSAGES][LONGEST];
};

static int below(uint64_t *state, int bound) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (*state >> 33) % bound;
}

/* A message starts with its number, and the rest follows from that and the round. */
static unsigned char byte(long round, int number, int at) { return at ? round * 7 + number + at + (at >> 8) : number; }

/* All ranks draw the same messages. Each starts its own part, with or without wildcards. */
static void messages(struct worker *worker, uint64_t *shared, long round) {
    struct message all[MESSAGES];
    MPI_Request requests[2 * MESSAGES];
    MPI_Status statuses[2 * MESSAGES];
    int count = 1 + below(shared, MESSAGES), style = below(shared, 4), seen[MESSAGES] = {0}, receives = 0, sends = 0;
    MPI_Comm comm = style == 3 ? worker->exact : worker->comm;
    for (int n = 0; n < count; n++) {
        int scale = (int[]){16, 16, 16, 100, 2000, 20000, LONGEST}[below(shared, 7)];
        all[n].from = below(shared, size), all[n].to = below(shared, size), all[n].tag = below(shared, 5);
        all[n].len = 1 + below(shared, scale), all[n].synchronous = below(shared, 6) == 0;
        receives += all[n].to == rank;
    }
    for (int turn = 0, sends_first = below(shared, 2), posted = 0; turn < 2; turn++)
        for (int n = 0; n < count; n++) {
            struct message m = all[n];
            if (turn != sends_first && m.from == rank) {
                for (int at = 0; at < m.len; at++) worker->out[n][at] = byte(round, n, at);
                (m.synchronous ? MPI_Issend : MPI_Isend)(worker->out[n], m.len, MPI_BYTE, m.to, m.tag, comm, &requests[receives + sends++]);
            } else if (turn == sends_first && m.to == rank) {
                int source = style == 1 ? MPI_ANY_SOURCE : m.from, tag = style == 1 || style == 2 ? MPI_ANY_TAG : m.tag;
                MPI_Irecv(worker->in[posted], LONGEST, MPI_BYTE, source, tag, comm, &requests[posted]);
                posted++;
            }
        }
    if (below(shared, 3) == 0) for (int done = 0; !done;) MPI_Testall(receives + sends, requests, &done, statuses);
    else MPI_Waitall(receives + sends, requests, statuses);

    for (int r = 0, n, len; r < receives; r++) {
        n = worker->in[r][0];
        MPI_Get_count(&statuses[r], MPI_BYTE, &len);
        CHECK(n < count && all[n].to == rank && !seen[n]++);
        CHECK(all[n].from == statuses[r].MPI_SOURCE && all[n].tag == statuses[r].MPI_TAG && all[n].len == len);
        for (int at = 0; at < len; at++) if (worker->in[r][at] != byte(round, n, at)) CHECK(!"a right byte");
        for (int earlier = 0; style != 3 && earlier < n; earlier++)
            CHECK(seen[earlier] || all[earlier].to != rank || all[earlier].from != all[n].from);
    }
}

/* A send and its receive are both cancelled while they race to match. They must agree on the outcome. */
static void cancels(struct worker *worker, uint64_t *shared) {
    int len = below(shared, 2) ? 8 : LONGEST, next = (rank + 1) % size, previous = (rank + size - 1) % size, cancelled[2], theirs;
    MPI_Comm comm = below(shared, 2) ? worker->exact : worker->comm;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    worker->out[0][len - 1] = 1, worker->in[0][len - 1] = 0;
    MPI_Irecv(worker->in[0], len, MPI_BYTE, previous, RACED, comm, &requests[0]);
    MPI_Issend(worker->out[0], len, MPI_BYTE, next, RACED, comm, &requests[1]);
    for (int polls = below(shared, 20); polls > 0; polls--) MPI_Request_get_status(requests[1], &theirs, MPI_STATUS_IGNORE);
    MPI_Cancel(&requests[0]), MPI_Cancel(&requests[1]);
    MPI_Waitall(2, requests, statuses);
    MPI_Test_cancelled(&statuses[0], &cancelled[0]), MPI_Test_cancelled(&statuses[1], &cancelled[1]);
    MPI_Sendrecv(&cancelled[1], 1, MPI_INT, next, RACED + 1, &theirs, 1, MPI_INT, previous, RACED + 1, comm, MPI_STATUS_IGNORE);
    CHECK(theirs == cancelled[0] && worker->in[0][len - 1] == !cancelled[0]);
}

/* Each part is counters and then bytes. All ranks add to one rank's counters, and check its bytes under its lock. */
static void one_sided(struct worker *worker, uint64_t *shared, long round) {
    struct window *w = &worker->window;
    if (round == 0 || below(shared, 50) == 0) {
        if (round) close_window(*w);
        *w = open_window(worker->comm, below(shared, FLAVORS), sizeof worker->ones + LONGEST);
        for (int n = 0; n < COUNTERS; n++) worker->ones[n] = 1;
        worker->counted = 0;
    }
    int target = below(shared, size), len = 1 + below(shared, below(shared, 4) ? 100 : LONGEST);
    int count = 1 + below(shared, 2) * below(shared, COUNTERS), is_fenced = below(shared, 3) == 0;
    MPI_Aint counters = w->at[target], bytes = counters + sizeof worker->ones;
    long old, total;
    for (int at = 0; at < len; at++) worker->out[0][at] = byte(round, rank, at);
    OK(is_fenced ? MPI_Win_fence(0, w->win) : MPI_Win_lock_all(0, w->win));
    MPI_Accumulate(worker->ones, rank % 2 ? count : 1, MPI_LONG, target, counters, count, MPI_LONG, MPI_SUM, w->win);
    MPI_Fetch_and_op(worker->ones, &old, MPI_LONG, target, counters, MPI_SUM, w->win);
    OK(is_fenced ? MPI_Win_fence(0, w->win) : MPI_Win_unlock_all(w->win));
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, w->win);
    MPI_Put(worker->out[0], len, MPI_BYTE, target, bytes, len, MPI_BYTE, w->win), MPI_Win_flush(target, w->win);
    MPI_Get(worker->in[0], len, MPI_BYTE, target, bytes, len, MPI_BYTE, w->win);
    MPI_Win_unlock(target, w->win);
    CHECK(old > 0 && memcmp(worker->in[0], worker->out[0], len) == 0);
    MPI_Barrier(worker->comm);
    MPI_Allreduce(w->base, &total, 1, MPI_LONG, MPI_SUM, worker->comm);
    EQUAL(total, worker->counted += 2 * size);
}

/* It also keeps the rounds apart, and tells all ranks whether rank 0's time is up. */
static int collective(struct worker *worker, uint64_t *shared, int is_up) {
    int count = 1 + below(shared, 2) * below(shared, REDUCED), values[REDUCED];
    MPI_Request request;
    for (int n = 0; n < count; n++) values[n] = n ? n + rank : rank == 0 && is_up;
    if (below(shared, 2)) {
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, worker->comm);
    } else {
        MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, worker->comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    for (int n = 1; n < count; n++) EQUAL(values[n], n * size + size * (size - 1) / 2);
    return values[0];
}

static void *work(void *argument) {
    struct worker *worker = argument;
    uint64_t shared = seed * THREADS + worker->number;
    double start = MPI_Wtime();
    long round = 0;
    do {
        cancels(worker, &shared);
        collective(worker, &shared, 0);
        one_sided(worker, &shared, round);
        messages(worker, &shared, round++);
        if (worker->number == 0 && !settled_kib && MPI_Wtime() - start > seconds / 4) settled_kib = figure("/proc/self/status", "RssAnon:");
    } while (!collective(worker, &shared, MPI_Wtime() - start > seconds));
    close_window(worker->window);
    if (rank == 0) printf("thread %d: %ld rounds\n", worker->number, round);
    return NULL;
}

int main(int argc, char **argv) {
    static struct worker workers[THREADS];
    pthread_t threads[THREADS];
    MPI_Info info;
    CHECK(argc == 3);
    seed = atol(argv[1]), seconds = atof(argv[2]);
    memset(workers, 1, sizeof workers);
    start(MPI_THREAD_MULTIPLE);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_source", "true");
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
    for (int t = 0; t < THREADS; t++) {
        workers[t].number = t;
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[t].comm);
        MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &workers[t].exact);
    }
    MPI_Info_free(&info);
    for (int t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, work, &workers[t]);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    long growth = figure("/proc/self/status", "RssAnon:") - settled_kib;
    printf("rank %d grew by %ld KiB\n", rank, growth);
    CHECK(!settled_kib || growth < 3072);
    return MPI_Finalize();
}
