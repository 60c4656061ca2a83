/* Generalized requests and progress callbacks.
 * ranks: 1 2   modes: all */
#include <mpi-ext.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "check.h"

struct calls { int queried, freed, cancelled, was_complete, error; };

static int query(void *state, MPI_Status *status) {
    struct calls *calls = state;
    calls->queried++;
    status->MPI_SOURCE = 3, status->MPI_TAG = 4;
    MPI_Status_set_elements(status, MPI_INT, 5);
    MPI_Status_set_cancelled(status, calls->cancelled);
    return calls->error;
}

static int release(void *state) {
    ((struct calls *)state)->freed++;
    return MPI_SUCCESS;
}

static int cancel(void *state, int complete) {
    struct calls *calls = state;
    calls->cancelled++, calls->was_complete = complete;
    return MPI_SUCCESS;
}

static void *complete_later(void *request) {
    usleep(20000);
    MPI_Grequest_complete(request);
    return NULL;
}

static void generalized(void) {
    struct calls calls = {0};
    MPI_Request request, copy;
    MPI_Status status;
    pthread_t thread;
    int flag, count;
    MPI_Grequest_start(query, release, cancel, &calls, &request);
    MPI_Test(&request, &flag, &status);
    CHECK(!flag && !calls.queried);
    MPI_Cancel(&request);
    CHECK(calls.cancelled == 1 && !calls.was_complete);
    pthread_create(&thread, NULL, complete_later, request);
    MPI_Wait(&request, &status);
    pthread_join(thread, NULL);
    MPI_Get_count(&status, MPI_INT, &count);
    MPI_Test_cancelled(&status, &flag);
    CHECK(status.MPI_SOURCE == 3 && status.MPI_TAG == 4 && count == 5 && flag);
    CHECK(calls.queried == 1 && calls.freed == 1 && request == MPI_REQUEST_NULL);

    calls = (struct calls){0};
    MPI_Grequest_start(query, release, cancel, &calls, &request);
    MPI_Grequest_complete(request);
    FAILS(MPI_Grequest_complete(request), MPI_ERR_REQUEST);
    MPI_Request_get_status(request, &flag, &status);
    CHECK(flag && calls.queried == 1 && !calls.freed);
    calls.error = MPI_ERR_IO;
    FAILS(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    CHECK(status.MPI_ERROR == MPI_ERR_IO && calls.freed == 1);

    calls = (struct calls){0};
    MPI_Grequest_start(query, release, cancel, &calls, &request);
    copy = request;
    MPI_Request_free(&request);
    EQUAL(calls.freed, 0);
    FAILS(MPI_Grequest_complete(copy), MPI_SUCCESS);
    CHECK(calls.freed == 1 && !calls.queried);
}

/* Passes a token round the ranks ten times, from a callback. */
struct relay { MPI_Request requests[2]; int out, in; atomic_int rounds; };

static int relay_step(void *state, int *done) {
    struct relay *relay = state;
    int flag;
    MPI_Testall(2, relay->requests, &flag, MPI_STATUSES_IGNORE);
    if (!flag) return MPI_SUCCESS;
    EQUAL(relay->in, relay->out);
    relay->rounds = relay->out;
    if ((*done = relay->out++ == 10)) return MPI_SUCCESS;
    MPI_Irecv(&relay->in, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &relay->requests[0]);
    return MPI_Isend(&relay->out, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, &relay->requests[1]);
}

static int return_state(void *state, int *done) {
    *done = 0;
    return *(int *)state;
}

static void callbacks(void) {
    struct relay relay = {.requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}};
    MPI_Request request;
    MPI_Status status;
    int code = MPI_ERR_IO, flag;
    MPIX_Progress_register(relay_step, &relay, &request);
    const char *progress = getenv("HEADWAY_PROGRESS");
    if (!progress || strcmp(progress, "manual") != 0)
        while (relay.rounds < 10) usleep(1000);
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EQUAL(relay.rounds, 10);

    MPIX_Progress_register(return_state, &code, &request);
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_IO);

    code = MPI_SUCCESS;
    MPIX_Progress_register(return_state, &code, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
    FAILS(MPIX_Progress_register(NULL, NULL, &request), MPI_ERR_ARG);
}

static void settings(void) {
    const char *pairs[][2] = {{"wait", "poll"}, {"progress", "manual"}, {" Wait", "SLEEP "}, {"progress", "interrupt"}};
    for (int i = 0; i < 4; i++) {
        FAILS(MPIX_Headway_set(pairs[i][0], pairs[i][1]), MPI_SUCCESS);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    int code = MPIX_Headway_set("wait", "nap");
    FAILS(code, MPI_ERR_ARG);
    CHECK(explains(code, "adaptive"));
    FAILS(MPIX_Headway_set("progress", "dedicated:99999"), MPI_ERR_ARG);
    FAILS(MPIX_Headway_set("colour", "red"), MPI_ERR_ARG);
    FAILS(MPIX_Headway_set(NULL, NULL), MPI_ERR_ARG);
}

int main(void) {
    start(MPI_THREAD_MULTIPLE);
    return_errors();
    generalized();
    callbacks();
    settings();
    return MPI_Finalize();
}
