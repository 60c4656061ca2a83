/* usage: loss COMMAND
 * Rank 0 runs the shell COMMAND, with rank 1's process id in $PEER, while it has operations with rank 1 under
 * way. They must all fail. It prints the reason and aborts with 42. */
#include "../../abi/tests/c/check.h"
#include <unistd.h>

enum { LARGE = 2 << 20 };

int main(int argc, char **argv) {
    CHECK(argc == 2);
    start(MPI_THREAD_SINGLE);
    return_errors();
    int pid = getpid();
    OK(MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD));
    while (rank == 1) pause();

    MPI_Request requests[3];
    char text[MPI_MAX_ERROR_STRING];
    OK(MPI_Irecv(malloc(LARGE), LARGE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[0]));
    OK(MPI_Isend(calloc(1, LARGE), LARGE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[1]));
    snprintf(text, sizeof text, "%d", pid);
    setenv("PEER", text, 1);
    EQUAL(system(argv[1]), 0);
    int error = MPI_Issend(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[2]), len;
    for (int which = error ? 1 : 2; which >= 0; which--) {
        error = MPI_Wait(&requests[which], MPI_STATUS_IGNORE);
        CHECK(error != MPI_SUCCESS && explains(error, "rank 1"));
    }
    MPI_Error_string(error, text, &len);
    puts(text);
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 42);
}
