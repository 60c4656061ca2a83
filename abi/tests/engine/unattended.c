/* Operations finish while either side, or both, make no MPI call. The ranks signal through a mapped file.
 * usage: unattended FILE [copies|fences], to forbid process_vm_* or membarrier */
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "forbid.h"

enum { LARGE = 3 << 20, MANY = 50000 };
static atomic_int *finished;
static unsigned char bytes[LARGE];
static MPI_Request requests[MANY];

/* Sends `count` messages of `len` bytes from rank 0 to rank 1, and checks them. A rank that is busy starts
 * its operations and then only computes, until it sees by other means that they have finished. */
static void transfer(int count, int len, int synchronous, int sender_busy, int receiver_busy) {
    static int round;
    volatile unsigned char *seen = bytes;
    round++;
    memset(bytes, rank == 0 ? round : 0, (size_t)count * len);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int n = 0; n < count; n++) {
        unsigned char *part = bytes + n * len;
        if (rank == 1) MPI_Irecv(part, len, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &requests[n]);
        else (synchronous ? MPI_Issend : MPI_Isend)(part, len, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[n]);
    }
    if (!(rank == 0 ? sender_busy : receiver_busy)) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int at = 0; rank == 1 && at < count * len; at++)
        while (seen[at] != round) {}
    finished[rank] = round;
    while (finished[!rank] < round) {}
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

/* A send that no receive has matched is withdrawn while its receiver computes. */
static void withdraw(int len) {
    int cancelled = 0, round = finished[rank] + 1;
    MPI_Status status;
    if (rank == 0) {
        MPI_Issend(bytes, len, MPI_BYTE, 1, round, MPI_COMM_WORLD, requests);
        MPI_Cancel(requests);
        MPI_Wait(requests, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
    finished[rank] = round;
    while (finished[!rank] < round) {}
    MPI_Iprobe(MPI_ANY_SOURCE, round, MPI_COMM_WORLD, &cancelled, &status);
    EQUAL(cancelled, 0);
}

int main(int argc, char **argv) {
    if (argc > 2 && strcmp(argv[2], "copies") == 0) forbid(SYS_process_vm_readv), forbid(SYS_process_vm_writev);
    if (argc > 2 && strcmp(argv[2], "fences") == 0) forbid(SYS_membarrier);
    start(MPI_THREAD_SINGLE);
    int file = open(argv[1], O_RDWR | O_CREAT, 0600);
    EQUAL(ftruncate(file, 4096), 0);
    finished = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    finished[rank] = 0;
    for (int busy = 1; busy < 4; busy++) {
        transfer(1, LARGE, 0, busy & 1, busy & 2);
        transfer(3, 8, 1, busy & 1, busy & 2);
        transfer(MANY, 8, 0, busy & 1, busy & 2);
        transfer(5, 8, 0, busy & 1, busy & 2);
        transfer(100, 20000, 0, busy & 1, busy & 2);
    }
    withdraw(8), withdraw(LARGE);
    return MPI_Finalize();
}
