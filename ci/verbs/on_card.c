/* Puts, gets and atomics run on the card: the device delivers no send to any process meanwhile, and they finish
 * although their target is stopped. Rank 1 is the origin. usage: on_card COUNTERS-DIRECTORY */
#include "../../abi/tests/c/check.h"
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

enum { ROUNDS = 13, WORDS = 20000 };
static const char *counters;

static long counter(const char *name) {
    char path[4096];
    long value;
    long (*count)(const char *) = dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "test_card_count");
    /* The test card counts at the origin, where one packet stands for a request and its answer. */
    if (count) return strcmp(name, "rdma_recvs") ? 2 * count("packets") : count("sends") + count("receive_completions");
    /* The kernel keeps a reading for 10 ms. */
    usleep(20000);
    snprintf(path, sizeof path, "%s/%s", counters, name);
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%ld", &value) == 1 && !fclose(file));
    return value;
}

/* Word 0 counts the rounds by addition and word 1 by swaps. The data follows. */
static void operate(MPI_Win window, int64_t round) {
    static int64_t out[WORDS], in[WORDS];
    int count = (int[]){1, 100, WORDS}[round % 3];
    int64_t one = 1, next = round + 1, added, swapped;
    for (int at = 0; at < count; at++) out[at] = round * at + 1;
    OK(MPI_Put(out, count, MPI_INT64_T, 0, 2, count, MPI_INT64_T, window));
    OK(MPI_Win_flush(0, window));
    OK(MPI_Get(in, count, MPI_INT64_T, 0, 2, count, MPI_INT64_T, window));
    OK(MPI_Fetch_and_op(&one, &added, MPI_INT64_T, 0, 0, MPI_SUM, window));
    OK(MPI_Compare_and_swap(&next, &round, &swapped, MPI_INT64_T, 0, 1, window));
    OK(MPI_Win_flush(0, window));
    CHECK(memcmp(in, out, count * sizeof *in) == 0 && added == round && swapped == round);
}

static void try(MPI_Win window, int64_t *memory, pid_t target) {
    memory[0] = memory[1] = 0;
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 1) {
        OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window));
        /* The first round asks the target for the window's key. */
        operate(window, 0);
        long sends = counter("rdma_recvs"), packets = counter("rcvd_pkts");
        for (int round = 1; round < ROUNDS; round++) operate(window, round);
        EQUAL(counter("rdma_recvs") - sends, 0);
        CHECK(counter("rcvd_pkts") - packets >= 8 * (ROUNDS - 1));
        CHECK(kill(target, SIGSTOP) == 0);
        for (int round = ROUNDS; round < ROUNDS + 3; round++) operate(window, round);
        CHECK(kill(target, SIGCONT) == 0);
        OK(MPI_Win_unlock(0, window));
        OK(MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD));
        CHECK(counter("rdma_recvs") > sends);
    } else {
        OK(MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK(memory[0] == ROUNDS + 3 && memory[1] == ROUNDS + 3);
    }
    OK(MPI_Win_free(&window));
}

int main(int argc, char **argv) {
    static int64_t own[2 + WORDS];
    int64_t *allocated;
    MPI_Win window;
    int target = getpid();
    start(MPI_THREAD_SINGLE);
    CHECK(argc == 2 && size == 2);
    counters = argv[1];
    OK(MPI_Bcast(&target, 1, MPI_INT, 0, MPI_COMM_WORLD));
    OK(MPI_Win_create(own, sizeof own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &window));
    try(window, own, target);
    OK(MPI_Win_allocate(sizeof own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &allocated, &window));
    try(window, allocated, target);
    return MPI_Finalize();
}
