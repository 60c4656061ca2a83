/* A PMPI tool that sees a program waive the order of its messages, and takes the waiver back.
 *
 * A tool that pairs sends with receives by their order needs this. Link it into the program, or preload it:
 *
 *     mpicc -shared -fPIC examples/strip_overtaking.c -o strip_overtaking.so
 *     mpiexec -n 2 -x LD_PRELOAD=./strip_overtaking.so ./program
 */
#include <mpi.h>
#include <stdio.h>

#define OVERTAKING "mpi_assert_allow_overtaking"

/* The program's info without the assertion. The program's own object stays as it was. */
static MPI_Info stripped(MPI_Info info, const char *call) {
    MPI_Info copy;
    char value[MPI_MAX_INFO_VAL];
    int length = sizeof value, found = 0, rank;
    if (info == MPI_INFO_NULL) return info;
    PMPI_Info_get_string(info, OVERTAKING, &length, value, &found);
    if (!found || PMPI_Info_dup(info, &copy) != MPI_SUCCESS) return info;
    PMPI_Info_delete(copy, OVERTAKING);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fprintf(stderr, "strip_overtaking: rank %d: removed " OVERTAKING "=%s from %s\n", rank, value, call);
    return copy;
}

static int finish(int code, MPI_Info given, MPI_Info used) {
    if (used != given) PMPI_Info_free(&used);
    return code;
}

int MPI_Comm_set_info(MPI_Comm comm, MPI_Info info) {
    MPI_Info used = stripped(info, __func__);
    return finish(PMPI_Comm_set_info(comm, used), info, used);
}

int MPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *made) {
    MPI_Info used = stripped(info, __func__);
    return finish(PMPI_Comm_dup_with_info(comm, used, made), info, used);
}

int MPI_Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request) {
    MPI_Info used = stripped(info, __func__);
    return finish(PMPI_Comm_idup_with_info(comm, used, made, request), info, used);
}

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made) {
    MPI_Info used = stripped(info, __func__);
    return finish(PMPI_Comm_split_type(comm, type, key, used, made), info, used);
}
