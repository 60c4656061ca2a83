/* Every rank starts to send to every other at once, before any link is made: numbered messages of all sizes, and then
 * puts. None may be lost or overtaken, whichever transport each link ends up with.
 * usage: links [DESCRIPTORS]   With a number, the links together may hold no more descriptors. */
#include "../../abi/tests/engine/process.h"

enum { MESSAGES = 6, LONGEST = 20000 };
static const int counts[MESSAGES] = {1, 300, LONGEST, 1, 4000, 2};

int main(int argc, char **argv) {
    static int out[MESSAGES][LONGEST], in[LONGEST];
    start(MPI_THREAD_SINGLE);
    int before = open_descriptors(), pending = 0, count;
    MPI_Request *sends = malloc(size * MESSAGES * sizeof *sends);
    MPI_Status status;
    for (int n = 0; n < MESSAGES; n++) {
        for (int at = 0; at < counts[n]; at++) out[n][at] = rank + 1000 * n + at;
        for (int to = 0; to < size; to++) OK(MPI_Isend(out[n], counts[n], MPI_INT, to, n, MPI_COMM_WORLD, &sends[pending++]));
    }
    for (int step = 0; step < size * MESSAGES; step++) {
        int from = (rank + step) % size, n = step / size;
        OK(MPI_Recv(in, LONGEST, MPI_INT, from, MPI_ANY_TAG, MPI_COMM_WORLD, &status));
        OK(MPI_Get_count(&status, MPI_INT, &count));
        CHECK(status.MPI_TAG == n && count == counts[n]);
        for (int at = 0; at < count; at++) EQUAL(in[at], from + 1000 * n + at);
    }
    OK(MPI_Waitall(pending, sends, MPI_STATUSES_IGNORE));
    /* Another rank's call or knock may be passing through. */
    for (int tries = 0; argc > 1 && open_descriptors() - before > atoi(argv[1]); tries++) {
        if (tries == 1000) EQUAL(open_descriptors() - before, atoi(argv[1]));
        OK(MPI_Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &count, &status));
        usleep(10000);
    }

    MPI_Win window;
    OK(MPI_Win_create(in, sizeof in, sizeof *in, MPI_INFO_NULL, MPI_COMM_WORLD, &window));
    for (int round = 0; round < 2; round++) {
        OK(MPI_Win_fence(0, window));
        for (int to = 0; to < size; to++) OK(MPI_Put(&out[round][0], 1, MPI_INT, to, rank, 1, MPI_INT, window));
        OK(MPI_Win_fence(0, window));
        for (int from = 0; from < size; from++) EQUAL(in[from], from + 1000 * round);
    }
    OK(MPI_Win_free(&window));
    return MPI_Finalize();
}
