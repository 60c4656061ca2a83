/* ranks: 2 3
 * Large messages go round a ring, in memory that a transport might be tempted to remember: from malloc, from
 * MPI_Alloc_mem, mapped anew at the same address, read-only, and shared with a forked child.
 * An argument sets the longest message. */
#define _GNU_SOURCE
#include "check.h"
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEDIUM = (1 << 20) + 64 };
static unsigned round_number;

static unsigned word(int sender, size_t at) { return (round_number * 131 + sender) * 2654435761u + at; }

static void fill(unsigned *out, size_t bytes) {
    round_number++;
    for (size_t at = 0; at < bytes / 4; at++) out[at] = word(rank, at);
}

static void pass(const unsigned *out, unsigned *in, size_t bytes) {
    int left = (rank + size - 1) % size;
    MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % size, 0, in, bytes, MPI_BYTE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    size_t wrong = 0;
    for (size_t at = 0; at < bytes / 4; at++) wrong += in[at] != word(left, at);
    EQUAL(wrong, 0);
}

static void fill_and_pass(unsigned *out, unsigned *in, size_t bytes) {
    fill(out, bytes);
    pass(out, in, bytes);
}

/* Stores after a fork move the parent to new pages, unless the old ones are kept for it. */
static void pass_beside_a_child(unsigned *out, unsigned *in) {
    pid_t child = fork();
    while (child == 0) pause();
    CHECK(child > 0);
    memset(in, 0, MEDIUM);
    fill_and_pass(out, in, MEDIUM);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static unsigned *map(void *at) {
    void *mapped = mmap(at, MEDIUM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    CHECK(mapped != MAP_FAILED);
    return mapped;
}

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    /* Past the 8 MiB at which soft-RoCE ends a message. */
    size_t longest = argc > 1 ? strtoul(argv[1], NULL, 0) : (8 << 20) + 4;

    unsigned *out = malloc(longest), *in = malloc(longest);
    for (size_t bytes = 8; bytes < longest / 4; bytes = bytes * 4 + 4) fill_and_pass(out, in, bytes);
    fill_and_pass(out, in, longest);
    free(out), free(in);

    out = map(NULL), in = map(NULL);
    fill_and_pass(out, in, MEDIUM);
    fill_and_pass(map(out), map(in), MEDIUM);
    pass_beside_a_child(out, in);
    fill(out, MEDIUM);
    EQUAL(mprotect(out, MEDIUM, PROT_READ), 0);
    pass(out, in, MEDIUM);

    /* The second pair of blocks is likely to have the addresses of the first. */
    for (int again = 0; again < 2; again++) {
        MPI_Alloc_mem(MEDIUM, MPI_INFO_NULL, &out);
        MPI_Alloc_mem(MEDIUM, MPI_INFO_NULL, &in);
        fill_and_pass(out + 3, in + 5, 20000);
        if (again) pass_beside_a_child(out, in);
        MPI_Free_mem(out);
        MPI_Free_mem(in);
    }
    return MPI_Finalize();
}
