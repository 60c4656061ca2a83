/* Figures that the yardstick has no row for, in plain MPI, so that any library's mpicc builds it. All are in µs.
 *
 *   mpiexec -n 2 extras tail BYTES      half a round trip: the median and the 99th percentile
 *   mpiexec -n N extras tail BYTES      the same, while the other ranks, who have all been spoken to, sleep
 *   mpiexec -n 2 extras strided BYTES   the same for a MiB in blocks of BYTES, with gaps as long
 *   mpiexec -n 2 extras connect         a connect and its accept
 *   mpiexec -n 1 extras spawn           spawning two ranks, until both have answered
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MIB = 1 << 20, MOST_SAMPLES = 200000 };
static int rank, size;
static double samples[MOST_SAMPLES];

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Leaves out the first tenth, which warms up. */
static void report(int count) {
    double *kept = samples + count / 10;
    count -= count / 10;
    qsort(kept, count, sizeof *kept, ascending);
    if (rank == 0) printf("median %.3f p99 %.3f\n", kept[count / 2] * 1e6, kept[count * 99 / 100] * 1e6);
}

/* Between ranks 0 and 1. The first byte counts the hops. */
static void ping_pong(int count, MPI_Datatype type, int rounds) {
    static unsigned char bytes[2 * MIB];
    memset(bytes + 1, 1, sizeof bytes - 1);
    for (int round = 0; round < rounds; round++) {
        double start = MPI_Wtime();
        for (int sender = 0; sender < 2; sender++) {
            if (rank == sender) bytes[0]++, MPI_Send(bytes, count, type, 1 - rank, 0, MPI_COMM_WORLD);
            else MPI_Recv(bytes, count, type, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        samples[round] = (MPI_Wtime() - start) / 2;
    }
    if (bytes[0] != (unsigned char)(2 * rounds)) MPI_Abort(MPI_COMM_WORLD, 1);
    report(rounds);
}

static void tail(int bytes) {
    if (rank >= 2) {
        for (int peer = 0; peer < 2; peer++) MPI_Ssend(NULL, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    for (int idle = 2; idle < size; idle++) MPI_Recv(NULL, 0, MPI_BYTE, idle, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sleep(1);
    ping_pong(bytes, MPI_BYTE, MOST_SAMPLES / (1 + bytes / 4096));
    for (int idle = 2; rank == 0 && idle < size; idle++) MPI_Send(NULL, 0, MPI_BYTE, idle, 2, MPI_COMM_WORLD);
}

static void strided(int block) {
    MPI_Datatype type;
    MPI_Type_vector(MIB / block, block, 2 * block, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    ping_pong(1, type, 500);
    MPI_Type_free(&type);
}

static void connections(void) {
    char port[MPI_MAX_PORT_NAME];
    if (rank == 1) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 1, MPI_COMM_WORLD);
    for (int round = 0; round < 50; round++) {
        MPI_Comm inter;
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        (rank ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
        samples[round] = MPI_Wtime() - start;
        MPI_Comm_disconnect(&inter);
    }
    report(50);
}

static void spawns(const char *program) {
    for (int round = 0; round < 10; round++) {
        MPI_Comm children;
        double start = MPI_Wtime();
        MPI_Comm_spawn(program, MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
        MPI_Barrier(children);
        samples[round] = MPI_Wtime() - start;
        MPI_Comm_disconnect(&children);
    }
    report(10);
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_parent(&parent);
    const char *what = argc > 1 ? argv[1] : "";
    int bytes = argc > 2 ? atoi(argv[2]) : 0, has_bytes = 0 < bytes && bytes <= MIB;
    if (parent != MPI_COMM_NULL) MPI_Barrier(parent), MPI_Comm_disconnect(&parent);
    else if (!strcmp(what, "tail") && size >= 2 && has_bytes) tail(bytes);
    else if (!strcmp(what, "strided") && size == 2 && has_bytes) strided(bytes);
    else if (!strcmp(what, "connect") && size == 2) connections();
    else if (!strcmp(what, "spawn") && size == 1) spawns(argv[0]);
    else fprintf(stderr, "usage: see the first comment of extras.c\n"), MPI_Abort(MPI_COMM_WORLD, 2);
    return MPI_Finalize();
}
