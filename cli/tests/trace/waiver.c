/* Waives order in each way that examples/strip_overtaking.c watches, and prints what is then in force. */
#include "../../../abi/tests/c/check.h"

static void show(MPI_Comm comm) {
    const char *keys[] = {"mpi_assert_no_any_tag", "mpi_assert_allow_overtaking"};
    MPI_Info info;
    MPI_Comm_get_info(comm, &info);
    for (int k = 0; k < 2; k++) {
        char value[8] = "false";
        int length = sizeof value, found;
        MPI_Info_get_string(info, keys[k], &length, value, &found);
        printf("%s%c", value, k ? '\n' : ' ');
    }
    MPI_Info_free(&info);
}

int main(void) {
    MPI_Info info;
    MPI_Comm comms[2];
    MPI_Request request;
    start(MPI_THREAD_SINGLE);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comms[0]);
    MPI_Comm_idup_with_info(MPI_COMM_WORLD, info, &comms[1], &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_set_info(MPI_COMM_WORLD, info);
    show(comms[0]), show(comms[1]), show(MPI_COMM_WORLD);
    return MPI_Finalize();
}
