/* Threads on every rank send to every rank under the same few tags, with order waived.
 * Each payload holds its sender and the address that it was sent from. Every receive is printed as
 * "RECEIVER BUFFER SENDER SENDERS-BUFFER", which is what a trace must show.
 * With the argument "die", the ranks are killed in the place of finalizing. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>

#include "../../../abi/tests/c/check.h"

enum { THREADS = 3, EACH = 200, TAGS = 2, UNMATCHED_TAG = 77, LARGE = 40000 };
static MPI_Comm comm;

/* Most messages are one line, some need more room, and a few wait for their receive. */
static int words(int k) { return k % 50 == 7 ? LARGE : k % 5 == 0 ? 100 : 2; }

/* No buffer is freed, so that an address names one operation. */
static uint64_t *buffer(int count) { return malloc(count * sizeof(uint64_t)); }

/* A thread may take the message meant for another, so it waits for its own sends only at the end. */
static void *exchange(void *thread) {
    int tag = (intptr_t)thread % TAGS;
    MPI_Request sends[EACH * size];
    for (int k = 0; k < EACH; k++) {
        MPI_Request receives[size];
        uint64_t *got[size];
        for (int peer = 0; peer < size; peer++) {
            uint64_t *out = buffer(words(k));
            out[0] = rank, out[1] = (uintptr_t)out;
            got[peer] = buffer(LARGE);
            if (k % 3 == 0) MPI_Irecv(got[peer], LARGE, MPI_UINT64_T, peer, tag, comm, &receives[peer]);
            (k % 7 ? MPI_Isend : MPI_Issend)(out, words(k), MPI_UINT64_T, peer, tag, comm, &sends[k * size + peer]);
        }
        for (int peer = 0; peer < size && k % 3; peer++) {
            MPI_Message message;
            receives[peer] = MPI_REQUEST_NULL;
            if (k % 3 == 1) {
                MPI_Recv(got[peer], LARGE, MPI_UINT64_T, peer, tag, comm, MPI_STATUS_IGNORE);
            } else {
                MPI_Mprobe(peer, tag, comm, &message, MPI_STATUS_IGNORE);
                MPI_Imrecv(got[peer], LARGE, MPI_UINT64_T, &message, &receives[peer]);
            }
        }
        MPI_Waitall(size, receives, MPI_STATUSES_IGNORE);
        for (int peer = 0; peer < size; peer++)
            printf("%d %p %d %p\n", rank, (void *)got[peer], (int)got[peer][0], (void *)(uintptr_t)got[peer][1]);
    }
    MPI_Waitall(EACH * size, sends, MPI_STATUSES_IGNORE);
    return NULL;
}

/* One send is withdrawn and one is never received. Later links must not slip by them. */
static void send_in_vain(void) {
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    MPI_Issend(&rank, 1, MPI_INT, 1, UNMATCHED_TAG, comm, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    MPI_Send(&rank, 1, MPI_INT, 1, UNMATCHED_TAG, comm);
}

int main(int argc, char **argv) {
    MPI_Info info;
    pthread_t threads[THREADS];
    start(MPI_THREAD_MULTIPLE);
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_source", "true");
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Comm_set_name(comm, "a \"name\" \\ with\n</all> sorts: \xc3\xa9");
    if (rank == 0) send_in_vain();
    for (intptr_t t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, exchange, (void *)t);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1 && strcmp(argv[1], "die") == 0) raise(SIGKILL);
    return MPI_Finalize();
}
