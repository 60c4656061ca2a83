/* Each kind of send meets each kind of receive, at sizes on both sides of every protocol's limit.
 * ranks: 1 2 3   modes: all */
#include "check.h"

enum { LARGEST = 1 << 20, GUARD = 64 };
static unsigned char out[LARGEST], in[LARGEST + GUARD];
static int next, previous;

static unsigned char byte(int sender, int round, int place) {
    return (unsigned char)(sender * 31 + round * 7 + place + (place >> 8));
}

static void send_as(int kind, int len, int tag) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm world = MPI_COMM_WORLD;
    switch (kind) {
    case 0: MPI_Send(out, len, MPI_BYTE, next, tag, world); break;
    case 1: MPI_Ssend(out, len, MPI_BYTE, next, tag, world); break;
    case 2: MPI_Rsend(out, len, MPI_BYTE, next, tag, world); break;
    case 3: MPI_Send_c(out, len, MPI_BYTE, next, tag, world); break;
    case 4: MPI_Isend(out, len, MPI_BYTE, next, tag, world, &request); break;
    case 5: MPI_Issend(out, len, MPI_BYTE, next, tag, world, &request); break;
    default: MPI_Irsend_c(out, len, MPI_BYTE, next, tag, world, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(request == MPI_REQUEST_NULL);
}

static void prepare(int round, int len) {
    for (int place = 0; place < len; place++) out[place] = byte(rank, round, place);
    memset(in, 0xee, len + GUARD);
}

static void verify(const MPI_Status *status, int round, int len) {
    int count, cancelled;
    MPI_Get_count(status, MPI_BYTE, &count);
    MPI_Test_cancelled(status, &cancelled);
    EQUAL(count, len);
    EQUAL(cancelled, 0);
    EQUAL(status->MPI_SOURCE, previous);
    EQUAL(status->MPI_TAG, round);
    EQUAL(status->MPI_ERROR, 12345);
    for (int place = 0; place < len; place++) EQUAL(in[place], byte(previous, round, place));
    for (int place = len; place < len + GUARD; place++) EQUAL(in[place], 0xee);
}

static void receive_as(int kind, int round, int len) {
    MPI_Status status = {.MPI_ERROR = 12345};
    MPI_Request send, receive;
    MPI_Message message;
    MPI_Comm world = MPI_COMM_WORLD;
    int found = 0, count;
    if (kind == 0) {
        MPI_Sendrecv(out, len, MPI_BYTE, next, round, in, LARGEST, MPI_BYTE, previous, round, world, &status);
        verify(&status, round, len);
        return;
    }
    MPI_Isend(out, len, MPI_BYTE, next, round, world, &send);
    switch (kind) {
    case 1: MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &status); break;
    case 2: while (!found) MPI_Iprobe(previous, round, world, &found, &status); break;
    case 3: MPI_Mprobe(previous, MPI_ANY_TAG, world, &message, &status); break;
    default: while (!found) MPI_Improbe(MPI_ANY_SOURCE, round, world, &found, &message, &status);
    }
    MPI_Get_count(&status, MPI_BYTE, &count);
    EQUAL(count, len);
    if (kind <= 2) {
        MPI_Recv(in, count, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, world, &status);
    } else {
        MPI_Iprobe(previous, round, world, &found, MPI_STATUS_IGNORE);
        EQUAL(found, 0);
        if (kind == 3) {
            MPI_Mrecv(in, count, MPI_BYTE, &message, &status);
        } else {
            MPI_Imrecv(in, count, MPI_BYTE, &message, &receive);
            MPI_Wait(&receive, &status);
        }
        CHECK(message == MPI_MESSAGE_NULL);
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    verify(&status, round, len);
}

static void is_from_nobody(MPI_Status *status) {
    int count;
    MPI_Get_count(status, MPI_INT, &count);
    EQUAL(count, 0);
    EQUAL(status->MPI_SOURCE, MPI_PROC_NULL);
    EQUAL(status->MPI_TAG, MPI_ANY_TAG);
    memset(status, 1, sizeof *status);
}

static void with_nobody(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Status status, statuses[2];
    MPI_Request requests[2];
    MPI_Message message;
    int value = 5, found = 0;
    MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, world);
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, world, &status);
    is_from_nobody(&status);
    MPI_Recv(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, world, &status);
    is_from_nobody(&status);
    MPI_Isend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, world, &requests[0]);
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, world, &requests[1]);
    CHECK(requests[0] != MPI_REQUEST_NULL && requests[1] != MPI_REQUEST_NULL);
    MPI_Waitall(2, requests, statuses);
    is_from_nobody(&statuses[1]);
    MPI_Iprobe(MPI_PROC_NULL, 0, world, &found, &status);
    EQUAL(found, 1);
    is_from_nobody(&status);
    MPI_Mprobe(MPI_PROC_NULL, 0, world, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    is_from_nobody(&status);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    CHECK(message == MPI_MESSAGE_NULL);
    is_from_nobody(&status);
    MPI_Sendrecv(out, 1, MPI_INT, MPI_PROC_NULL, 0, &value, 1, MPI_INT, MPI_PROC_NULL, 0, world, &status);
    is_from_nobody(&status);
    EQUAL(value, 5);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    const int lengths[] = {0, 1, 8, 57, 1000, 16384, 70001, LARGEST};
    int round = 0;
    for (size_t which = 0; which < sizeof lengths / sizeof *lengths; which++) {
        int len = lengths[which];
        for (int kind = 0; kind < 7; kind++, round++) {
            MPI_Status status = {.MPI_ERROR = 12345};
            MPI_Request request;
            prepare(round, len);
            MPI_Irecv(in, LARGEST, MPI_BYTE, kind % 2 ? previous : MPI_ANY_SOURCE, round, MPI_COMM_WORLD, &request);
            MPI_Barrier(MPI_COMM_WORLD);
            send_as(kind, len, round);
            MPI_Wait(&request, &status);
            verify(&status, round, len);
        }
        for (int kind = 0; kind < 5; kind++, round++) {
            prepare(round, len);
            receive_as(kind, round, len);
        }
    }
    with_nobody();
    return MPI_Finalize();
}
