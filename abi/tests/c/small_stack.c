/* MPI starts, works and ends on a thread with a stack of 32 KiB. modes: all, ranks: 1 3 */
#include <limits.h>
#include <pthread.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { LARGE = 1 << 16 };
static int sent[LARGE], received[LARGE];

static void exchange(int count, MPI_Datatype type) {
    int previous = (rank + size - 1) % size;
    MPI_Request request;
    received[0] = -1;
    MPI_Irecv(received, count, type, previous, 0, WORLD, &request);
    MPI_Send(sent, count, type, (rank + 1) % size, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EQUAL(received[0], previous);
}

static void *collectives(void *program) {
    MPI_Comm other;
    MPI_Request request;
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL)
        MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Barrier(other);
    MPI_Comm_disconnect(&other);
    MPI_Comm_dup(WORLD, &other);
    MPI_Comm_idup(WORLD, &other, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &other);
    for (int count = 1; count <= LARGE; count *= 16) {
        MPI_Allreduce(sent, received, count, MPI_INT, MPI_SUM, WORLD);
        EQUAL(received[count - 1], size * (size - 1) / 2);
        MPI_Iallreduce(sent, received, count, MPI_INT, MPI_MAX, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EQUAL(received[count - 1], size - 1);
        MPI_Scan_init(sent, received, count, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EQUAL(received[count - 1], rank * (rank + 1) / 2);
        MPI_Reduce(sent, received, count, MPI_INT, MPI_SUM, 0, WORLD);
        MPI_Reduce_scatter_block(sent, received, count / size, MPI_INT, MPI_SUM, WORLD);
        MPI_Bcast(received, count, MPI_INT, 0, WORLD);
        MPI_Alltoall(sent, count / size, MPI_INT, received, count / size, MPI_INT, WORLD);
        MPI_Gather(sent, count / size, MPI_INT, received, count / size, MPI_INT, 0, WORLD);
    }
    return NULL;
}

static void on_a_stack(size_t bytes, void *(*work)(void *), void *program) {
    pthread_t thread;
    pthread_attr_t stack;
    pthread_attr_init(&stack);
    /* AArch64 allows no stack under 128 KiB. */
    EQUAL(pthread_attr_setstacksize(&stack, bytes < PTHREAD_STACK_MIN ? PTHREAD_STACK_MIN : bytes), 0);
    EQUAL(pthread_create(&thread, &stack, work, program), 0);
    EQUAL(pthread_join(thread, NULL), 0);
}

/* The promise is for release builds. */
static int is_dev_build(void) {
    const char *profile = getenv("PROFILE");
    return profile && strcmp(profile, "dev") == 0;
}

static void *work(void *program) {
    MPI_Datatype strided;
    MPI_Aint position = 0;
    start(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < LARGE; i++) sent[i] = rank;
    for (int count = 1; count <= LARGE; count *= 16) exchange(count, MPI_INT);
    MPI_Type_vector(LARGE / 2, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    exchange(1, strided);
    MPI_Pack_external("external32", sent, 1, strided, received, sizeof received, &position);
    /* With little optimisation, a collective's frame has a copy of each of its steps. */
    on_a_stack(is_dev_build() ? 512 << 10 : 32 << 10, collectives, program);
    return_errors();
    FAILS(MPI_Send(sent, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK);
    OK(MPI_Finalize());
    return NULL;
}

int main(int argc, char **argv) {
    (void)argc;
    on_a_stack(is_dev_build() ? 48 << 10 : 32 << 10, work, argv[0]);
}
