/* Seeded random messages, collectives, one-sided operations, partitions and file accesses from two threads. Every byte
 * is checked, and the process may not grow. It builds for either ABI, and writes its files in the current directory.
 * usage: soak SEED SECONDS */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/prctl.h>

#include "../c/flavors.h"
#include "process.h"

enum { THREADS = 2, PHASES = 4, TEAM = 5, MESSAGES = 48, LONGEST = 300000, REDUCED = 3000, RACED = 1 << 20, COUNTERS = 9000 };
static uint64_t seed;
static double seconds;

struct message { int from, to, tag, len, synchronous; };
struct worker {
    MPI_Comm comm, exact;
    int number;
    /* The state of the random numbers, which is the same on all ranks. */
    uint64_t shared;
    long round;
    struct window window;
    MPI_File file;
    long ones[COUNTERS], counted;
    /* MESSAGES of each, allocated for one phase. */
    unsigned char (*out)[LONGEST], (*in)[LONGEST];
};

static int below(struct worker *worker, int bound) {
    worker->shared = worker->shared * 6364136223846793005u + 1442695040888963407u;
    return (worker->shared >> 33) % bound;
}

/* A length of at least 1, from a mix of scales. */
static int length(struct worker *worker) {
    return 1 + below(worker, (int[]){16, 16, 16, 100, 2000, 20000, LONGEST}[below(worker, 7)]);
}

/* Fills `numbers` with those below `count`, in a random order. */
static void shuffle(struct worker *worker, int *numbers, int count) {
    for (int n = 0; n < count; n++) {
        int other = below(worker, n + 1);
        numbers[n] = n, numbers[n] = numbers[other], numbers[other] = n;
    }
}

/* A payload starts with its number, and the rest follows from that and the round. */
static unsigned char byte(long round, int number, int at) { return at ? round * 7 + number + at + (at >> 8) : number; }

static void fill(unsigned char *bytes, long round, int number, int len) {
    for (int at = 0; at < len; at++) bytes[at] = byte(round, number, at);
}

/* The first place from `start` that `fill` would not have written so, or `end`. */
static int right_up_to(const unsigned char *bytes, long round, int number, int start, int end) {
    while (start < end && bytes[start] == byte(round, number, start)) start++;
    return start;
}

/* The ranks form random teams, whose members draw the same messages. Each starts its own part, with or without wildcards. */
static void messages(struct worker *worker) {
    struct message all[MESSAGES];
    MPI_Request requests[2 * MESSAGES];
    MPI_Status statuses[2 * MESSAGES];
    int count = 1 + below(worker, MESSAGES), style = below(worker, 4), seen[MESSAGES] = {0}, receives = 0, sends = 0;
    int order[size], first = 0;
    shuffle(worker, order, size);
    while (order[first] != rank) first++;
    first -= first % TEAM;
    int members = size - first < TEAM ? size - first : TEAM;
    MPI_Comm comm = style == 3 ? worker->exact : worker->comm;
    for (int n = 0; n < count; n++) {
        all[n].from = order[first + below(worker, members)], all[n].to = order[first + below(worker, members)];
        all[n].tag = below(worker, 5), all[n].len = length(worker), all[n].synchronous = below(worker, 6) == 0;
        receives += all[n].to == rank;
    }
    for (int turn = 0, sends_first = below(worker, 2), posted = 0; turn < 2; turn++)
        for (int n = 0; n < count; n++) {
            struct message m = all[n];
            if (turn != sends_first && m.from == rank) {
                fill(worker->out[n], worker->round, n, m.len);
                (m.synchronous ? MPI_Issend : MPI_Isend)(worker->out[n], m.len, MPI_BYTE, m.to, m.tag, comm, &requests[receives + sends++]);
            } else if (turn == sends_first && m.to == rank) {
                int source = style == 1 ? MPI_ANY_SOURCE : m.from, tag = style == 1 || style == 2 ? MPI_ANY_TAG : m.tag;
                MPI_Irecv(worker->in[posted], LONGEST, MPI_BYTE, source, tag, comm, &requests[posted]);
                posted++;
            }
        }
    if (below(worker, 3) == 0) for (int done = 0; !done;) MPI_Testall(receives + sends, requests, &done, statuses);
    else MPI_Waitall(receives + sends, requests, statuses);

    for (int r = 0, n, len; r < receives; r++) {
        n = worker->in[r][0];
        MPI_Get_count(&statuses[r], MPI_BYTE, &len);
        CHECK(n < count && all[n].to == rank && !seen[n]++);
        CHECK(all[n].from == statuses[r].MPI_SOURCE && all[n].tag == statuses[r].MPI_TAG && all[n].len == len);
        EQUAL(right_up_to(worker->in[r], worker->round, n, 0, len), len);
        for (int earlier = 0; style != 3 && earlier < n; earlier++)
            CHECK(seen[earlier] || all[earlier].to != rank || all[earlier].from != all[n].from);
    }
}

/* A send and its receive are both cancelled while they race to match. They must agree on the outcome. */
static void cancels(struct worker *worker) {
    int len = below(worker, 2) ? 8 : LONGEST, next = (rank + 1) % size, previous = (rank + size - 1) % size, cancelled[2], theirs;
    MPI_Comm comm = below(worker, 2) ? worker->exact : worker->comm;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    worker->out[0][len - 1] = 1, worker->in[0][len - 1] = 0;
    MPI_Irecv(worker->in[0], len, MPI_BYTE, previous, RACED, comm, &requests[0]);
    MPI_Issend(worker->out[0], len, MPI_BYTE, next, RACED, comm, &requests[1]);
    for (int polls = below(worker, 20); polls > 0; polls--) MPI_Request_get_status(requests[1], &theirs, MPI_STATUS_IGNORE);
    MPI_Cancel(&requests[0]), MPI_Cancel(&requests[1]);
    MPI_Waitall(2, requests, statuses);
    MPI_Test_cancelled(&statuses[0], &cancelled[0]), MPI_Test_cancelled(&statuses[1], &cancelled[1]);
    MPI_Sendrecv(&cancelled[1], 1, MPI_INT, next, RACED + 1, &theirs, 1, MPI_INT, previous, RACED + 1, comm, MPI_STATUS_IGNORE);
    CHECK(theirs == cancelled[0] && worker->in[0][len - 1] == !cancelled[0]);
}

/* Begins or ends an epoch in which all ranks reach all: by fence, by lock, or by post and start. */
static void epoch(MPI_Win win, int kind, int begins) {
    MPI_Group all;
    MPI_Win_get_group(win, &all);
    if (kind == 0) MPI_Win_fence(0, win);
    else if (kind == 1) OK(begins ? MPI_Win_lock_all(0, win) : MPI_Win_unlock_all(win));
    else if (begins) MPI_Win_post(all, 0, win), MPI_Win_start(all, 0, win);
    else MPI_Win_complete(win), MPI_Win_wait(win);
    MPI_Group_free(&all);
}

/* Each part is counters and then bytes. All ranks add to one rank's counters, and check its bytes under its lock. */
static void one_sided(struct worker *worker, int is_first) {
    struct window *w = &worker->window;
    if (is_first || below(worker, 20) == 0) {
        if (!is_first) close_window(*w);
        *w = open_window(worker->comm, below(worker, FLAVORS), sizeof worker->ones + LONGEST);
        worker->counted = 0;
    }
    int target = below(worker, size), len = length(worker), kind = below(worker, 3);
    int count = below(worker, 2) ? 1 : 1 + below(worker, COUNTERS);
    MPI_Aint counters = w->at[target], bytes = counters + sizeof worker->ones;
    long old, total;
    fill(worker->out[0], worker->round, rank, len);
    epoch(w->win, kind, 1);
    MPI_Accumulate(worker->ones, rank % 2 ? count : 1, MPI_LONG, target, counters, count, MPI_LONG, MPI_SUM, w->win);
    MPI_Fetch_and_op(worker->ones, &old, MPI_LONG, target, counters, MPI_SUM, w->win);
    epoch(w->win, kind, 0);
    /* A window may not be locked while it is exposed. */
    if (kind == 2) MPI_Barrier(worker->comm);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, w->win);
    MPI_Put(worker->out[0], len, MPI_BYTE, target, bytes, len, MPI_BYTE, w->win), MPI_Win_flush(target, w->win);
    MPI_Get(worker->in[0], len, MPI_BYTE, target, bytes, len, MPI_BYTE, w->win);
    MPI_Win_unlock(target, w->win);
    CHECK(old > 0);
    EQUAL(right_up_to(worker->in[0], worker->round, rank, 0, len), len);
    MPI_Barrier(worker->comm);
    MPI_Allreduce(w->base, &total, 1, MPI_LONG, MPI_SUM, worker->comm);
    EQUAL(total, worker->counted += 2 * size);
}

/* Around a ring whose two ends cut the buffer differently. The receiver checks one partition as soon as it is there. */
static void partitions(struct worker *worker) {
    enum { MOST = 12 };
    int sent = 1 + below(worker, MOST), received = 1 + below(worker, MOST), unit = length(worker) / (sent * received);
    int step = below(worker, size), from = (rank + size - step) % size, len = sent * received * unit, order[MOST];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Precv_init(worker->in[0], received, sent * unit, MPI_BYTE, from, 0, worker->comm, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init(worker->out[0], sent, received * unit, MPI_BYTE, (rank + step) % size, 0, worker->comm, MPI_INFO_NULL, &requests[1]);
    for (int starts = 1 + below(worker, 3); starts > 0; starts--) {
        int watched = below(worker, received), start = watched * sent * unit, end = start + sent * unit;
        long round = worker->round + starts;
        MPI_Startall(2, requests);
        fill(worker->out[0], round, rank, len);
        shuffle(worker, order, sent);
        if (below(worker, 2)) MPI_Pready_list(sent, order, requests[1]);
        else for (int n = 0; n < sent; n++) MPI_Pready(order[n], requests[1]);
        for (int arrived = 0; !arrived;) MPI_Parrived(requests[0], watched, &arrived);
        EQUAL(right_up_to(worker->in[0], round, from, start, end), end);
        MPI_Waitall(2, requests, statuses);
        EQUAL(right_up_to(worker->in[0], round, from, 0, len), len);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

/* The ranks take turns of `block` bytes in the file. This one writes or reads those of `owner`, in one of four ways. */
static void access_turns(struct worker *worker, int owner, int block, int len, int writes) {
    int whole = block * size, first = block * owner, way = below(worker, 4), count;
    MPI_File file = worker->file;
    MPI_Datatype turn;
    MPI_Request request;
    MPI_Status status;
    MPI_Type_create_subarray(1, &whole, &block, &first, MPI_ORDER_C, MPI_BYTE, &turn), MPI_Type_commit(&turn);
    MPI_File_set_view(file, 0, MPI_BYTE, turn, "native", MPI_INFO_NULL);
    MPI_Type_free(&turn);
    if (writes && way < 2) (way ? MPI_File_write_all : MPI_File_write)(file, worker->out[0], len, MPI_BYTE, &status);
    else if (writes) (way - 2 ? MPI_File_iwrite_all : MPI_File_iwrite)(file, worker->out[0], len, MPI_BYTE, &request);
    else if (way < 2) (way ? MPI_File_read_all : MPI_File_read)(file, worker->in[0], len, MPI_BYTE, &status);
    else (way - 2 ? MPI_File_iread_all : MPI_File_iread)(file, worker->in[0], len, MPI_BYTE, &request);
    if (way >= 2) MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    EQUAL(count, len);
}

static void make_writes_visible(struct worker *worker) {
    MPI_File_sync(worker->file), MPI_Barrier(worker->comm), MPI_File_sync(worker->file);
}

/* Each rank reads what the next has written. Then all write at the shared pointer, and each finds its own record once. */
static void files(struct worker *worker) {
    char name[32];
    int len = length(worker), block = len / (1 + below(worker, 200)) + 1, next = (rank + 1) % size, found = 0;
    long record = worker->round * size + rank, records[size];
    snprintf(name, sizeof name, "soak-%d.dat", worker->number);
    if (worker->file == MPI_FILE_NULL)
        MPI_File_open(worker->comm, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &worker->file);
    MPI_File_set_atomicity(worker->file, below(worker, 4) == 0);
    fill(worker->out[0], worker->round, rank, len);
    access_turns(worker, rank, block, len, 1);
    make_writes_visible(worker);
    access_turns(worker, next, block, len, 0);
    EQUAL(right_up_to(worker->in[0], worker->round, next, 0, len), len);

    make_writes_visible(worker);
    MPI_File_set_view(worker->file, 0, MPI_LONG, MPI_LONG, "native", MPI_INFO_NULL);
    (below(worker, 2) ? MPI_File_write_shared : MPI_File_write_ordered)(worker->file, &record, 1, MPI_LONG, MPI_STATUS_IGNORE);
    make_writes_visible(worker);
    MPI_File_read_at_all(worker->file, 0, records, size, MPI_LONG, MPI_STATUS_IGNORE);
    for (int n = 0; n < size; n++) found += records[n] == record;
    EQUAL(found, 1);
    if (below(worker, 3) == 0) MPI_File_close(&worker->file);
}

/* It also keeps the rounds apart, and tells all ranks whether rank 0's time is up. */
static int collective(struct worker *worker, MPI_Comm comm, int is_up) {
    int count = below(worker, 2) ? 1 : 1 + below(worker, REDUCED), values[REDUCED];
    MPI_Request request;
    for (int n = 0; n < count; n++) values[n] = n ? n + rank : rank == 0 && is_up;
    if (below(worker, 2)) {
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, comm);
    } else {
        MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    for (int n = 1; n < count; n++) EQUAL(values[n], n * size + size * (size - 1) / 2);
    return values[0];
}

/* Some live long enough to get shared memory of their own. */
static void short_lived_communicator(struct worker *worker) {
    MPI_Comm comm;
    MPI_Comm_split(worker->comm, 0, -rank, &comm);
    for (int calls = below(worker, 40); calls > 0; calls--) collective(worker, comm, 0);
    MPI_Comm_free(&comm);
}

/* One phase, which gives back all that it has taken. */
static void *work(void *argument) {
    struct worker *worker = argument;
    double end = MPI_Wtime() + seconds / PHASES;
    int is_first = 1;
    worker->out = calloc(MESSAGES, LONGEST), worker->in = calloc(MESSAGES, LONGEST);
    do {
        cancels(worker);
        collective(worker, worker->comm, 0);
        one_sided(worker, is_first);
        partitions(worker);
        if (is_first || below(worker, 16) == 0) files(worker);
        if (is_first || below(worker, 16) == 0) short_lived_communicator(worker);
        messages(worker);
        worker->round++, is_first = 0;
    } while (!collective(worker, worker->comm, MPI_Wtime() > end));
    close_window(worker->window);
    if (worker->file != MPI_FILE_NULL) MPI_File_close(&worker->file);
    free(worker->out), free(worker->in);
    return NULL;
}

/* Connections are made at first use, and tcp's second at the first long message. That must not look like growth later. */
static void greet_everybody(void) {
    static char out[70000], in[sizeof out];
    for (int step = 1; step < size; step++)
        MPI_Sendrecv(out, sizeof out, MPI_BYTE, (rank + step) % size, 0, in, sizeof in, MPI_BYTE, (rank + size - step) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* After the first phase, notes what the process holds. After a later one, checks that against it. */
static void check_growth(int phase) {
    static long settled[5];
    malloc_trim(0);
    struct mallinfo2 heap = mallinfo2();
    /* The allowances are for pools that have not yet met their busiest moment, and lanes that open late. */
    struct { const char *name; long now, allowance; } held[] = {
        {"KiB of heap", (heap.uordblks + heap.hblkhd) >> 10, 2048 + 256 * size},
        {"KiB of private memory", figure("/proc/self/status", "RssAnon:"), 2048 + 256 * size},
        {"descriptors", open_descriptors(), 4},
        {"mappings", mappings_of(""), 64},
        {"threads", figure("/proc/self/status", "Threads:"), 10},
    };
    for (int n = 0; n < 5; n++) {
        if (phase == 0) settled[n] = held[n].now;
        int has_grown = held[n].now > settled[n] + held[n].allowance;
        if (has_grown || (rank == 0 && phase == PHASES - 1)) printf("rank %d: %ld %s, then %ld\n", rank, settled[n], held[n].name, held[n].now);
        CHECK(!has_grown);
    }
}

int main(int argc, char **argv) {
    static struct worker workers[THREADS];
    pthread_t threads[THREADS];
    MPI_Info info;
    CHECK(argc == 3);
    seed = atol(argv[1]), seconds = atof(argv[2]);
    /* Buffers then come back at the same addresses with other pages, which a cache of registrations must notice. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    /* mpiexec has glibc keep freed memory, which would look like growth: malloc_trim spares the end of a thread's arena. */
    mallopt(M_TRIM_THRESHOLD, 128 << 10);
    /* Where the kernel gives huge pages unasked, each would look like 2 MiB of growth. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    start(MPI_THREAD_MULTIPLE);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_source", "true");
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
    for (int t = 0; t < THREADS; t++) {
        workers[t].number = t, workers[t].shared = seed * THREADS + t, workers[t].file = MPI_FILE_NULL;
        for (int n = 0; n < COUNTERS; n++) workers[t].ones[n] = 1;
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[t].comm);
        MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &workers[t].exact);
    }
    MPI_Info_free(&info);
    if (seconds > 0) greet_everybody();
    for (int phase = 0; phase < (seconds > 0 ? PHASES : 1); phase++) {
        for (int t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, work, &workers[t]);
        for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
        MPI_Barrier(MPI_COMM_WORLD);
        check_growth(phase);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0) printf("%ld rounds\n", workers[0].round + workers[1].round);
    return MPI_Finalize();
}
