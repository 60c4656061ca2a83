/* What the tests of dynamic processes share. ci/suites/dynamic runs them. */
#include "../c/check.h"
#include <mpi-ext.h>
#include <unistd.h>

/* An info object with this time-out. */
static inline MPI_Info within(const char *seconds) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", seconds);
    return info;
}

/* Waits for the request, and tells whether it was cancelled. */
static inline int was_cancelled(MPI_Request *request) {
    MPI_Status status;
    int flag;
    OK(MPI_Wait(request, &status));
    MPI_Test_cancelled(&status, &flag);
    return flag;
}

/* Every rank trades a short and a long message with every remote rank. */
static inline void use(MPI_Comm inter) {
    enum { LONG = 100000 };
    static int out[LONG], in[LONG];
    int own, remote, sum;
    MPI_Comm_rank(inter, &own);
    MPI_Comm_remote_size(inter, &remote);
    OK(MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, inter));
    EQUAL(sum, remote * (remote - 1) / 2);
    for (int other = 0; other < remote; other++) {
        out[LONG - 1] = own;
        OK(MPI_Sendrecv(out, LONG, MPI_INT, other, 1, in, LONG, MPI_INT, other, 1, inter, MPI_STATUS_IGNORE));
        EQUAL(in[LONG - 1], other);
    }
}

static inline void use_and_disconnect(MPI_Comm *inter) {
    use(*inter);
    OK(MPI_Comm_disconnect(inter));
    CHECK(*inter == MPI_COMM_NULL);
}
