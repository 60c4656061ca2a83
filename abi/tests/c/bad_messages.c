/* Bad arguments to point-to-point calls give their class, and the next message still arrives.
 * ranks: 2   modes: all */
#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { LARGE = 1 << 20 };
static char out[LARGE], in[LARGE];

static void arguments(void) {
    MPI_Request request;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    MPI_Comm comm, stale;
    MPI_Datatype uncommitted;
    int flag;
    MPI_Comm_dup(WORLD, &comm);
    stale = comm;
    MPI_Comm_free(&comm);
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    const struct { void *buffer; int count; MPI_Datatype type; int rank, tag; MPI_Comm comm; int class; } cases[] = {
        {in, 1, MPI_INT, size, 0, WORLD, MPI_ERR_RANK},
        {in, 1, MPI_INT, -77, 0, WORLD, MPI_ERR_RANK},
        {in, 1, MPI_INT, 0, -77, WORLD, MPI_ERR_TAG},
        {in, 1, MPI_INT, MPI_PROC_NULL, -77, WORLD, MPI_ERR_TAG},
        {in, -1, MPI_INT, 0, 0, WORLD, MPI_ERR_COUNT},
        {in, 1, MPI_DATATYPE_NULL, 0, 0, WORLD, MPI_ERR_TYPE},
        {in, 1, (MPI_Datatype)0, 0, 0, WORLD, MPI_ERR_TYPE},
        {in, 1, (MPI_Datatype)in, 0, 0, WORLD, MPI_ERR_TYPE},
        {in, 1, uncommitted, 0, 0, WORLD, MPI_ERR_TYPE},
        {in, 1, MPI_INT, 0, 0, MPI_COMM_NULL, MPI_ERR_COMM},
        {in, 1, MPI_INT, 0, 0, (MPI_Comm)0, MPI_ERR_COMM},
        {in, 1, MPI_INT, 0, 0, (MPI_Comm)in, MPI_ERR_COMM},
        {in, 1, MPI_INT, 0, 0, (MPI_Comm)uncommitted, MPI_ERR_COMM},
        {in, 1, MPI_INT, 0, 0, stale, MPI_ERR_COMM},
        {NULL, 1, MPI_INT, 0, 0, WORLD, MPI_ERR_BUFFER},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
#define HALF cases[i].buffer, cases[i].count, cases[i].type, cases[i].rank, cases[i].tag
        MPI_Comm on = cases[i].comm;
        FAILS(MPI_Send(HALF, on), cases[i].class);
        FAILS(MPI_Issend_c(HALF, on, &request), cases[i].class);
        FAILS(MPI_Send_init(HALF, on, &request), cases[i].class);
        FAILS(MPI_Recv(HALF, on, &status), cases[i].class);
        FAILS(MPI_Irecv(HALF, on, &request), cases[i].class);
        FAILS(MPI_Recv_init(HALF, on, &request), cases[i].class);
        FAILS(MPI_Sendrecv(HALF, in, 1, MPI_INT, 0, 0, on, &status), cases[i].class);
        FAILS(MPI_Sendrecv(out, 1, MPI_INT, 0, 0, HALF, on, &status), cases[i].class);
    }
    FAILS(MPI_Send(out, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
    FAILS(MPI_Send(out, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
    FAILS(MPI_Send_c(out, INT64_MAX, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Isend(out, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
    FAILS(MPI_Probe(size, 0, WORLD, &status), MPI_ERR_RANK);
    FAILS(MPI_Iprobe(0, -77, WORLD, &flag, &status), MPI_ERR_TAG);
    FAILS(MPI_Mrecv(in, 1, MPI_INT, &message, &status), MPI_ERR_REQUEST);
    CHECK(explains(MPI_Send(out, 1, MPI_INT, 4321, 0, WORLD), "4321"));
    MPI_Type_free(&uncommitted);
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &status);
    EQUAL(flag, 0);
    MPI_Barrier(WORLD);
}

static void requests(void) {
    MPI_Request bad[5] = {0, 0, (MPI_Request)0, (MPI_Request)in, (MPI_Request)MPI_INT}, pair[2], request;
    int flag, index;
    MPI_Irecv(in, 1, MPI_INT, rank, 0, WORLD, &pair[0]);
    MPI_Isend(out, 1, MPI_INT, rank, 0, WORLD, &pair[1]);
    memcpy(bad, pair, sizeof pair);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    MPI_Irecv(in, 1, MPI_INT, rank, 0, WORLD, &request);
    for (int i = 0; i < 5; i++) {
        FAILS(MPI_Wait(&bad[i], MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        FAILS(MPI_Test(&bad[i], &flag, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        FAILS(MPI_Request_get_status(bad[i], &flag, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        FAILS(MPI_Cancel(&bad[i]), MPI_ERR_REQUEST);
        FAILS(MPI_Request_free(&bad[i]), MPI_ERR_REQUEST);
        FAILS(MPI_Start(&bad[i]), MPI_ERR_REQUEST);
        FAILS(MPI_Grequest_complete(bad[i]), MPI_ERR_REQUEST);
        pair[0] = request, pair[1] = bad[i];
        FAILS(MPI_Waitall(2, pair, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST);
        FAILS(MPI_Waitany(2, pair, &index, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        FAILS(MPI_Testall(2, pair, &flag, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST);
    }
    FAILS(MPI_Start(&request), MPI_ERR_REQUEST);
    FAILS(MPI_Grequest_complete(request), MPI_ERR_REQUEST);
    FAILS(MPI_Waitall(-1, pair, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
    FAILS(MPI_Waitall(1, NULL, MPI_STATUSES_IGNORE), MPI_ERR_ARG);
    MPI_Send(out, 1, MPI_INT, rank, 0, WORLD);
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    FAILS(MPI_Request_free(&request), MPI_ERR_REQUEST);
    MPI_Recv_init(in, 1, MPI_INT, rank, 0, WORLD, &request);
    MPI_Start(&request);
    FAILS(MPI_Start(&request), MPI_ERR_REQUEST);
    MPI_Send(out, 1, MPI_INT, rank, 0, WORLD);
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Request_free(&request);
}

/* Only `comm` returns errors, so each one must find its way to that handler. */
static void truncation(MPI_Comm comm, int len, int way) {
    int room = len / 2, value = len, count, place;
    if (rank == 0) {
        FAILS(MPI_Ssend(out, len, MPI_CHAR, 1, 1, comm), MPI_SUCCESS);
        MPI_Send(&value, 1, MPI_INT, 1, 1, comm);
        return;
    }
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Status statuses[2], *status = &statuses[way == 3];
    MPI_Message message;
    memset(in, 0, len);
    if (way >= 2) MPI_Irecv(in, room, MPI_CHAR, 0, 1, comm, &requests[1]);
    if (way == 0) FAILS(MPI_Recv(in, room, MPI_CHAR, 0, 1, comm, status), MPI_ERR_TRUNCATE);
    if (way == 1) MPI_Mprobe(0, 1, comm, &message, status);
    if (way == 1) FAILS(MPI_Mrecv(in, room, MPI_CHAR, &message, status), MPI_ERR_TRUNCATE);
    if (way == 2) FAILS(MPI_Wait(&requests[1], status), MPI_ERR_TRUNCATE);
    if (way == 3) FAILS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    if (way == 3) EQUAL(statuses[0].MPI_ERROR, MPI_SUCCESS);
    if (way == 4) FAILS(MPI_Waitsome(2, requests, &count, &place, statuses), MPI_ERR_IN_STATUS);
    if (way >= 3) FAILS(status->MPI_ERROR, MPI_ERR_TRUNCATE);
    if (way >= 2) CHECK(requests[1] == MPI_REQUEST_NULL);
    CHECK(status->MPI_SOURCE == 0 && status->MPI_TAG == 1);
    for (int i = room; i < len; i++) EQUAL(in[i], 0);
    value = 0;
    MPI_Recv(&value, 1, MPI_INT, 0, 1, comm, status);
    EQUAL(value, len);
}

int main(void) {
    MPI_Comm comm;
    start(MPI_THREAD_SINGLE);
    memset(out, 1, LARGE);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int len = 1; len <= LARGE; len *= 32)
        for (int way = 0; way < 5; way++) truncation(comm, len, way);
    MPI_Comm_free(&comm);
    return_errors();
    arguments();
    requests();
    return MPI_Finalize();
}
