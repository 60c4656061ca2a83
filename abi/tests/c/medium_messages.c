/* Messages from a cache line to past the eager limit, enough of them for the ranks to be lent rings and to go
 * through their parcels: received early and late, whole and truncated, into plain and strided buffers.
 * ranks: 2 4 */
#include "check.h"

enum { LONGEST = 65537, GUARD = 64, BURST = 3 };
static unsigned char out[LONGEST + BURST], in[BURST][2 * LONGEST + GUARD], expected[sizeof in[0]];
static MPI_Datatype every_other;

/* Rank 0 takes a burst from `from`, each message into `room` bytes that are `stride` apart. */
static void take(int from, int len, int room, int stride, int is_late) {
    MPI_Request requests[BURST];
    MPI_Status status;
    int span = room * stride + GUARD, fits = len < room ? len : room, count;
    if (is_late) {
        MPI_Send(NULL, 0, MPI_BYTE, from, 1, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, from, 1, MPI_COMM_WORLD, &status);
    }
    for (int n = 0; n < BURST; n++) {
        memset(in[n], 0xee, span);
        OK(MPI_Irecv(in[n], room, stride == 1 ? MPI_BYTE : every_other, from, 0, MPI_COMM_WORLD, &requests[n]));
    }
    if (!is_late) {
        MPI_Send(NULL, 0, MPI_BYTE, from, 1, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, from, 1, MPI_COMM_WORLD, &status);
    }
    for (int n = 0; n < BURST; n++) {
        FAILS(MPI_Wait(&requests[n], &status), len > room ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        MPI_Get_count(&status, MPI_BYTE, &count);
        EQUAL(count, fits);
        memset(expected, 0xee, span);
        for (int at = 0; at < fits; at++) expected[at * stride] = out[n + at];
        EQUAL(memcmp(in[n], expected, span), 0);
    }
}

static void give(int len) {
    MPI_Request requests[BURST];
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int n = 0; n < BURST; n++) OK(MPI_Isend(out + n, len, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[n]));
    MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    OK(MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE));
}

/* A send of up to 64 KiB ends before its receive is posted, whether it is waited for or tested. */
static void head_to_head(void) {
    for (int round = 0; rank < 2 && round < 6; round++) {
        MPI_Request request;
        OK(MPI_Isend(out, 65536, MPI_BYTE, 1 - rank, 2, MPI_COMM_WORLD, &request));
        for (int done = round % 2; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        OK(MPI_Recv(in[0], 65536, MPI_BYTE, 1 - rank, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        EQUAL(memcmp(in[0], out, 65536), 0);
    }
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    return_errors();
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &every_other);
    MPI_Type_commit(&every_other);
    for (size_t at = 0; at < sizeof out; at++) out[at] = at % 251;
    const int lengths[] = {65536, 40, 41, 2047, 2048, 16384, 16385, 40000, LONGEST, 65535};
    for (size_t which = 0; which < sizeof lengths / sizeof *lengths; which++) {
        const int len = lengths[which], rooms[] = {len, LONGEST, len - 1, len / 3, 0};
        for (int way = 0; way < 20; way++)
            for (int from = 1; from < size; from++)
                if (rank == 0) take(from, len, rooms[way / 4], 1 + way % 2, way / 2 % 2);
                else if (rank == from) give(len);
    }
    head_to_head();
    MPI_Type_free(&every_other);
    return MPI_Finalize();
}
