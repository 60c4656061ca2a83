/* Goes wrong in the way that its argument names. ci/suites/abi checks what the job says and returns. */
#include "../c/check.h"

int main(int argc, char **argv) {
    MPI_Session session;
    const char *way = argv[argc - 1];
    if (strcmp(way, "early") == 0) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    start(MPI_THREAD_SINGLE);
    if (rank == size - 1) {
        if (strcmp(way, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 666);
        if (strcmp(way, "fatal") == 0) MPI_Send(&rank, 1, MPI_INT, 4321, 0, MPI_COMM_WORLD);
        if (strcmp(way, "unbuilt") == 0) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    }
    if (strcmp(way, "unbuilt-returns") == 0) {
        FAILS(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_ERR_UNSUPPORTED_OPERATION);
        EQUAL(MPI_T_init_thread(MPI_THREAD_SINGLE, &argc), MPI_T_ERR_NOT_SUPPORTED);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        for (int i = 0; i < 3; i++) FAILS(MPI_Session_call_errhandler(MPI_SESSION_NULL, 0), MPI_ERR_UNSUPPORTED_OPERATION);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (strcmp(way, "late") == 0) MPI_Barrier(MPI_COMM_WORLD);
    return 0;
}
