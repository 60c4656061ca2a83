/* Work for callgrind to count. It runs as one rank that sends to itself, so no instruction is spent waiting.
 * usage: counted window|blocking|waits [asserted] | counted PENDING exact|wildcard|mixed|powers|asserted posted|unexpected */
#include <valgrind/callgrind.h>

#include "../c/check.h"

enum { WINDOW = 64, ROUNDS = 1000 };

static void windows(MPI_Comm comm) {
    long out = 0, in[WINDOW];
    MPI_Request requests[2 * WINDOW];
    for (int round = 0; round < ROUNDS; round++) {
        out++;
        for (int n = 0; n < WINDOW; n++) MPI_Irecv(&in[n], 1, MPI_LONG, 0, n, comm, &requests[WINDOW + n]);
        for (int n = 0; n < WINDOW; n++) MPI_Isend(&out, 1, MPI_LONG, 0, n, comm, &requests[n]);
        MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
        EQUAL(in[WINDOW - 1], out);
    }
}

/* The same messages by blocking calls, or with a wait for each request, and with statuses. */
static void one_by_one(MPI_Comm comm, int blocking) {
    long out = 0, in;
    MPI_Request send, receive;
    MPI_Status status;
    for (int n = 0; n < ROUNDS * WINDOW; n++) {
        out++;
        if (blocking) {
            MPI_Send(&out, 1, MPI_LONG, 0, 5, comm);
            MPI_Recv(&in, 1, MPI_LONG, 0, 5, comm, &status);
        } else {
            MPI_Irecv(&in, 1, MPI_LONG, 0, 5, comm, &receive);
            MPI_Isend(&out, 1, MPI_LONG, 0, 5, comm, &send);
            MPI_Wait(&send, MPI_STATUS_IGNORE);
            MPI_Wait(&receive, &status);
        }
        CHECK(in == out && status.MPI_TAG == 5);
    }
}

/* Matches `pending` messages in a scattered order, with all of one side waiting first. */
static void deep(MPI_Comm comm, int pending, const char *kind, int posted_first) {
    int *values = malloc(pending * sizeof *values), scale = strcmp(kind, "powers") == 0 ? 1 << 14 : 1, flag;
    MPI_Request *requests = malloc(pending * sizeof *requests);
    for (int turn = 0; turn < 2; turn++)
        for (int n = 0; n < pending; n++) {
            int any = strcmp(kind, "wildcard") == 0 || (strcmp(kind, "mixed") == 0 && n % 2), value = n * 7919L % pending;
            if (turn != posted_first) MPI_Irecv(&values[n], 1, MPI_INT, any ? MPI_ANY_SOURCE : 0, n * scale, comm, &requests[n]);
            else MPI_Send(&value, 1, MPI_INT, 0, value * scale, comm);
            if (turn == posted_first && n % 500 == 499) MPI_Iprobe(0, 1 << 30 | 1, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
        }
    MPI_Waitall(pending, requests, MPI_STATUSES_IGNORE);
    for (int n = 0; n < pending; n++) EQUAL(values[n], n);
    free(values), free(requests);
}

int main(int argc, char **argv) {
    MPI_Comm comm;
    MPI_Info info;
    start(MPI_THREAD_MULTIPLE);
    MPI_Info_create(&info);
    if (argc > 2 && strcmp(argv[2], "asserted") == 0) {
        MPI_Info_set(info, "mpi_assert_no_any_source", "true");
        MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
        MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
        MPI_Info_set(info, "mpi_assert_exact_length", "true");
    }
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    for (int warm = 0; warm < 2; warm++) {
        if (warm) CALLGRIND_START_INSTRUMENTATION;
        if (strcmp(argv[1], "window") == 0) windows(comm);
        else if (argc == 2) one_by_one(comm, strcmp(argv[1], "blocking") == 0);
        else deep(comm, atoi(argv[1]), argv[2], strcmp(argv[3], "posted") == 0);
    }
    CALLGRIND_STOP_INSTRUMENTATION;
    return MPI_Finalize();
}
