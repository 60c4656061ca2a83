/* Long messages among all ranks at once, so that parcels go back and forth, go one way, and run out; and a batch that is
 * too large for the cache. The buffers begin anywhere in a line, and each message has bytes of its own.
 * ranks: 2 5 */
#include "check.h"

enum { MOST = 5, BURST = 6, LONGEST = 150000, ROUNDS = 24, HUGE = (5 << 20) + 77 };

static unsigned char byte(int seed, int at) { return (seed + at + at / 251) & 0xff; }
static int seed_of(int round, int from, int to, int n) { return ((round * MOST + from) * MOST + to) * BURST + n; }

/* In a third of the rounds messages only go up, and in another they are as long in both directions. */
static int length(int round, int from, int to, int n) {
    if (round % 3 == 0 && from > to) return 0;
    unsigned mixed = 2654435761u * (round % 3 == 1 ? seed_of(round, 0, 0, n) : seed_of(round, from, to, n));
    return 4000 + (mixed >> 8) % (n % 2 ? 60000 : LONGEST - 4000);
}

static void fill(unsigned char *start, int len, int seed) {
    for (int at = 0; at < len; at++) start[at] = byte(seed, at);
}

/* The byte after the message must be as it was. */
static void verify(const unsigned char *start, int len, int seed) {
    int right = 0;
    while (right < len && start[right] == byte(seed, right)) right++;
    EQUAL(right, len);
    EQUAL(start[len], 0xee);
}

static void exchange(int round) {
    static unsigned char out[MOST][BURST][LONGEST + 1], in[MOST][BURST][LONGEST + 3];
    MPI_Request requests[2 * MOST * BURST], *next = requests;
    for (int peer = 0; peer < size; peer++)
        for (int n = 0; n < BURST; n++) {
            const int coming = length(round, peer, rank, n), going = length(round, rank, peer, n);
            in[peer][n][coming] = 0xee;
            fill(out[peer][n], going, seed_of(round, rank, peer, n));
            OK(MPI_Irecv(in[peer][n], coming, MPI_BYTE, peer, n, MPI_COMM_WORLD, next++));
            OK(MPI_Isend(out[peer][n], going, MPI_BYTE, peer, n, MPI_COMM_WORLD, next++));
        }
    OK(MPI_Waitall(next - requests, requests, MPI_STATUSES_IGNORE));
    for (int peer = 0; peer < size; peer++)
        for (int n = 0; n < BURST; n++) verify(in[peer][n], length(round, peer, rank, n), seed_of(round, peer, rank, n));
}

static void batch(void) {
    static unsigned char buffers[3][HUGE + 1];
    MPI_Request requests[3];
    for (int n = 0; n < 3; n++) {
        buffers[n][HUGE] = 0xee;
        if (rank == 0) fill(buffers[n], HUGE, n);
        else OK(MPI_Irecv(buffers[n], HUGE, MPI_BYTE, 0, n, MPI_COMM_WORLD, &requests[n]));
    }
    for (int n = 0; rank == 0 && n < 3; n++) OK(MPI_Isend(buffers[n], HUGE, MPI_BYTE, 1, n, MPI_COMM_WORLD, &requests[n]));
    OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
    for (int n = 0; n < 3; n++) verify(buffers[n], HUGE, n);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    CHECK(size <= MOST);
    for (int round = 0; round < ROUNDS / (size - 1); round++) exchange(round);
    if (rank < 2) batch();
    return MPI_Finalize();
}
