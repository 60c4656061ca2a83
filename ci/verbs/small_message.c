/* What a message of 8 bytes costs on the test card. Two ranks meet at semaphores in FILE, so that neither
 * waits in the library. Under callgrind it only makes the calls.
 * usage: small_message FILE */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <valgrind/callgrind.h>

#include "../../abi/tests/engine/forbid.h"

enum { TURNS = 100, EACH = 32, MESSAGES = TURNS * EACH };
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
static atomic_long is_counting, allocations, system_calls, listener = -1;
static sem_t *turns;

static void *counted(void *block) {
    allocations += is_counting;
    return block;
}

void *malloc(size_t len) { return counted(__libc_malloc(len)); }
void *calloc(size_t count, size_t len) { return counted(__libc_calloc(count, len)); }
void *realloc(void *old, size_t len) { return counted(__libc_realloc(old, len)); }

static void count_call(void) { system_calls += is_counting; }

static void *count_calls(void *unused) {
    while (listener < 0) sched_yield();
    for (;;) pass_call(listener, count_call);
    return unused;
}

/* From now on another thread sees each system call of this one. */
static void watch_calls(void) {
    pthread_t thread;
    struct sock_filter all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    EQUAL(pthread_create(&thread, NULL, count_calls, NULL), 0);
    listener = install_filter(&all, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    is_counting = 1;
    void *volatile block = malloc(getppid() % 8 + 1);
    is_counting = 0;
    free(block);
    CHECK(atomic_exchange(&system_calls, 0) == 1 && atomic_exchange(&allocations, 0) == 1);
}

static void toggle_counting(void) {
    is_counting = !is_counting;
    CALLGRIND_TOGGLE_COLLECT;
}

static void meet(void) {
    toggle_counting();
    CHECK(!sem_post(&turns[!rank]) && !sem_wait(&turns[rank]));
    toggle_counting();
}

enum mode { WARMING, COUNTING };

/* Each blocking send is a burst of its own. Credit grows only while both ranks are in the library. */
static void take_turns(enum mode mode) {
    long in[EACH];
    MPI_Request requests[EACH];
    for (long turn = 0; turn < TURNS; turn++) {
        if (mode == COUNTING) toggle_counting();
        for (int n = 0; n < EACH; n++) MPI_Irecv(&in[n], 1, MPI_LONG, !rank, n, MPI_COMM_WORLD, &requests[n]);
        if (mode == COUNTING) meet();
        for (int n = 0; n < EACH; n++) MPI_Send(&turn, 1, MPI_LONG, !rank, n, MPI_COMM_WORLD);
        if (mode == COUNTING) meet();
        MPI_Waitall(EACH, requests, MPI_STATUSES_IGNORE);
        if (mode == COUNTING) toggle_counting();
        EQUAL(in[EACH - 1], turn);
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    start(MPI_THREAD_SINGLE);
    int file = open(argv[1], O_RDWR | O_CREAT, 0600);
    EQUAL(ftruncate(file, 2 * sizeof *turns), 0);
    turns = mmap(NULL, 2 * sizeof *turns, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    EQUAL(sem_init(&turns[rank], 1, 0), 0);
    take_turns(WARMING);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (RUNNING_ON_VALGRIND) {
        CALLGRIND_START_INSTRUMENTATION;
        take_turns(COUNTING);
        CALLGRIND_STOP_INSTRUMENTATION;
        return MPI_Finalize();
    }

    long (*count)(const char *) = dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "test_card_count");
    const char *names[] = {"posts", "inline_sends", "receive_completions", "send_completions", "receive_posts"};
    long made[5];
    watch_calls();
    /* For a moment after a connection is made, the library looks for more at each poll. */
    usleep(30000);
    for (int at = 0; at < 5; at++) made[at] = -count(names[at]);
    double began = MPI_Wtime();
    take_turns(COUNTING);
    /* The library looks for new connections and dead peers by the clock, whatever the traffic. */
    long ticks = 2 + (MPI_Wtime() - began) / 0.004, checks = 1 + ticks / 100;
    printf("%d messages each way:", MESSAGES);
    for (int at = 0; at < 5; at++) printf(" %ld %s,", made[at] += count(names[at]), names[at]);
    /* The end of the link must not reach a rank that is still counting. */
    CHECK(!sem_post(&turns[!rank]) && !sem_wait(&turns[rank]));
    printf(" %ld system calls in %ld ticks, %ld allocations\n", system_calls, ticks, allocations);
    /* Credit comes back in a frame of its own now and then. */
    for (int at = 0; at < 3; at++) CHECK(made[at] >= MESSAGES && made[at] <= MESSAGES * 1.02 + checks);
    CHECK(made[3] <= MESSAGES / 30 + checks && made[4] <= MESSAGES / 15);
    CHECK(system_calls <= ticks && system_calls < MESSAGES / 8 && allocations <= 8 * checks);
    return MPI_Finalize();
}
