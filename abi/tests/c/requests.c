/* Every wait and test, on ordinary, persistent, inactive and null requests.
 * ranks: 1 2   modes: all */
#include "check.h"

enum { N = 6, LARGE = 1 << 20 };
static int next, previous;
static char large[2][LARGE];

/* Completes some of the requests in one of eight ways, and returns how many are listed in `places`. */
static int complete_some(int way, MPI_Request *requests, int *places, MPI_Status *statuses) {
    int count = 0, flag = 1;
    switch (way) {
    case 0: MPI_Waitany(N, requests, places, statuses); return places[0] == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
    case 1:
        MPI_Testany(N, requests, places, &flag, statuses);
        return flag && places[0] == MPI_UNDEFINED ? MPI_UNDEFINED : flag;
    case 2: MPI_Waitsome(N, requests, &count, places, statuses); return count;
    case 3: MPI_Testsome(N, requests, &count, places, statuses); return count;
    case 4: MPI_Waitall(N, requests, statuses); break;
    case 5: MPI_Testall(N, requests, &flag, statuses); break;
    case 6: for (int i = 0; i < N; i++) MPI_Wait(&requests[i], &statuses[i]); break;
    default:
        for (int i = 0; i < N; i++)
            do MPI_Test(&requests[i], &flag, &statuses[i]); while (!flag);
    }
    for (int i = 0; i < N; i++) places[i] = i;
    return flag ? N : 0;
}

/* Requests 0 and 1 receive, 2 is null, 3 is never started, and 4 and 5 send. The odd ones are persistent. */
static void every_way(void) {
    int in[2], out[2], places[N];
    MPI_Request requests[N];
    MPI_Status statuses[N];
    MPI_Recv_init(&in[1], 1, MPI_INT, previous, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Send_init(out, 1, MPI_INT, next, 9, MPI_COMM_WORLD, &requests[3]);
    MPI_Ssend_init(&out[1], 1, MPI_INT, next, 1, MPI_COMM_WORLD, &requests[5]);
    for (int way = 0; way < 8; way++) {
        out[0] = way, out[1] = -way, in[0] = in[1] = 99;
        MPI_Irecv(&in[0], 1, MPI_INT, previous, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Start(&requests[1]);
        requests[2] = MPI_REQUEST_NULL;
        MPI_Isend(&out[0], 1, MPI_INT, next, 0, MPI_COMM_WORLD, &requests[4]);
        MPI_Startall(1, &requests[5]);
        int seen = 0, wanted = way < 4 ? 0x33 : 0x3f;
        while (seen != wanted) {
            int count = complete_some(way, requests, places, statuses);
            CHECK(count >= 0);
            for (int i = 0; i < count; i++) {
                int place = places[i];
                CHECK(!(seen & 1 << place));
                seen |= 1 << place;
                if (place < 4) EQUAL(statuses[i].MPI_SOURCE, place < 2 ? previous : MPI_ANY_SOURCE);
                if (place < 4) EQUAL(statuses[i].MPI_TAG, place < 2 ? place : MPI_ANY_TAG);
            }
        }
        EQUAL(in[0], way);
        EQUAL(in[1], -way);
        for (int i = 0; i < N; i++) EQUAL(requests[i] == MPI_REQUEST_NULL, i % 2 == 0);
        EQUAL(complete_some(way, requests, places, statuses), way < 4 ? MPI_UNDEFINED : N);
    }
    for (int i = 1; i < N; i += 2) MPI_Request_free(&requests[i]);
}

static void complete_is_not_released(void) {
    int in[2], flag, index, count, places[2];
    MPI_Request requests[2];
    MPI_Status status, statuses[2];
    for (int i = 0; i < 2; i++) MPI_Irecv(&in[i], 1, MPI_INT, previous, i, MPI_COMM_WORLD, &requests[i]);
    MPI_Request_get_status_any(2, requests, &index, &flag, &status);
    CHECK(!flag && index == MPI_UNDEFINED);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Send(&rank, 1, MPI_INT, next, 1, MPI_COMM_WORLD);
    do MPI_Request_get_status(requests[1], &flag, &status); while (!flag);
    CHECK(status.MPI_TAG == 1 && in[1] == previous);
    MPI_Request_get_status_any(2, requests, &index, &flag, &status);
    CHECK(flag && index == 1);
    MPI_Request_get_status_some(2, requests, &count, places, statuses);
    CHECK(count == 1 && places[0] == 1 && statuses[0].MPI_TAG == 1);
    MPI_Request_get_status_all(2, requests, &flag, statuses);
    CHECK(!flag);
    MPI_Testall(2, requests, &flag, statuses);
    CHECK(!flag && requests[1] != MPI_REQUEST_NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Send(&rank, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
    do MPI_Request_get_status_all(2, requests, &flag, statuses); while (!flag);
    MPI_Waitall(2, requests, statuses);
    CHECK(statuses[0].MPI_TAG == 0 && statuses[1].MPI_TAG == 1);
}

static void freed_while_active(void) {
    MPI_Request request;
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_vector(LARGE / 2, 1, 2, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    memset(large[0], rank + 1, LARGE);
    MPI_Send_init(large[0], 1, type, next, 0, comm, &request);
    MPI_Type_free(&type);
    MPI_Start(&request);
    MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL);
    MPI_Recv_init(large[1], LARGE / 2, MPI_CHAR, previous, 0, comm, &request);
    MPI_Comm_free(&comm);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    EQUAL(large[1][LARGE / 2 - 1], previous + 1);
    MPI_Barrier(MPI_COMM_WORLD);
}

static int cancel(MPI_Request *request) {
    MPI_Status status;
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

static void cancelling(void) {
    MPI_Request request;
    int value = 7, flag;
    MPI_Issend(&value, 1, MPI_INT, next, 5, MPI_COMM_WORLD, &request);
    EQUAL(cancel(&request), 1);
    MPI_Isend(large[0], LARGE, MPI_CHAR, next, 5, MPI_COMM_WORLD, &request);
    EQUAL(cancel(&request), 1);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv_init(&value, 1, MPI_INT, previous, 5, MPI_COMM_WORLD, &request);
    MPI_Start(&request);
    EQUAL(cancel(&request), 1);
    EQUAL(value, 7);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Start(&request);
    MPI_Send(&rank, 1, MPI_INT, next, 5, MPI_COMM_WORLD);
    do MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE); while (!flag);
    EQUAL(cancel(&request), 0);
    EQUAL(value, previous);
    MPI_Request_free(&request);
}

static void as_integers(void) {
    MPI_Request requests[2];
    int value;
    MPI_Irecv(&value, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&rank, 1, MPI_INT, next, 0, MPI_COMM_WORLD, &requests[1]);
    for (int i = 0; i < 2; i++) CHECK(MPI_Request_fromint(MPI_Request_toint(requests[i])) == requests[i]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(MPI_Request_fromint(MPI_Request_toint(MPI_REQUEST_NULL)) == MPI_REQUEST_NULL);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    every_way();
    complete_is_not_released();
    freed_while_active();
    cancelling();
    as_integers();
    return MPI_Finalize();
}
