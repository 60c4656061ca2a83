/* Memory and size at scale.
 * usage: footprint everybody | descriptors | crowd | token | flood MIB | huge */
#include <sys/mman.h>
#include <sys/resource.h>

#include "process.h"

enum { BLOCK = 16 << 10 };
static char out[BLOCK], in[BLOCK];

/* Each rank talks to every other, long enough to be lent a ring. */
static void everybody(void) {
    for (int step = 1; step < size; step++)
        for (int n = 0; n < 20; n++) {
            int from = (rank + size - step) % size, to = (rank + step) % size;
            out[BLOCK - 1] = rank + n;
            MPI_Sendrecv(out, BLOCK, MPI_BYTE, to, 0, in, BLOCK, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            EQUAL(in[BLOCK - 1], (char)(from + n));
        }
    MPI_Barrier(MPI_COMM_WORLD);
    long pss = figure("/proc/self/smaps_rollup", "Pss:");
    if (rank == 0) printf("PSS %ld KiB\n", pss);
    CHECK(0 < pss && pss < 16 << 10);
}

/* Rank 0 has a connection to each rank, and the program can still open files. The others' limit stays as it was. */
static void descriptors(void) {
    struct rlimit before, after;
    getrlimit(RLIMIT_NOFILE, &before);
    CHECK(before.rlim_cur < (rlim_t)size);
    for (int peer = 1; peer < size; peer++)
        if (rank == 0 || rank == peer)
            MPI_Sendrecv(out, 1, MPI_BYTE, peer - rank, 0, in, 1, MPI_BYTE, peer - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int n = 0; rank == 0 && n < 8; n++) CHECK(fopen("/dev/null", "re"));
    getrlimit(RLIMIT_NOFILE, &after);
    EQUAL(after.rlim_cur > before.rlim_cur, rank == 0);
    for (int peer = 1; peer < size; peer++)
        if (rank == 0) MPI_Send(out, 1, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    if (rank > 0) MPI_Recv(in, 1, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void token(void) {
    int hops = 0;
    if (rank > 0) MPI_Recv(&hops, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    hops++;
    MPI_Send(&hops, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(&hops, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EQUAL(hops, rank == 0 ? size : rank + 1);
}

/* Helpers that share one core look so seldom that they wake it little more often than four would. */
static void crowd(void) {
    const char *sleeps = "voluntary_ctxt_switches:";
    double start = (MPI_Barrier(MPI_COMM_WORLD), MPI_Wtime());
    long before = over_threads(sleeps) - figure("/proc/thread-self/status", sleeps), looks;
    for (int step = 0; step < 100; step++) MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    looks = over_threads(sleeps) - figure("/proc/thread-self/status", sleeps) - before;
    MPI_Allreduce(MPI_IN_PLACE, &looks, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    double milliseconds = 1000 * (MPI_Wtime() - start);
    if (rank == 0) printf("%ld looks in %.0f ms\n", looks, milliseconds);
    CHECK(rank > 0 || looks < 4 * size + 6 * milliseconds);
}

/* The other ranks send rank 0 far more than it may hold, by blocking sends, while it takes nothing. */
static void flood(long limit, int len) {
    /* What a connection takes is not held for messages. */
    int flag;
    for (int n = 0; n < 100; n++) MPI_Bcast(out, len, MPI_BYTE, n % size, MPI_COMM_WORLD);
    long count = 3 * limit / (len + 128) / (size - 1), before = figure("/proc/self/status", "RssAnon:");
    MPI_Barrier(MPI_COMM_WORLD);
    for (long n = 0; rank > 0 && n < count; n++) {
        memcpy(out, &n, sizeof n);
        MPI_Send(out, len, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    /* Probes of each shape make the matcher index all that it holds. */
    for (double start = MPI_Wtime(); rank == 0 && MPI_Wtime() - start < 0.5;)
        for (int shape = 0; shape < 3; shape++)
            MPI_Iprobe(shape == 1 ? MPI_ANY_SOURCE : 0, shape == 2 ? MPI_ANY_TAG : 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    for (long n = 0; rank == 0 && n < count * (size - 1); n++) {
        MPI_Recv(in, len, MPI_BYTE, 1 + n / count, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        EQUAL(memcmp(in, &(long){n % count}, sizeof n), 0);
        if (n % 4096 == 0) CHECK((figure("/proc/self/status", "RssAnon:") - before) * 1024 < limit);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void huge(void) {
    const MPI_Count len = (4LL << 30) + 12345, stride = (1 << 20) + 1;
    char *bytes = mmap(NULL, len + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Status status;
    MPI_Count count;
    CHECK(bytes != MAP_FAILED);
    if (rank == 0) {
        for (MPI_Count at = len - 1; at >= 0; at -= stride) bytes[at] = at % 251 + 1;
        MPI_Send_c(bytes, len, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv_c(bytes, len + 1, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        EQUAL(count, len);
        for (MPI_Count at = len - 1; at >= 0; at -= stride) CHECK(bytes[at] == (char)(at % 251 + 1) && !bytes[at + 1]);
    }
}

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    if (strcmp(argv[1], "everybody") == 0) everybody();
    else if (strcmp(argv[1], "descriptors") == 0) descriptors();
    else if (strcmp(argv[1], "token") == 0) token();
    else if (strcmp(argv[1], "crowd") == 0) crowd();
    else if (strcmp(argv[1], "huge") == 0) huge();
    else flood(atol(argv[2]) << 20, argc > 3 ? atoi(argv[3]) : 8);
    return MPI_Finalize();
}
