/* Sessions: alone, overlapping, around MPI_Init, from threads, and after MPI_Finalize. ranks: 1 2 5. modes: all */
#include "check.h"

#include <pthread.h>

static MPI_Session begin(void) {
    MPI_Session session;
    OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    return session;
}

/* The communicator of every `step`th rank from this one's remainder on. */
static MPI_Comm among(MPI_Session session, int step, const char *tag) {
    MPI_Group all, some;
    MPI_Comm comm;
    int me, n;
    OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &all));
    MPI_Group_rank(all, &me), MPI_Group_size(all, &n);
    OK(MPI_Group_range_incl(all, 1, (int[][3]){{me % step, n - 1, step}}, &some));
    OK(MPI_Comm_create_from_group(some, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    MPI_Group_free(&all), MPI_Group_free(&some);
    int sum = -1, wanted = 0;
    OK(MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, comm));
    for (int other = me % step; other < n; other += step) wanted += other;
    EQUAL(sum, wanted);
    return comm;
}

static void *use_one(void *tag) {
    MPI_Session session = begin();
    MPI_Comm comm = among(session, 1, tag);
    OK(MPI_Comm_free(&comm));
    OK(MPI_Session_finalize(&session));
    CHECK(session == MPI_SESSION_NULL);
    return NULL;
}

static int value_is(MPI_Info info, const char *key, const char *wanted) {
    char value[64] = "";
    int room = sizeof value, found;
    OK(MPI_Info_get_string(info, key, &room, value, &found));
    OK(MPI_Info_free(&info));
    return strcmp(value, wanted) == 0;
}

static int calls;
static MPI_Session told_of;
static void count_call(MPI_Session *session, int *code, ...) { calls += *code != MPI_SUCCESS, told_of = *session; }

static void process_sets_and_errors(void) {
    MPI_Session session;
    MPI_Errhandler handler;
    MPI_Info info;
    MPI_Group group;
    char name[32];
    int count, room = 0;
    MPI_Session_create_errhandler(count_call, &handler);
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "many");
    FAILS(MPI_Session_init(info, handler, &session), MPI_ERR_INFO_VALUE);
    CHECK(calls == 1 && told_of == MPI_SESSION_NULL);
    MPI_Info_set(info, "thread_level", " mpi_thread_Funneled ");
    OK(MPI_Session_init(info, handler, &session));
    MPI_Info_free(&info), MPI_Errhandler_free(&handler);
    OK(MPI_Session_get_info(session, &info));
    CHECK(value_is(info, "thread_level", "MPI_THREAD_FUNNELED"));
    OK(MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count));
    EQUAL(count, 2);
    OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &room, NULL));
    EQUAL(room, sizeof "mpi://SELF");
    OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &room, name));
    OK(MPI_Session_get_pset_info(session, name, &info));
    CHECK(value_is(info, "mpi_size", "1"));
    OK(MPI_Group_from_session_pset(session, "mpi://world", &group));
    MPI_Group_rank(group, &rank), MPI_Group_size(group, &size), MPI_Group_free(&group);
    FAILS(MPI_Group_from_session_pset(session, "mpi://MOON", &group), MPI_ERR_ARG);
    FAILS(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 2, &room, name), MPI_ERR_ARG);
    OK(MPI_Session_call_errhandler(session, MPI_ERR_OTHER));
    CHECK(calls == 4 && told_of == session);
    OK(MPI_Session_finalize(&session));
    MPI_Initialized(&count);
    EQUAL(count, 0);
}

/* A session's buffer serves the communicators derived from it, and its end delivers what they still hold. */
static void buffers(void) {
    static char out[1 << 20], in[1 << 20];
    MPI_Session with = begin(), without = begin();
    MPI_Comm first = among(with, 1, "with"), other = among(without, 1, "without"), derived;
    MPI_Request receive;
    OK(MPI_Comm_dup(first, &derived));
    OK(MPI_Session_attach_buffer(with, MPI_BUFFER_AUTOMATIC, 0));
    FAILS(MPI_Bsend(out, 1, MPI_CHAR, rank, 0, other), MPI_ERR_BUFFER);
    memset(out, rank + 1, sizeof out);
    OK(MPI_Irecv(in, sizeof in, MPI_CHAR, (rank + 1) % size, 0, derived, &receive));
    OK(MPI_Bsend(out, sizeof out, MPI_CHAR, (rank + size - 1) % size, 0, derived));
    OK(MPI_Wait(&receive, MPI_STATUS_IGNORE));
    EQUAL(in[sizeof in - 1], (rank + 1) % size + 1);
    OK(MPI_Session_finalize(&with));
    OK(MPI_Barrier(other));
    OK(MPI_Session_finalize(&without));
}

int main(int argc, char **argv) {
    (void)argv;
    process_sets_and_errors();
    MPI_Session early = begin();
    MPI_Comm half = among(early, 2, "half");
    int *appnum, has_appnum;
    OK(MPI_Comm_get_attr(half, MPI_APPNUM, &appnum, &has_appnum));
    CHECK(has_appnum && *appnum == 0);
    buffers();
    pthread_t threads[3];
    char *tags[] = {"a", "b", "c"};
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, use_one, tags[i]);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);

    /* With an argument MPI_Finalize finds no session and stops the engine. Without, only odd ranks have none. */
    int keeps = argc == 1 && rank % 2 == 0;
    if (!keeps) OK(MPI_Session_finalize(&early));
    start(MPI_THREAD_MULTIPLE);
    use_one("inside");
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Finalize());
    if (keeps) {
        OK(MPI_Barrier(half));
        OK(MPI_Session_finalize(&early));
    }
    use_one("after");
    use_one("again");
    return 0;
}
