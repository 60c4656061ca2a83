/* A standard send of up to 64 KiB ends with no receive, while its receiver holds less than half of its limit.
 * usage: small_sends ring|spawned COUNT BYTES | bursts LIMIT-MIB */
#include "../c/check.h"

enum { LONGEST = 64 << 10, BOOKKEEPING = 700 };
static long message[LONGEST / sizeof(long)];

static void send_all(MPI_Comm comm, int to, long count, int bytes) {
    for (long n = 0; n < count; n++) {
        message[0] = message[bytes / sizeof(long) - 1] = n;
        MPI_Send(message, bytes, MPI_BYTE, to, 0, comm);
    }
}

static void receive_all(MPI_Comm comm, int from, long count, int bytes) {
    for (long n = 0; n < count; n++) {
        MPI_Recv(message, bytes, MPI_BYTE, from, 0, comm, MPI_STATUS_IGNORE);
        CHECK(message[0] == n && message[bytes / sizeof(long) - 1] == n);
    }
}

/* Each rank in turn nearly fills half of the limit of rank 0, and keeps whatever credit that has earned it. */
static void bursts(long limit) {
    static const int sizes[] = {LONGEST, 8, 1000, 40000};
    for (int turn = 0; turn < 2 * size; turn++) {
        int from = turn % size, bytes = sizes[turn % 4];
        long count = limit / 2 / (bytes + BOOKKEEPING);
        if (rank == from) send_all(MPI_COMM_WORLD, 0, count, bytes);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) receive_all(MPI_COMM_WORLD, from, count, bytes);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    if (argc == 3) return bursts(atol(argv[2]) << 20), MPI_Finalize();
    MPI_Comm comm = MPI_COMM_WORLD;
    int to = (rank + 1) % size, from = (rank + size - 1) % size;
    if (strcmp(argv[1], "spawned") == 0) {
        MPI_Comm_get_parent(&comm);
        if (comm == MPI_COMM_NULL)
            MPI_Comm_spawn(argv[0], argv + 1, size, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &comm, MPI_ERRCODES_IGNORE);
    }
    send_all(comm, to, atol(argv[2]), atoi(argv[3]));
    MPI_Barrier(comm);
    receive_all(comm, from, atol(argv[2]), atoi(argv[3]));
    if (comm != MPI_COMM_WORLD) MPI_Comm_disconnect(&comm);
    return MPI_Finalize();
}
