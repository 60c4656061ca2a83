/* Short messages share cache lines once their sender has waived enough. Whatever the receiver has promised, each arrives
 * whole and in order, also while its sender computes, and a broken promise of length is an error that harms no memory.
 * ranks: 1 2 3 */
#include <pthread.h>
#include <unistd.h>

#include "check.h"

enum { SOURCE = 1, TAG = 2, LENGTH = 4, ORDER = 8, ALL = 15, WINDOW = 48, ROOM = 48, THREADS = 3 };
static int left, right;

static MPI_Comm asserting(int subset) {
    const char *keys[] = {"mpi_assert_no_any_source", "mpi_assert_no_any_tag", "mpi_assert_exact_length",
                          "mpi_assert_allow_overtaking"};
    MPI_Info info;
    MPI_Comm comm;
    MPI_Info_create(&info);
    for (int k = 0; k < 4; k++) MPI_Info_set(info, keys[k], subset >> k & 1 ? "true" : "false");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Info_free(&info);
    return comm;
}

/* Runs of one length, which fill lines or leave room, and tags that are distinct or the same. */
static int len_of(int round, int n) { return (int[]){8, 8, 4, 8, 0, 1, 16, 20, 21, 40, 8, 41}[(round + n / (3 + round % 17)) % 12]; }
static int tag_of(int round, int n) { return round % 5 == 4 ? 7 : n * 1000003 % 65536 << 15; }

/* Receives come before or after their messages, in their order or against it, between those of another communicator. */
static void windows(MPI_Comm exact, MPI_Comm other, int first_tag, int rounds) {
    unsigned char out[WINDOW][ROOM], in[WINDOW][ROOM];
    MPI_Request requests[2 * WINDOW];
    MPI_Status statuses[2 * WINDOW];
    for (int round = 0; round < rounds; round++) {
        int sends_first = round % 7 == 6, is_reversed = round % 5 == 3, count, flag;
        memset(in, 0xee, sizeof in);
        for (int turn = 0; turn < 2; turn++) {
            for (int k = 0; k < WINDOW; k++) {
                int n = turn == sends_first && is_reversed ? WINDOW - 1 - k : k, tag = first_tag + tag_of(round, n);
                MPI_Comm comm = round % 3 == 2 && n % 11 == 5 ? other : exact;
                for (int at = 0; turn != sends_first && at < ROOM; at++) out[n][at] = rank + round + 3 * n + at;
                if (turn == sends_first) MPI_Irecv(in[n], len_of(round, n), MPI_BYTE, left, tag, comm, &requests[n]);
                else MPI_Isend(out[n], len_of(round, n), MPI_BYTE, right, tag, comm, &requests[WINDOW + n]);
                if (round % 4 == 1 && k % 3 == 0) MPI_Iprobe(left, 99, exact, &flag, MPI_STATUS_IGNORE);
            }
        }
        OK(MPI_Waitall(2 * WINDOW, requests, statuses));
        for (int n = 0; n < WINDOW; n++) {
            MPI_Get_count(&statuses[n], MPI_BYTE, &count);
            CHECK(count == len_of(round, n) && statuses[n].MPI_SOURCE == left);
            EQUAL(statuses[n].MPI_TAG, first_tag + tag_of(round, n));
            for (int at = 0; at < ROOM; at++) EQUAL(in[n][at], at < count ? (left + round + 3 * n + at) & 0xff : 0xee);
        }
    }
}

/* Enough short messages for the straight line to open. */
static void warm(MPI_Comm comm) {
    for (long n = 0, got; n < 1500; n++) {
        MPI_Sendrecv(&n, 1, MPI_LONG, right, 1, &got, 1, MPI_LONG, left, 1, comm, MPI_STATUS_IGNORE);
        EQUAL(got, n);
    }
}

/* A message of `len` bytes meets a receive of `room`, which is posted first, or last, or follows a matched probe. */
static void misfit(MPI_Comm comm, int is_promised, int len, int room, int way) {
    unsigned char *out = memset(malloc(len), 1, len), *in = memset(malloc(len + room), 2, len + room);
    MPI_Request send, receive;
    MPI_Message message;
    if (way == 0) MPI_Irecv(in, room, MPI_BYTE, left, 2, comm, &receive), MPI_Barrier(comm);
    MPI_Isend(out, len, MPI_BYTE, right, 2, comm, &send);
    if (way == 1) MPI_Probe(left, 2, comm, MPI_STATUS_IGNORE), MPI_Irecv(in, room, MPI_BYTE, left, 2, comm, &receive);
    if (way == 2) MPI_Mprobe(left, 2, comm, &message, MPI_STATUS_IGNORE), MPI_Imrecv(in, room, MPI_BYTE, &message, &receive);
    int code = MPI_Wait(&receive, MPI_STATUS_IGNORE);
    EQUAL(class_of(code), len > room ? MPI_ERR_TRUNCATE : is_promised ? MPI_ERR_COUNT : MPI_SUCCESS);
    CHECK(class_of(code) != MPI_ERR_COUNT || explains(code, "mpi_assert_exact_length"));
    for (int at = 0; at < len + room; at++) EQUAL(in[at], at < len && at < room ? 1 : 2);
    OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
    free(out), free(in);
}

/* Each message that rank 0 sends arrives before it makes another call, whether or not it fills its line. */
static void lone(MPI_Comm comm) {
    volatile long *arrived;
    MPI_Comm host;
    MPI_Win window;
    MPI_Aint bytes;
    int together, unit;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &together);
    if (size > 1 && together == size) {
        MPI_Win_allocate_shared(sizeof(long), 1, MPI_INFO_NULL, host, &arrived, &window);
        MPI_Win_shared_query(window, 0, &bytes, &unit, &arrived);
        *arrived = 0;
        warm(comm);
        MPI_Barrier(comm);
        for (long n = 1, got; n < 12; n++) {
            if (rank == 0) MPI_Send(&n, 1, MPI_LONG, 1, 3, comm);
            while (rank == 0 && *arrived != n) usleep(200);
            if (rank == 1) MPI_Recv(&got, 1, MPI_LONG, 0, 3, comm, MPI_STATUS_IGNORE), *arrived = got;
        }
        MPI_Win_free(&window);
    }
    MPI_Comm_free(&host);
}

static MPI_Comm shared;
static void *thread_windows(void *number) {
    windows(shared, MPI_COMM_WORLD, 100 * (long)number, 30);
    return NULL;
}

int main(void) {
    start(MPI_THREAD_MULTIPLE);
    return_errors();
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    const int subsets[][2] = {{ALL, ALL}, {ALL - LENGTH, 0}, {ALL - ORDER, ALL - ORDER}};
    MPI_Comm comms[3], other = asserting(ALL);
    for (int k = 0; k < 3; k++) {
        comms[k] = asserting(subsets[k][rank % 2]);
        warm(comms[k]);
        windows(comms[k], k == 0 ? other : MPI_COMM_WORLD, 0, 140);
    }
    lone(comms[0]);
    /* Long messages close the straight line for a while, so they come last. */
    const int lens[] = {8, 4, 39, 3000, 50000, 300000};
    for (int n = 0; n < 6; n++)
        for (int k = 0; k < 2; k++)
            for (int way = 0; way < 3; way++) {
                misfit(comms[k], k == 0, lens[n], lens[n] + 1, way);
                misfit(comms[k], k == 0, lens[n], lens[n] - 1, way);
            }

    /* The second thread that posts moves the communicator to the lock-free table, with a receive that waits there. */
    long early = 0, sent = 5;
    pthread_t threads[THREADS];
    MPI_Request request;
    shared = comms[0];
    MPI_Irecv(&early, 1, MPI_LONG, left, 4, shared, &request);
    for (long t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, thread_windows, (void *)t);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    MPI_Send(&sent, 1, MPI_LONG, right, 4, shared);
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    EQUAL(early, sent);
    for (int way = 0; way < 3; way++) misfit(shared, 1, 8, 9, way);
    return MPI_Finalize();
}
