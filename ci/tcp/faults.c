/* Traffic between two hosts, and what happens to it when a link or a peer fails. usage: faults CASE
 * A case that ends in a loss prints the error and aborts with LOSS_SEEN. */
#define _GNU_SOURCE
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

enum { LOSS_SEEN = 42, LARGE = 6 << 20, COUNT = 24 };
static int rank, size;

#define CUT "nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; policy drop; };" \
            "add chain inet cut out { type filter hook postrouting priority 0; policy drop; }'"
#define RESTORE "nft delete table inet cut"

static void require(int ok, const char *what) {
    if (ok) return;
    fprintf(stderr, "rank %d: failed: %s\n", rank, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}
#define REQUIRE(condition) require(condition, #condition)
#define OK(call) REQUIRE((call) == MPI_SUCCESS)

static int length(int number) { return (int[]){8, 1000, 60000, 70000, 8, LARGE}[number % 6]; }

static unsigned char byte(int sender, int number, int at) { return sender * 31 + number * 7 + at + (at >> 9); }

/* Every rank sends COUNT messages, small and large, to every other, and takes them from any source. */
static void exchange(void) {
    unsigned char *out[COUNT], *in = malloc(LARGE);
    MPI_Request *sends = malloc(size * COUNT * sizeof *sends);
    int started = 0, *next = calloc(size, sizeof *next);
    for (int number = 0; number < COUNT; number++) {
        out[number] = malloc(length(number));
        for (int at = 0; at < length(number); at++) out[number][at] = byte(rank, number, at);
        for (int peer = 0; peer < size; peer++)
            if (peer != rank)
                OK(MPI_Isend(out[number], length(number), MPI_BYTE, peer, number, MPI_COMM_WORLD, &sends[started++]));
    }
    for (int received = 0; received < started; received++) {
        MPI_Status status;
        int count, wrong = 0;
        OK(MPI_Recv(in, LARGE, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status));
        OK(MPI_Get_count(&status, MPI_BYTE, &count));
        REQUIRE(status.MPI_TAG == next[status.MPI_SOURCE]++ && count == length(status.MPI_TAG));
        for (int at = 0; at < count; at++) wrong += in[at] != byte(status.MPI_SOURCE, status.MPI_TAG, at);
        REQUIRE(wrong == 0);
    }
    OK(MPI_Waitall(started, sends, MPI_STATUSES_IGNORE));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    for (int number = 0; number < COUNT; number++) free(out[number]);
    free(in), free(sends), free(next);
}

/* Ends the job on an operation that must fail, and no sooner than `earliest` seconds after `start`. */
static void expect_loss(int error, double start, double earliest) {
    char text[MPI_MAX_ERROR_STRING];
    int len;
    double waited = MPI_Wtime() - start;
    REQUIRE(error != MPI_SUCCESS);
    MPI_Error_string(error, text, &len);
    printf("after %.3f s: %s\n", waited, text);
    fflush(stdout);
    REQUIRE(waited >= earliest);
    MPI_Abort(MPI_COMM_WORLD, LOSS_SEEN);
}

static void use_up_descriptors(void) {
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128}) == 0);
    while (dup(2) >= 0) {}
}

static void ignore(int signal) { (void)signal; }

static int await_peer(void) { return MPI_Recv(NULL, 0, MPI_BYTE, 1, COUNT, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    const char *setting = getenv("HEADWAY_LINK_TIMEOUT");
    double timeout = setting ? atof(setting) : 0;
#define IS(name) (strcmp(argv[1], name) == 0)
    if (!strstr(argv[1], "at-first-use")) exchange();
    double start = MPI_Wtime();

    if (IS("death") || IS("death-at-first-use")) {
        if (rank == 1) raise(SIGKILL);
        expect_loss(await_peer(), start, 0);
    } else if (IS("cut-while-waiting") || IS("cut-while-sending") || IS("cut-at-first-use")) {
        while (rank == 1) pause();
        REQUIRE(system(CUT) == 0);
        int error = IS("cut-while-waiting") ? await_peer() : MPI_Ssend(NULL, 0, MPI_BYTE, 1, COUNT, MPI_COMM_WORLD);
        expect_loss(error, start, timeout);
    } else if (IS("outage") || IS("outage-at-first-use")) {
        if (rank == 0) REQUIRE(system(CUT " && { (sleep 2; " RESTORE ") & }") == 0);
        exchange();
        REQUIRE(rank != 0 || MPI_Wtime() - start > 2);
    } else if (IS("stop") || IS("stop-at-first-use")) {
        if (rank == 1) REQUIRE(system("stopped=$PPID; (sleep 5; kill -CONT $stopped) & kill -STOP $stopped") == 0);
        exchange();
        REQUIRE(rank != 1 || MPI_Wtime() - start > 5);
    } else if (IS("full-dialler-at-first-use") || IS("full-acceptor-at-first-use")) {
        /* Rank 0 dials once the file is there, and rank 1 has then had its turn to run out. */
        char *ready;
        REQUIRE(asprintf(&ready, "%s.%s", argv[0], argv[1]) > 0);
        if (rank == IS("full-acceptor-at-first-use")) use_up_descriptors();
        if (rank == 1) REQUIRE(mkdir(ready, 0700) == 0);
        while (rank == 1 || rmdir(ready) != 0) usleep(10000);
        expect_loss(MPI_Ssend(NULL, 0, MPI_BYTE, 1, COUNT, MPI_COMM_WORLD), start, 0);
    } else if (IS("signals-and-fork-at-first-use")) {
        REQUIRE(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL) == 0);
        REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
        exchange();
        /* The child holds copies of the sockets until after MPI_Finalize. */
        if (fork() == 0) prctl(PR_SET_PDEATHSIG, SIGKILL), _exit(pause());
        exchange();
    } else if (IS("no-route-at-first-use")) {
        while (rank == 1) pause();
        expect_loss(await_peer(), start, 0);
    } else if (IS("neighbours")) {
        /* The further arguments say with how many ranks each can share memory. */
        MPI_Comm shared;
        int count, sum;
        OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared));
        MPI_Comm_size(shared, &count);
        OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
        REQUIRE(count == atoi(argv[2 + rank]) && sum == size * (size - 1) / 2);
    } else {
        REQUIRE(IS("exchange"));
    }
    return MPI_Finalize();
}
