/* Making, naming and freeing communicators. ranks: 1 2 5 */
#include <malloc.h>

#include "check.h"

/* Checks the shape of `comm` and that it carries a collective, and frees it. */
static void expect(MPI_Comm *comm, int own, int count) {
    int comm_rank, comm_size, one = 1, sum;
    OK(MPI_Comm_rank(*comm, &comm_rank));
    OK(MPI_Comm_size(*comm, &comm_size));
    OK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, *comm));
    CHECK(comm_rank == own && comm_size == count && sum == count);
    OK(MPI_Comm_free(comm));
    CHECK(*comm == MPI_COMM_NULL);
}

static int asserted(MPI_Comm comm) {
    MPI_Info info;
    char value[8];
    int room = sizeof value, found;
    OK(MPI_Comm_get_info(comm, &info));
    OK(MPI_Info_get_string(info, "mpi_assert_no_any_tag", &room, value, &found));
    OK(MPI_Info_free(&info));
    CHECK(found);
    return strcmp(value, "true") == 0;
}

static void assertions(void) {
    MPI_Info info;
    MPI_Comm fast, plain;
    MPI_Request request;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "mpi_assert_no_any_tag", " TRUE "));
    OK(MPI_Comm_idup_with_info(MPI_COMM_WORLD, info, &fast, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Comm_dup(fast, &plain));
    OK(MPI_Comm_set_info(fast, MPI_INFO_NULL));
    CHECK(asserted(fast) && !asserted(plain));
    OK(MPI_Comm_set_info(plain, info));
    OK(MPI_Info_set(info, "mpi_assert_no_any_tag", "perhaps"));
    FAILS(MPI_Comm_set_info(plain, info), MPI_ERR_INFO_VALUE);
    CHECK(asserted(plain));
    expect(&plain, rank, size);

    /* One rank's bad value hangs nobody. */
    if (rank == 0) {
        FAILS(MPI_Comm_dup_with_info(fast, info, &plain), MPI_ERR_INFO_VALUE);
    } else {
        OK(MPI_Comm_dup_with_info(fast, MPI_INFO_NULL, &plain));
        OK(MPI_Comm_free(&plain));
    }
    expect(&fast, rank, size);
    OK(MPI_Info_free(&info));
}

static int has_handler(MPI_Comm comm, MPI_Errhandler wanted) {
    MPI_Errhandler handler;
    OK(MPI_Comm_get_errhandler(comm, &handler));
    int same = handler == wanted;
    OK(MPI_Errhandler_free(&handler));
    return same;
}

/* mpi4py sets the handler of a duplicate before it waits. Each rank holds the next one back. */
static void handler_of_an_unfinished_duplicate(void) {
    MPI_Comm early;
    MPI_Request request;
    int count;
    if (rank != 0)
        OK(MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Comm_idup(MPI_COMM_WORLD, &early, &request));
    CHECK(has_handler(early, MPI_ERRORS_RETURN));
    OK(MPI_Comm_set_errhandler(early, MPI_ERRORS_ABORT));
    CHECK(has_handler(early, MPI_ERRORS_ABORT));
    if (rank + 1 < size) {
        FAILS(MPI_Comm_size(early, &count), MPI_ERR_COMM);
        OK(MPI_Send(NULL, 0, MPI_INT, rank + 1, 0, MPI_COMM_WORLD));
    }
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(has_handler(early, MPI_ERRORS_ABORT) && has_handler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    expect(&early, rank, size);
}

static void names(void) {
    char name[MPI_MAX_OBJECT_NAME], long_name[300] = {0};
    int length;
    OK(MPI_Comm_get_name(MPI_COMM_SELF, name, &length));
    CHECK(strcmp(name, "MPI_COMM_SELF") == 0 && length == 13);
    OK(MPI_Comm_set_name(MPI_COMM_SELF, " one \"x\"  "));
    OK(MPI_Comm_get_name(MPI_COMM_SELF, name, &length));
    CHECK(strcmp(name, " one \"x\"") == 0);
    OK(MPI_Comm_set_name(MPI_COMM_SELF, memset(long_name, 'n', sizeof long_name - 1)));
    OK(MPI_Comm_get_name(MPI_COMM_SELF, name, &length));
    CHECK(length == MPI_MAX_OBJECT_NAME - 1 && name[length] == 0);
}

static void splits(void) {
    MPI_Comm comm, other;
    MPI_Group group;
    int result;
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank ? 2147483647 : MPI_UNDEFINED, -rank, &comm));
    CHECK((comm == MPI_COMM_NULL) == (rank == 0));
    if (rank) {
        OK(MPI_Comm_group(comm, &group));
        OK(MPI_Comm_create_group(MPI_COMM_WORLD, group, 3, &other));
        OK(MPI_Comm_compare(comm, other, &result));
        CHECK(result == MPI_CONGRUENT);
        OK(MPI_Group_free(&group));
        expect(&other, size - 1 - rank, size - 1);
        expect(&comm, size - 1 - rank, size - 1);
    }
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm));
    expect(&comm, rank, size);
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, MPI_INFO_NULL, &comm));
    OK(MPI_Comm_create(MPI_COMM_WORLD, MPI_GROUP_EMPTY, &other));
    CHECK(comm == MPI_COMM_NULL && other == MPI_COMM_NULL);
}

static void intercommunicators(void) {
    MPI_Comm half, inter, merged;
    int first = rank == 0, count, flag;
    OK(MPI_Comm_split(MPI_COMM_WORLD, first, 0, &half));
    /* Only the leaders' bridge counts. */
    OK(MPI_Intercomm_create(half, 0, rank < 2 ? MPI_COMM_WORLD : MPI_COMM_NULL, first, 5, &inter));
    OK(MPI_Comm_test_inter(inter, &flag));
    OK(MPI_Comm_remote_size(inter, &count));
    CHECK(flag && count == (first ? size - 1 : 1));
    OK(MPI_Intercomm_merge(inter, first, &merged));
    expect(&merged, (rank + size - 1) % size, size);

    MPI_Group local, remote;
    OK(MPI_Comm_group(inter, &local));
    OK(MPI_Comm_remote_group(inter, &remote));
    OK(MPI_Intercomm_create_from_groups(local, 0, remote, 0, "both", MPI_INFO_NULL, MPI_ERRORS_RETURN, &merged));
    OK(MPI_Comm_compare(inter, merged, &flag));
    EQUAL(flag, MPI_CONGRUENT);
    OK(MPI_Comm_free(&merged));
    OK(MPI_Comm_create_from_group(local, "own", MPI_INFO_NULL, MPI_ERRORS_RETURN, &merged));
    expect(&merged, first ? 0 : rank - 1, first ? 1 : size - 1);
    OK(MPI_Group_free(&local));
    OK(MPI_Group_free(&remote));
    OK(MPI_Comm_free(&inter));
    OK(MPI_Comm_free(&half));
}

static void bad_arguments(void) {
    MPI_Comm comm = MPI_COMM_WORLD, stale;
    int count;
    FAILS(MPI_Comm_free(&comm), MPI_ERR_COMM);
    FAILS(MPI_Comm_remote_size(MPI_COMM_WORLD, &count), MPI_ERR_COMM);
    FAILS(MPI_Comm_split(MPI_COMM_WORLD, -7, 0, &comm), MPI_ERR_ARG);
    FAILS(MPI_Comm_create(MPI_COMM_WORLD, MPI_GROUP_NULL, &comm), MPI_ERR_GROUP);
    FAILS(MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, rank, 0, &comm), MPI_ERR_RANK);
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    stale = comm;
    OK(MPI_Comm_free(&comm));
    FAILS(MPI_Comm_size(stale, &count), MPI_ERR_COMM);
}

static void churn(int rounds) {
    MPI_Comm comm;
    for (int round = 0; round < rounds; round++) {
        OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
        OK(MPI_Comm_free(&comm));
    }
}

static void many(void) {
    static MPI_Comm all[10000];
    for (int i = 0; i < 10000; i++)
        OK(MPI_Comm_dup(MPI_COMM_SELF, &all[i]));
    for (int i = 0; i < 10000; i++)
        expect(&all[i], 0, 1);
    size_t before = mallinfo2().uordblks;
    churn(20000);
    CHECK(mallinfo2().uordblks < before + 65536);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    return_errors();
    assertions();
    handler_of_an_unfinished_duplicate();
    names();
    splits();
    if (size > 1)
        intercommunicators();
    bad_arguments();
    if (rank == 0)
        many();
    return MPI_Finalize();
}
