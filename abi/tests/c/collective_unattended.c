/* Nonblocking collectives finish while every rank but the first makes no MPI call.
 * The first rank says that it has its results by removing a file.
 * ranks: 2 5; modes: all */
#include <unistd.h>

#include "check.h"

enum { MOST = 16 }; /* ranks */

enum { COUNT = 200000 };
static double mine[COUNT], sum[COUNT];

static void keep_right(void *left, void *right, int *count, MPI_Datatype *type) {
    (void)left, (void)right, (void)count, (void)type;
}

int main(void) {
    MPI_Request requests[4];
    MPI_Op last;
    int ranks[MOST], highest;
    start(MPI_THREAD_MULTIPLE);
    const char *progress = getenv("HEADWAY_PROGRESS");
    const int unattended = !progress || strcmp(progress, "manual") != 0;
    char path[] = "/tmp/headway-test-XXXXXX";
    if (rank == 0) OK(close(mkstemp(path)));
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_Op_create(keep_right, 0, &last);
    for (int i = 0; i < COUNT; i++) mine[i] = i;
    /* The others have left the library before there is anything for them to do. */
    if (rank == 0) usleep(30000);
    MPI_Iallreduce(mine, sum, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
    MPI_Iallgather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, MPI_COMM_WORLD, &requests[1]);
    MPI_Iallreduce(&rank, &highest, 1, MPI_INT, last, MPI_COMM_WORLD, &requests[2]);
    MPI_Ibarrier(MPI_COMM_WORLD, &requests[3]);
    while (unattended && rank > 0 && access(path, F_OK) == 0) {}
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) OK(unlink(path));
    for (int i = 0; i < COUNT; i++) CHECK(sum[i] == (double)i * size);
    CHECK(ranks[size - 1] == size - 1 && highest == size - 1);
    return MPI_Finalize();
}
