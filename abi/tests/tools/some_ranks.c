/* Only the odd ranks start MPI, each later than the one before, and the others exit at once. The launcher's
 * variable that the argument names gives the rank. Rank 1 prints the sum of the ranks that started. */
#include "../c/check.h"

#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Session session;
    MPI_Group all, odd;
    MPI_Comm comm;
    MPI_Request send;
    static char out[1 << 20], in[1 << 20];
    rank = atoi(getenv(argv[argc - 1]));
    if (rank % 2 == 0) return 0;
    usleep(1000 * rank);
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session));
    OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &all));
    MPI_Group_size(all, &size);
    OK(MPI_Group_range_incl(all, 1, (int[][3]){{1, size - 1, 2}}, &odd));
    OK(MPI_Comm_create_from_group(odd, "odd", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm));
    int sum, me = rank / 2, count = size / 2;
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    if (rank == 1) printf("%d\n", sum);

    /* Nobody waits for this send but the end of the session. */
    memset(out, me + 1, sizeof out);
    OK(MPI_Isend(out, sizeof out, MPI_CHAR, (me + 1) % count, 0, comm, &send));
    OK(MPI_Request_free(&send));
    OK(MPI_Recv(in, sizeof in, MPI_CHAR, (me + count - 1) % count, 0, comm, MPI_STATUS_IGNORE));
    EQUAL(in[sizeof in - 1], (me + count - 1) % count + 1);
    MPI_Comm_free(&comm), MPI_Group_free(&odd), MPI_Group_free(&all);
    OK(MPI_Session_finalize(&session));
    memset(out, 0, sizeof out);
    return 0;
}
