/* Partitioned communication round a ring. ranks: 1 3; modes: all */
#include <pthread.h>
#include <sched.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { THREADS = 3 };

static int next, previous;

static int value(int from, int round, int at) { return from * 1000003 + round * 7 + at; }

static int has_arrived(MPI_Request receive, int partition) {
    int flag;
    OK(MPI_Parrived(receive, partition, &flag));
    return flag;
}

static void await(MPI_Request receive, int partition) {
    while (!has_arrived(receive, partition)) sched_yield();
}

static struct { MPI_Request send; int *data, partitions, each, round; } job;

static void *fill(void *first) {
    for (int partition = (long)first; partition < job.partitions; partition += THREADS) {
        for (int at = partition * job.each; at < (partition + 1) * job.each; at++) job.data[at] = value(rank, job.round, at);
        OK(MPI_Pready(partition, job.send));
    }
    return NULL;
}

/* Threads fill `sent` partitions, which arrive as `received` ones with a gap after each element if `stride` is 2. */
static void threads_and_cuts(int sent, int received, int unit, int stride) {
    int all = sent * received * unit, *in = calloc(all * stride + 1, sizeof *in), count;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Datatype spaced;
    pthread_t threads[THREADS];
    job.data = malloc(all * sizeof(int) + 1), job.partitions = sent, job.each = received * unit;
    MPI_Type_create_resized(MPI_INT, 0, stride * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    OK(MPI_Psend_init(job.data, sent, job.each, MPI_INT, next, 4, WORLD, MPI_INFO_NULL, &requests[0]));
    OK(MPI_Precv_init_c(in, received, sent * unit, spaced, previous, 4, WORLD, MPI_INFO_NULL, &requests[1]));
    MPI_Type_free(&spaced);
    job.send = requests[0];
    for (job.round = 0; job.round < 2; job.round++) {
        OK(MPI_Startall(2, requests));
        for (long n = 0; n < THREADS; n++) pthread_create(&threads[n], NULL, fill, (void *)n);
        for (int partition = received - 1; partition >= 0; partition--) {
            await(requests[1], partition);
            for (int at = partition * sent * unit; at < (partition + 1) * sent * unit; at++) {
                EQUAL(in[at * stride], value(previous, job.round, at));
                if (stride == 2) EQUAL(in[at * stride + 1], 0);
            }
        }
        statuses[1].MPI_ERROR = -1;
        OK(MPI_Waitall(2, requests, statuses));
        OK(statuses[1].MPI_ERROR);
        for (int n = 0; n < THREADS; n++) pthread_join(threads[n], NULL);
        MPI_Get_count(&statuses[1], MPI_INT, &count);
        CHECK(count == all && statuses[1].MPI_SOURCE == previous && statuses[1].MPI_TAG == 4);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    free(in), free(job.data);
}

/* A partition arrives while the others are not ready, and ends pair in the order of their making, not of their starts. */
static void early_and_in_order(void) {
    int out[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}}, in[2][4] = {{0}}, plain = 0, flag, rest[] = {3, 0, 1};
    MPI_Request sends[2], receives[2], wildcard;
    for (int n = 0; n < 2; n++) OK(MPI_Precv_init(in[n], 4, 1, MPI_INT, previous, 9, WORLD, MPI_INFO_NULL, &receives[n]));
    for (int n = 0; n < 2; n++) OK(MPI_Psend_init(out[n], 4, 1, MPI_INT, next, 9, WORLD, MPI_INFO_NULL, &sends[n]));
    CHECK(has_arrived(receives[0], 0) && has_arrived(MPI_REQUEST_NULL, 0));
    MPI_Irecv(&plain, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &wildcard);
    OK(MPI_Start(&sends[1]));
    OK(MPI_Pready(2, sends[1]));
    OK(MPI_Startall(2, receives));
    await(receives[1], 2);
    CHECK(in[1][2] == 7 && !has_arrived(receives[1], 1) && !has_arrived(receives[0], 2));
    MPI_Test(&wildcard, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Barrier(WORLD);
    MPI_Send(&size, 1, MPI_INT, next, 9, WORLD);
    MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
    EQUAL(plain, size);
    OK(MPI_Pready_list(3, rest, sends[1]));
    OK(MPI_Start(&sends[0]));
    OK(MPI_Pready_range(0, 3, sends[0]));
    OK(MPI_Waitall(2, receives, MPI_STATUSES_IGNORE));
    OK(MPI_Waitall(2, sends, MPI_STATUSES_IGNORE));
    EQUAL(memcmp(in, out, sizeof in), 0);
    for (int n = 0; n < 2; n++) MPI_Request_free(&sends[n]), MPI_Request_free(&receives[n]);
}

/* The last byte arrives while neither rank calls MPI. */
static void unattended(void) {
    static char out[1 << 20], in[1 << 20];
    const char *progress = getenv("HEADWAY_PROGRESS");
    MPI_Request requests[2];
    if (progress && strcmp(progress, "manual") == 0) return;
    memset(out, 1, sizeof out);
    OK(MPI_Psend_init(out, 2, sizeof out / 2, MPI_BYTE, next, 0, WORLD, MPI_INFO_NULL, &requests[0]));
    OK(MPI_Precv_init(in, 1, sizeof in, MPI_BYTE, previous, 0, WORLD, MPI_INFO_NULL, &requests[1]));
    OK(MPI_Startall(2, requests));
    OK(MPI_Pready_range(0, 1, requests[0]));
    while (!((volatile char *)in)[sizeof in - 1]) sched_yield();
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

/* One round between ends of `sent` and `room` partitions of one int. Gives the receive's code. */
static int uneven(int sent, int room, int to, int from, int *count) {
    int out[4] = {1, 2, 3, 4}, in[4] = {0};
    MPI_Request send, receive;
    MPI_Status status;
    OK(MPI_Psend_init(out, sent, 1, MPI_INT, to, 1, WORLD, MPI_INFO_NULL, &send));
    OK(MPI_Precv_init(in, room, 1, MPI_INT, from, 1, WORLD, MPI_INFO_NULL, &receive));
    MPI_Start(&send), MPI_Start(&receive);
    for (int partition = 0; partition < sent; partition++) OK(MPI_Pready(partition, send));
    if (room > 0) await(receive, room - 1);
    int code = MPI_Wait(&receive, &status);
    OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
    MPI_Get_count(&status, MPI_INT, count);
    for (int at = 0; at < 4; at++) EQUAL(in[at], at < *count ? at + 1 : 0);
    MPI_Request_free(&send), MPI_Request_free(&receive);
    return code;
}

static void bad_input(void) {
    int data[4] = {0}, in[4], flag, count, list[] = {1, 4};
    MPI_Request send, receive, other;
    CHECK(uneven(2, 4, next, previous, &count) == MPI_SUCCESS && count == 2);
    CHECK(uneven(0, 0, next, previous, &count) == MPI_SUCCESS && count == 0);
    CHECK(uneven(4, 4, MPI_PROC_NULL, MPI_PROC_NULL, &count) == MPI_SUCCESS && count == 0);
    FAILS(uneven(4, 3, next, previous, &count), MPI_ERR_TRUNCATE);
    FAILS(MPI_Psend_init(data, -1, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &send), MPI_ERR_ARG);
    FAILS(MPI_Psend_init(data, 1, -1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &send), MPI_ERR_COUNT);
    FAILS(MPI_Psend_init_c(data, 1 << 30, 1LL << 40, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &send), MPI_ERR_COUNT);
    FAILS(MPI_Psend_init(data, 1, 1, MPI_INT, size, 0, WORLD, MPI_INFO_NULL, &send), MPI_ERR_RANK);
    FAILS(MPI_Precv_init(data, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, &send), MPI_ERR_RANK);
    FAILS(MPI_Precv_init(data, 1, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_INFO_NULL, &send), MPI_ERR_TAG);

    OK(MPI_Psend_init(data, 4, 1, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &send));
    OK(MPI_Precv_init(in, 4, 1, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &receive));
    OK(MPI_Send_init(data, 4, MPI_INT, next, 0, WORLD, &other));
    FAILS(MPI_Pready(0, send), MPI_ERR_REQUEST);
    MPI_Start(&send), MPI_Start(&receive);
    FAILS(MPI_Start(&send), MPI_ERR_REQUEST);
    FAILS(MPI_Pready(0, receive), MPI_ERR_REQUEST);
    FAILS(MPI_Pready(0, other), MPI_ERR_REQUEST);
    FAILS(MPI_Pready(0, MPI_REQUEST_NULL), MPI_ERR_REQUEST);
    FAILS(MPI_Parrived(send, 0, &flag), MPI_ERR_REQUEST);
    FAILS(MPI_Parrived(receive, 4, &flag), MPI_ERR_ARG);
    FAILS(MPI_Pready(-1, send), MPI_ERR_ARG);
    FAILS(MPI_Pready_range(2, 1, send), MPI_ERR_ARG);
    FAILS(MPI_Pready_list(2, list, send), MPI_ERR_ARG);
    OK(MPI_Pready(1, send));
    FAILS(MPI_Pready(1, send), MPI_ERR_REQUEST);
    /* Freeing an active send is wrong, but must not hang its receiver. */
    MPI_Request_free(&send);
    FAILS(MPI_Wait(&receive, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    MPI_Barrier(WORLD);
    MPI_Request_free(&receive), MPI_Request_free(&other);
}

int main(void) {
    start(MPI_THREAD_MULTIPLE);
    return_errors();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    threads_and_cuts(33, 17, 1, 1);
    threads_and_cuts(4, 6, 0, 1);
    threads_and_cuts(7, 3, 5000, 1);
    threads_and_cuts(5, 2, 3000, 2);
    early_and_in_order();
    unattended();
    bad_input();
    return MPI_Finalize();
}
