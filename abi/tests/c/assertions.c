/* Any subset of the assertions is correct, ranks may differ, and changing them in flight loses nothing.
 * ranks: 2 3   modes: all */
#include "check.h"

enum { COUNT = 60, LARGE = 30000 };
static const char *const keys[] = {"mpi_assert_no_any_source", "mpi_assert_no_any_tag", "mpi_assert_exact_length",
                                   "mpi_assert_allow_overtaking"};

static MPI_Info info_of(int subset) {
    MPI_Info info;
    MPI_Info_create(&info);
    for (int k = 0; k < 4; k++) MPI_Info_set(info, keys[k], subset >> k & 1 ? " True " : "false");
    return info;
}

static int in_force(MPI_Comm comm) {
    int subset = 0, flag;
    MPI_Info info;
    MPI_Comm_get_info(comm, &info);
    for (int k = 0; k < 4; k++) {
        char value[8];
        MPI_Info_get_string(info, keys[k], &(int){sizeof value}, value, &flag);
        subset |= (flag && strcmp(value, "true") == 0) << k;
    }
    MPI_Info_free(&info);
    return subset;
}

/* Half of the receives and all of the sends are under way when the assertions change to `later`. */
static void ring(MPI_Comm comm, int later) {
    static int out[COUNT][LARGE], in[COUNT][LARGE];
    MPI_Request requests[2 * COUNT];
    MPI_Info info = info_of(later);
    int seen[COUNT] = {0};
    for (int n = 0; n < COUNT; n++) {
        out[n][0] = n;
        MPI_Isend(out[n], n % 3 ? 1 : LARGE, MPI_INT, (rank + 1) % size, n % 6, comm, &requests[COUNT + n]);
    }
    for (int n = 0; n < COUNT; n++) {
        if (n == COUNT / 2) MPI_Barrier(comm), MPI_Comm_set_info(comm, info);
        MPI_Irecv(in[n], n % 3 ? 1 : LARGE, MPI_INT, (rank + size - 1) % size, n % 6, comm, &requests[n]);
    }
    MPI_Waitall(2 * COUNT, requests, MPI_STATUSES_IGNORE);
    for (int n = 0; n < COUNT; n++) CHECK(in[n][0] % 6 == n % 6 && !seen[in[n][0]]++);
    MPI_Info_free(&info);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    return_errors();
    for (int round = 0; round < 16; round++) {
        int subset = (round + 4 * rank) % 16, later = (15 - round + rank) % 16, flag, code;
        MPI_Info info = info_of(subset);
        MPI_Comm comm, plain;
        MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
        MPI_Comm_dup(comm, &plain);
        EQUAL(in_force(comm), subset);
        EQUAL(in_force(plain), 0);
        code = MPI_Iprobe(MPI_ANY_SOURCE, 9, comm, &flag, MPI_STATUS_IGNORE);
        CHECK(subset & 1 ? explains(code, keys[0]) : code == MPI_SUCCESS);
        code = MPI_Iprobe(0, MPI_ANY_TAG, comm, &flag, MPI_STATUS_IGNORE);
        CHECK(subset & 2 ? explains(code, keys[1]) : code == MPI_SUCCESS);
        ring(comm, later);
        EQUAL(in_force(comm), later);
        MPI_Comm_free(&comm), MPI_Comm_free(&plain), MPI_Info_free(&info);
    }
    return MPI_Finalize();
}
