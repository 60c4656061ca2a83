/* More messages than a small disk has room to trace. */
#include "../../../abi/tests/c/check.h"

int main(void) {
    start(MPI_THREAD_SINGLE);
    for (int sent = 0, got; sent < 20000; sent++) {
        if (rank == 0) {
            MPI_Send(&sent, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(&got, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            EQUAL(got, sent);
        }
    }
    return MPI_Finalize();
}
