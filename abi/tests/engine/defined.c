/* For valgrind: branches on every byte that it receives into fresh memory, however the message travelled. */
#include <unistd.h>

#include "../c/check.h"

int main(void) {
    start(MPI_THREAD_SINGLE);
    for (int len = 8; len <= 2 << 20; len *= 8)
        /* Enough for each way of moving a large message to be tried. At the last the receiver is away. */
        for (int round = 0; round < 18; round++) {
            char *bytes = malloc(len), *sums = malloc(len), *ones = memset(malloc(len), 1, len);
            MPI_Request request;
            if (rank == 1) MPI_Irecv(bytes, len, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
            if (rank == 1 && round == 17) usleep(50000);
            if (rank == 0) MPI_Isend(ones, len, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            if (rank == 1) EQUAL(memcmp(bytes, ones, len), 0);
            if (round == 0) {
                MPI_Allreduce(ones, sums, len, MPI_SIGNED_CHAR, MPI_MAX, MPI_COMM_WORLD);
                EQUAL(memcmp(sums, ones, len), 0);
            }
            free(bytes), free(sums), free(ones);
        }
    return MPI_Finalize();
}
