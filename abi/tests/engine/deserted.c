/* Rank 0 dies inside a collective write, which one rank enters only afterwards. So a step may fail for that rank alone.
 * No survivor may wait for it. If all is well the job is aborted with code 42.
 * usage: deserted LATE-RANK */
#include <signal.h>
#include <time.h>

#include "../c/check.h"

enum { PIECES = 20000, PIECE = 8 };

int main(int argc, char **argv) {
    static char data[PIECES * PIECE];
    MPI_Comm living;
    MPI_Datatype piece, turn;
    MPI_File file;
    start(MPI_THREAD_SINGLE);
    return_errors();
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank == 0, 0, &living));
    OK(MPI_File_open(MPI_COMM_WORLD, "deserted.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    MPI_Type_contiguous(PIECE, MPI_BYTE, &piece), MPI_Type_create_resized(piece, 0, PIECE * size, &turn), MPI_Type_commit(&turn);
    OK(MPI_File_set_view(file, PIECE * rank, MPI_BYTE, turn, "native", MPI_INFO_NULL));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 0) {
        struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
        timer_t timer;
        timer_create(CLOCK_MONOTONIC, &death, &timer);
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 100000000}, NULL);
    } else if (rank == atoi(argv[argc - 1])) {
        FAILS(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
    }
    for (int call = 0; call < 2; call++) {
        int code = MPI_File_write_all(file, data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE);
        EQUAL(class_of(code), MPI_ERR_PROC_ABORTED);
        CHECK(explains(code, "rank 0 on"));
    }
    OK(MPI_Barrier(living));
    return MPI_Abort(living, 42);
}
