/* A rank replaces itself with another program while its peer may still copy from its buffer. Built with -no-pie,
 * that program has other bytes at the same address. Run it on two ranks with manual progress. */
#include <unistd.h>

#include "../c/check.h"

static char data[4 << 20];

static void await_file(const char *name) {
    while (access(name, F_OK) != 0) usleep(1000);
}

int main(int argc, char **argv) {
    if (argc > 1) return fclose(fopen(argv[1], "w")), pause();
    start(MPI_THREAD_SINGLE);
    MPI_Request request;
    MPI_Bcast(data, sizeof data, MPI_BYTE, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    return_errors();
    if (rank == 0) {
        memset(data, 7, sizeof data);
        MPI_Isend(data, sizeof data, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        execl(argv[0], argv[0], "deserted", NULL);
    }
    await_file("deserted");
    unlink("deserted");
    FAILS(MPI_Recv(data, sizeof data, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
    MPI_Abort(MPI_COMM_WORLD, 42);
}
