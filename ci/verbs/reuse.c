/* Messages, puts and gets go round a ring from and to the same buffers. They register nothing after the first rounds,
 * and bring no old bytes after another thread has changed the pages.
 * usage: reuse [each]      With `each`, every message is to register its buffers. */
#define _GNU_SOURCE
#include "../../abi/tests/c/check.h"
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LEN = 80 << 10, BOTH = 2 * LEN, PAGES = PROT_READ | PROT_WRITE, OWN = MAP_PRIVATE | MAP_ANONYMOUS };
static char *out, *in, *shown, round_number;
static int file;
static MPI_Win window;
static MPI_T_pvar_session session;
static MPI_T_pvar_handle counter;

static long registrations(void) {
    unsigned long long count;
    OK(MPI_T_pvar_read(session, counter, &count));
    return count;
}

static void expect(const char *bytes, int sender) {
    size_t wrong = 0;
    for (size_t at = 0; at < LEN; at++) wrong += bytes[at] != (char)(round_number + sender);
    EQUAL(wrong, 0);
}

/* Gives the number of registrations that it took. */
static long go_round(int uses_window) {
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    long before = registrations();
    memset(out, ++round_number + rank, LEN), memset(in, 0, LEN);
    OK(MPI_Sendrecv(out, LEN, MPI_BYTE, right, 0, in, LEN, MPI_BYTE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    expect(in, left);
    if (uses_window) {
        OK(MPI_Put(out, LEN, MPI_BYTE, right, 0, LEN, MPI_BYTE, window));
        OK(MPI_Win_flush(right, window));
        OK(MPI_Get(in, LEN, MPI_BYTE, right, 0, LEN, MPI_BYTE, window));
        OK(MPI_Win_flush(right, window));
        expect(in, rank);
    }
    return registrations() - before;
}

static void map(int flags, int from) { CHECK(mmap(out, BOTH, PAGES, flags | MAP_FIXED, from, 0) == out); }

enum { REPLACE, MOVE_AWAY, DISCARD, FREE_LAZILY, SHARE, TRUNCATE, PUNCH, CHANGES };
static void *change(void *how) {
    switch (*(int *)how) {
    case REPLACE: map(OWN, -1); break;
    case MOVE_AWAY: CHECK(mremap(out, BOTH, BOTH, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL) != MAP_FAILED); break;
    case DISCARD: CHECK(!madvise(out, BOTH, MADV_DONTNEED)); break;
    case FREE_LAZILY: CHECK(!madvise(out, BOTH, MADV_FREE) && !madvise(out, BOTH, MADV_PAGEOUT)); break;
    case SHARE: map(MAP_SHARED, file); break;
    case TRUNCATE: CHECK(!ftruncate(file, 0) && !ftruncate(file, BOTH)); break;
    case PUNCH: CHECK(!madvise(out, BOTH, MADV_REMOVE)); break;
    }
    return NULL;
}

int main(int argc, char **argv) {
    int provided, index, count;
    start(MPI_THREAD_FUNNELED);
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    OK(MPI_T_pvar_get_index("registrations", MPI_T_PVAR_CLASS_COUNTER, &index));
    OK(MPI_T_pvar_session_create(&session));
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &counter, &count));
    OK(MPI_T_pvar_start(session, counter));
    OK(MPI_Win_allocate(LEN, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &shown, &window));
    OK(MPI_Win_lock_all(0, window));
    file = memfd_create("reuse", 0);
    CHECK(!ftruncate(file, BOTH));
    out = mmap(NULL, BOTH, PAGES, OWN, -1, 0), in = out + LEN;

    go_round(1);
    /* A rank registers its window when its neighbour first asks for the key. */
    OK(MPI_Barrier(MPI_COMM_WORLD));
    for (int round = 0; round < 3; round++) EQUAL(go_round(1), argc > 1 ? 4 : 0);
    for (int how = 0; how < CHANGES; how++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, change, &how) && !pthread_join(thread, NULL));
        go_round(how % 2);
        /* Discarded pages are kept again only once every thread has been seen to be elsewhere. */
        for (int registers = argc == 1 && how < SHARE; registers;) {
            registers = go_round(0) > 0;
            OK(MPI_Allreduce(MPI_IN_PLACE, &registers, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD));
        }
    }
    /* With no cache nothing would tell. */
    if (argc == 1) {
        char *block;
        OK(MPI_Alloc_mem(BOTH + getpagesize(), MPI_INFO_NULL, &block));
        out = block + -(size_t)block % getpagesize(), in = out + LEN;
        go_round(1);
        change(&(int){DISCARD});
        go_round(1);
        OK(MPI_Free_mem(block));
    }
    OK(MPI_Win_unlock_all(window));
    OK(MPI_Win_free(&window));
    OK(MPI_T_finalize());
    return MPI_Finalize();
}
