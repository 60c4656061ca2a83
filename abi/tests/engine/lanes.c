/* Threads on communicators of their own, and one thread on several.
 * usage: lanes apart | across | busy | limit | modes | unfinished | stuck | death */
#include <mpi-ext.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "process.h"

enum { COMMS = 4, LONG = 1 << 20, WINDOW = 16 };
static MPI_Comm comms[COMMS];
static int left, right;

static void in_threads(int count, void *(*body)(void *)) {
    pthread_t threads[COMMS];
    for (long n = 0; n < count; n++) EQUAL(pthread_create(&threads[n], NULL, body, (void *)n), 0);
    for (int n = 0; n < count; n++) pthread_join(threads[n], NULL);
}

/* Every way of completing, round a ring. */
static void exchange(MPI_Comm comm, long round) {
    long in[WINDOW], sum;
    int flag = 0, index;
    MPI_Request requests[2 * WINDOW];
    for (int n = 0; n < WINDOW; n++) {
        MPI_Irecv(&in[n], 1, MPI_LONG, left, n, comm, &requests[n]);
        MPI_Isend(&round, 1, MPI_LONG, right, n, comm, &requests[WINDOW + n]);
    }
    MPI_Waitany(WINDOW, requests, &index, MPI_STATUS_IGNORE);
    while (!flag) MPI_Test(&requests[1], &flag, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[2], MPI_STATUS_IGNORE);
    MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
    EQUAL(in[WINDOW - 1], round);
    MPI_Sendrecv(&round, 1, MPI_LONG, right, 0, in, 1, MPI_LONG, left, 0, comm, MPI_STATUS_IGNORE);
    MPI_Iallreduce(in, &sum, 1, MPI_LONG, MPI_SUM, comm, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_MAX, comm);
    EQUAL(sum, size * round);
}

enum { ROUNDS = 300 };
static atomic_int is_held, rounds;
static long *guarded;

/* The library reads a short message inside its lane, so this stops the thread there, until the other has finished. */
static void hold_the_lane(int signal) {
    for (is_held = signal; rounds < ROUNDS;) usleep(1000);
    mprotect(guarded, sizeof *guarded, PROT_READ);
}

static void *work_meanwhile(void *unused) {
    while (!is_held) usleep(1000);
    for (; rounds < ROUNDS; rounds++) exchange(comms[1], rounds);
    return unused;
}

/* A thread that is stopped inside a call holds up no call on another communicator. */
static void apart(void) {
    signal(SIGSEGV, hold_the_lane);
    for (int n = 0; n < 2; n++) {
        pthread_t other;
        MPI_Comm comm = n ? comms[0] : MPI_COMM_WORLD;
        long in = -1;
        is_held = rounds = 0;
        guarded = mmap(NULL, sizeof *guarded, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MPI_Barrier(comm);
        pthread_create(&other, NULL, work_meanwhile, NULL);
        MPI_Sendrecv(guarded, 1, MPI_LONG, right, 0, &in, 1, MPI_LONG, left, 0, comm, MPI_STATUS_IGNORE);
        EQUAL(rounds, ROUNDS);
        EQUAL(in, 0);
        pthread_join(other, NULL);
    }
}

/* Rank 0 waits for a message on one communicator, which comes only after it has served a long one on another. */
static void serves_another(MPI_Comm waited, MPI_Comm served, int how) {
    static char bytes[LONG];
    int flag = 0, index;
    MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    bytes[LONG - 1] = rank ? how + 1 : 0;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        usleep(how % 2 ? 20000 : 0);
        MPI_Ssend(bytes, LONG, MPI_BYTE, 0, 0, served);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, waited);
    } else if (rank == 0) {
        MPI_Irecv(bytes, LONG, MPI_BYTE, 1, 0, served, &requests[2]);
        MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 2, served, &requests[0]);
        MPI_Irecv(NULL, 0, MPI_BYTE, 1, 1, waited, &requests[1]);
        if (how / 2 == 0) MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        while (how / 2 == 1 && !flag) MPI_Test(&requests[1], &flag, MPI_STATUS_IGNORE);
        while (how / 2 == 2 && !flag) MPI_Testany(2, requests, &index, &flag, MPI_STATUS_IGNORE);
        if (how / 2 == 3) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        CHECK(requests[1] == MPI_REQUEST_NULL);
        MPI_Cancel(&requests[0]);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        EQUAL(bytes[LONG - 1], how + 1);
    }
}

static void *exchange_alone(void *number) {
    MPI_Comm own;
    MPI_Request request;
    for (long round = 0; round < 40; round++) {
        if (round % 2) MPI_Comm_split(comms[(long)number], 0, rank, &own);
        else MPI_Comm_idup(comms[(long)number], &own, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
        exchange(own, round), exchange(comms[(long)number], round);
        MPI_Comm_free(&own);
    }
    return NULL;
}

static void across(void) {
    for (int how = 0; how < 8; how++) {
        serves_another(comms[0], comms[1], how);
        serves_another(comms[2], MPI_COMM_WORLD, how);
        serves_another(MPI_COMM_WORLD, comms[3], how);
    }
    in_threads(COMMS, exchange_alone);
}

static MPI_Request abandoned;

static void *post_and_leave(void *unused) {
    MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, comms[1], &abandoned);
    return unused;
}

/* Rank 0 is never idle on one communicator, and must still serve a receive that another thread has left on another. */
static void busy(void) {
    MPI_Request request;
    if (rank == 0) in_threads(1, post_and_leave);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Issend(NULL, 0, MPI_BYTE, 0, 0, comms[1], &request);
    for (int is_sent = 0; !is_sent && rank < 2;) {
        if (rank == 1) MPI_Test(&request, &is_sent, MPI_STATUS_IGNORE), MPI_Send(&is_sent, 1, MPI_INT, 0, 0, comms[0]);
        else MPI_Recv(&is_sent, 1, MPI_INT, 1, 0, comms[0], MPI_STATUS_IGNORE);
    }
    if (rank == 0) MPI_Wait(&abandoned, MPI_STATUS_IGNORE);
}

/* With a limit of 8M: any one communicator may have nearly half of it, and all together no more than all. */
static void limit(void) {
    enum { LEN = 32 << 10, HALF = (4 << 20) / (LEN + 1024), FLOOD = 2 * HALF };
    static char bytes[LEN];
    static MPI_Request requests[COMMS * FLOOD];
    for (int c = 0; c < COMMS; c++) {
        for (int n = 0; rank == 1 && n < HALF; n++) MPI_Send(bytes, LEN, MPI_BYTE, 0, 0, comms[c]);
        MPI_Barrier(MPI_COMM_WORLD);
        for (int n = 0; rank == 0 && n < HALF; n++) MPI_Recv(bytes, LEN, MPI_BYTE, 1, 0, comms[c], MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    int sent = 0, flag;
    for (int n = 0; rank == 1 && n < COMMS * FLOOD; n++) MPI_Isend(bytes, LEN, MPI_BYTE, 0, 0, comms[n % COMMS], &requests[n]);
    for (double start = MPI_Wtime(); rank == 1 && MPI_Wtime() - start < 0.3;)
        for (int n = sent = 0; n < COMMS * FLOOD; n++) MPI_Test(&requests[n], &flag, MPI_STATUS_IGNORE), sent += flag;
    CHECK(sent <= (8 << 20) / LEN);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int n = 0; rank == 0 && n < COMMS * FLOOD; n++) MPI_Recv(bytes, LEN, MPI_BYTE, 1, 0, comms[n % COMMS], MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Waitall(COMMS * FLOOD, requests, MPI_STATUSES_IGNORE);
}

static void await_threads(long wanted) {
    while (figure("/proc/self/status", "Threads:") != wanted) usleep(1000);
}

/* Each lane has a helper for as long as the rank has one. */
static void modes(void) {
    for (int how = 0; how < 8; how++) {
        OK(MPIX_Headway_set("progress", how % 2 ? "manual" : "interrupt"));
        OK(MPIX_Headway_set("wait", how % 3 ? "sleep" : "poll"));
        await_threads(how % 2 ? 1 : 2 + COMMS);
        serves_another(comms[0], comms[1], how);
    }
}

/* MPI_Finalize delivers what has a receive, on every lane. */
static char late[COMMS][LONG];
static void unfinished(void) {
    MPI_Request request;
    for (int c = 0; c < COMMS && rank < 2; c++) {
        late[c][LONG - 1] = rank;
        if (rank == 1) MPI_Isend(late[c], LONG, MPI_BYTE, 0, 0, comms[c], &request);
        else MPI_Irecv(late[c], LONG, MPI_BYTE, 1, 0, comms[c], &request);
        MPI_Request_free(&request);
    }
    MPI_Finalize();
    for (int c = 0; c < COMMS && rank < 2; c++) EQUAL(late[c][LONG - 1], 1);
    exit(0);
}

static void stuck(void) {
    MPI_Comm_set_name(comms[1], "halo"), MPI_Comm_set_name(comms[2], "solver");
    if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 7, comms[1], MPI_STATUS_IGNORE);
    MPI_Barrier(comms[2]);
}

static void *await_the_dead(void *number) {
    MPI_Comm_set_errhandler(comms[(long)number], MPI_ERRORS_RETURN);
    CHECK(explains(MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, comms[(long)number], MPI_STATUS_IGNORE), "rank 1"));
    return NULL;
}

/* Rank 1 dies. Two of the lanes are open only on it and rank 0. */
static void death(void) {
    for (int c = 0; c < 2; c++) MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, 0, &comms[c]);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) usleep(100000), raise(SIGKILL);
    if (rank == 0) in_threads(COMMS, await_the_dead), MPI_Abort(MPI_COMM_WORLD, 42);
    pause();
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"apart", apart}, {"across", across},         {"busy", busy},   {"limit", limit},
                 {"modes", modes}, {"unfinished", unfinished}, {"stuck", stuck}, {"death", death}};
    start(MPI_THREAD_MULTIPLE);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (int c = 0; c < COMMS; c++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[c]);
    for (int a = 1; a < argc; a++) {
        size_t n = 0;
        while (strcmp(cases[n].name, argv[a]) != 0) CHECK(++n < sizeof cases / sizeof *cases);
        cases[n].run();
    }
    return MPI_Finalize();
}
