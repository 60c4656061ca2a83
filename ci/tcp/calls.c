/* Counts the system calls of rank 0's program in a round: an exchange with every other rank.
 * usage: calls COUNT BYTES ROUNDS
 * It passes once several rounds in a row have made exactly COUNT calls, and else prints the fewest that one made.
 * The peers have sent before a round begins, since every further batch of arrivals takes a further call. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

#include "../../abi/tests/engine/forbid.h"

enum { IN_A_ROW = 5, MOST_PEERS = 64 };
static atomic_int listener = -1;
static atomic_long calls;
static _Thread_local long microseconds;

/* The library batches the sends of a round only if they come with no pause, which on a slow machine they never do.
 * So once `microseconds` is set, this thread's clock advances by one at each reading, and at no other time. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock != CLOCK_MONOTONIC || !microseconds) return syscall(SYS_clock_gettime, clock, time);
    microseconds++;
    *time = (struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000};
    return 0;
}

static void take_over_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    microseconds = now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void count_call(void) { calls++; }

static void *count_calls(void *unused) {
    while (listener < 0) usleep(100);
    for (;;) pass_call(listener, count_call);
    return unused;
}

/* All calls of this thread but the yields of a wait and the readings of a clock, which have nothing to do with messages. */
static void start_counting(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_yield, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    pthread_t counter;
    EQUAL(pthread_create(&counter, NULL, count_calls, NULL), 0);
    listener = install_filter(filter, sizeof filter / sizeof *filter, SECCOMP_FILTER_FLAG_NEW_LISTENER);
}

/* A word that all ranks share, beside MPI. */
static atomic_int *share_word(void) {
    char path[64];
    int file = memfd_create("word", 0);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), file);
    EQUAL(ftruncate(file, sizeof(int)), 0);
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    atomic_int *word = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    CHECK(word != MAP_FAILED);
    MPI_Barrier(MPI_COMM_WORLD);
    return word;
}

int main(int argc, char **argv) {
    start(MPI_THREAD_FUNNELED);
    CHECK(argc == 4 && size <= 1 + MOST_PEERS);
    int wanted = atoi(argv[1]), len = atoi(argv[2]), rounds = atoi(argv[3]), peers = rank ? 1 : size - 1, streak = 0;
    unsigned char *out = calloc(1, len), *in = calloc(peers, len);
    atomic_int *sends = share_word();
    long fewest = LONG_MAX;
    /* A polling ring needs no batch, and shares its rank with a helper thread, which has the real clock. */
    if (rank == 0 && wanted > 0) take_over_clock();
    if (rank == 0) start_counting();
    for (int round = 1, is_last = 0; !is_last; round++) {
        MPI_Request requests[2 * MOST_PEERS];
        for (int seen; rank == 0 && (seen = *sends) < round * peers;) syscall(SYS_futex, sends, FUTEX_WAIT, seen, NULL);
        long before = calls;
        out[0] = streak == IN_A_ROW || round == rounds, out[len - 1] = round;
        for (int n = 0; n < peers; n++) MPI_Irecv(in + n * len, len, MPI_BYTE, rank ? 0 : 1 + n, 0, MPI_COMM_WORLD, &requests[n]);
        for (int n = 0; n < peers; n++) MPI_Isend(out, len, MPI_BYTE, rank ? 0 : 1 + n, 0, MPI_COMM_WORLD, &requests[peers + n]);
        if (rank > 0 && ++*sends == round * (size - 1)) syscall(SYS_futex, sends, FUTEX_WAKE, 1);
        MPI_Waitall(2 * peers, requests, MPI_STATUSES_IGNORE);
        long made = calls - before;
        for (int n = 0; n < peers; n++) EQUAL(in[n * len + len - 1], round % 256);
        is_last = rank ? in[0] : out[0];
        if (!is_last) streak = made == wanted ? streak + 1 : 0;
        if (made < fewest) fewest = made;
    }
    if (rank == 0) printf("the fewest system calls in a round were %ld\n", fewest);
    MPI_Finalize();
    return rank == 0 && streak < IN_A_ROW;
}
