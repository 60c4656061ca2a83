/* The tool interface: settings, meters and events. ranks: 2 3. modes: all */
#include "check.h"

#include <mpi-ext.h>

typedef unsigned long long Value;
static MPI_T_pvar_session session;

static MPI_T_cvar_handle setting(const char *name) {
    MPI_T_cvar_handle handle;
    int index, count;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    EQUAL(count, 1024);
    return handle;
}

static int reads(MPI_T_cvar_handle handle, const char *wanted) {
    char value[1024];
    OK(MPI_T_cvar_read(handle, value));
    return strcmp(value, wanted) == 0;
}

static MPI_T_pvar_handle meter(const char *name, int class) {
    MPI_T_pvar_handle handle;
    int index, count;
    OK(MPI_T_pvar_get_index(name, class, &index));
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    return handle;
}

static Value value(MPI_T_pvar_handle handle) {
    Value got = -1;
    OK(MPI_T_pvar_read(session, handle, &got));
    return got;
}

/* Every variable and event is in exactly one category, and is found by its name. */
static void catalogue(void) {
    int categories, all[3], listed[3] = {0}, index, class;
    char name[64];
    MPI_T_category_get_num(&categories), MPI_T_cvar_get_num(all), MPI_T_pvar_get_num(all + 1), MPI_T_event_get_num(all + 2);
    for (int i = 0, n[3]; i < categories; i++) {
        OK(MPI_T_category_get_info(i, NULL, NULL, NULL, NULL, n, n + 1, NULL));
        OK(MPI_T_category_get_num_events(i, n + 2));
        for (int kind = 0; kind < 3; kind++) listed[kind] += n[kind];
    }
    CHECK(memcmp(all, listed, sizeof all) == 0);
    for (int i = 0; i < all[1]; i++) {
        int len = sizeof name;
        OK(MPI_T_pvar_get_info(i, name, &len, NULL, &class, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
        EQUAL(len, strlen(name) + 1);
        OK(MPI_T_pvar_get_index(name, class, &index));
        EQUAL(index, i);
    }
    int len = 4;
    OK(MPI_T_cvar_get_info(0, name, &len, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    CHECK(len == 4 && strcmp(name, "HEA") == 0);
    EQUAL(MPI_T_cvar_get_info(all[0], name, &len, NULL, NULL, NULL, NULL, NULL, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    EQUAL(MPI_T_cvar_get_index("HEADWAY_HASTE", &index), MPI_T_ERR_INVALID_NAME);
}

/* Rank 1 sends rank 0 these many short messages, with the tags from 0, and then one with the tag 99. */
static void stream(MPI_Comm comm, int count) {
    for (int tag = 0; tag <= count && rank == 1; tag++) MPI_Send(&tag, 1, MPI_INT, 0, tag < count ? tag : 99, comm);
    if (rank == 0) MPI_Recv(&count, 1, MPI_INT, 1, 99, comm, MPI_STATUS_IGNORE);
}

static void drain(MPI_Comm comm, int count) {
    for (int tag = 0, got; tag < count && rank == 0; tag++) MPI_Recv(&got, 1, MPI_INT, 1, tag, comm, MPI_STATUS_IGNORE);
}

/* Only ranks 0 and 1 are in `comm`, and no collective is under way. */
static void queues(MPI_Comm comm) {
    MPI_Request receives[7];
    int got[7];
    /* These take the straight line, before anything is measured. */
    for (int i = 0; i < 100; i++) stream(comm, 10), drain(comm, 10);
    stream(comm, 5);
    OK(MPI_T_pvar_session_create(&session));
    MPI_T_pvar_handle unexpected = meter("unexpected_queue_length", MPI_T_PVAR_CLASS_LEVEL);
    MPI_T_pvar_handle bytes = meter("unmatched_bytes", MPI_T_PVAR_CLASS_LEVEL);
    MPI_T_pvar_handle peak = meter("unexpected_queue_peak", MPI_T_PVAR_CLASS_HIGHWATERMARK);
    MPI_T_pvar_handle posted = meter("posted_queue_length", MPI_T_PVAR_CLASS_LEVEL);
    MPI_T_pvar_handle posted_peak = meter("posted_queue_peak", MPI_T_PVAR_CLASS_HIGHWATERMARK);
    MPI_T_pvar_handle eager = meter("eager_messages_sent", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle announced = meter("rendezvous_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
    MPI_T_pvar_handle ways[] = {meter("shm_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE), meter("tcp_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE),
                                meter("verbs_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE)};
    EQUAL(MPI_T_pvar_start(session, posted), MPI_T_ERR_PVAR_NO_STARTSTOP);
    EQUAL(MPI_T_pvar_reset(session, posted), MPI_T_ERR_PVAR_NO_WRITE);
    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    static char large[1 << 20];
    if (rank == 0) {
        CHECK(value(unexpected) == 5 && value(bytes) >= 5 * sizeof(int));
        drain(comm, 5);
        MPI_Send(large, sizeof large, MPI_CHAR, 1, 0, comm);
        stream(comm, 20), drain(comm, 20);
        CHECK(value(unexpected) == 0 && value(bytes) == 0 && value(peak) >= 20 && value(peak) <= 21);
        OK(MPI_T_pvar_reset(session, peak));
        EQUAL(value(peak), 0);
        for (int i = 0; i < 7; i++) MPI_Irecv(got + i, 1, MPI_INT, 1, 50 + i, comm, receives + i);
        EQUAL(value(posted), 7);
        for (int i = 0; i < 7; i++) MPI_Cancel(receives + i);
        MPI_Waitall(7, receives, (MPI_Status[7]){0});
        CHECK(value(posted) == 0 && value(posted_peak) == 7 && value(announced) == sizeof large);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, comm);
    } else {
        MPI_Recv(large, sizeof large, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
        stream(comm, 20);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        const char *transport = getenv("HEADWAY_TRANSPORT");
        int way = !transport ? 0 : strcmp(transport, "tcp") == 0 ? 1 : 2 * (strcmp(transport, "verbs") == 0);
        EQUAL(value(ways[way]), 21 * sizeof(int));
        Value count;
        OK(MPI_T_pvar_readreset(session, eager, &count));
        EQUAL(count, 21);
        OK(MPI_T_pvar_stop(session, eager));
    }
    stream(comm, 3), drain(comm, 3);
    if (rank == 1) EQUAL(value(eager), 0);
    OK(MPI_T_pvar_session_free(&session));
    EQUAL(MPI_T_pvar_read(session, eager, got), MPI_T_ERR_INVALID_SESSION);
}

/* The limit of 1 MiB that `main` chose leaves no credit for half of these. */
static void stalls(MPI_Comm comm) {
    static char buffer[8 << 10];
    MPI_Request sends[256];
    OK(MPI_T_pvar_session_create(&session));
    MPI_T_pvar_handle stalled = meter("credit_stalls", MPI_T_PVAR_CLASS_COUNTER);
    OK(MPI_T_pvar_start(session, stalled));
    for (int i = 0; i < 256 && rank == 1; i++) MPI_Isend(buffer, sizeof buffer, MPI_CHAR, 0, 0, comm, sends + i);
    stream(comm, 0);
    for (int i = 0; i < 256 && rank == 0; i++) MPI_Recv(buffer, sizeof buffer, MPI_CHAR, 1, 0, comm, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Waitall(256, sends, (MPI_Status[256]){0});
    EQUAL(value(stalled) >= 128, rank == 1);
    OK(MPI_T_pvar_session_free(&session));
}

struct Seen {
    int count, tags, is_freed;
    MPI_Count last_time;
    MPI_Comm comm;
};

static void on_event(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety, void *word) {
    struct Seen *seen = word;
    struct { int source, tag; MPI_Count bytes; int comm; } whole;
    MPI_Count time;
    int tag;
    CHECK(registration && safety == MPI_T_CB_REQUIRE_NONE);
    OK(MPI_T_event_copy(event, &whole));
    OK(MPI_T_event_read(event, 1, &tag));
    OK(MPI_T_event_get_timestamp(event, &time));
    CHECK(whole.source == 1 && whole.tag == tag && whole.bytes == sizeof(int) && time > 0);
    CHECK(MPI_Comm_f2c(whole.comm) == seen->comm);
    seen->count++, seen->tags += tag, seen->last_time = time;
}

static void on_free(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *word) {
    (void)registration, (void)safety;
    ((struct Seen *)word)->is_freed++;
}

static void events(MPI_Comm comm) {
    const char *names[] = {"message_arrived", "message_matched"};
    struct Seen seen[2] = {{.comm = comm}, {.comm = comm}};
    MPI_T_event_registration registrations[2];
    for (int i = 0, index; i < 2 && rank == 0; i++) {
        OK(MPI_T_event_get_index(names[i], &index));
        OK(MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, registrations + i));
        OK(MPI_T_event_register_callback(registrations[i], MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, seen + i, on_event));
    }
    MPI_Barrier(comm);
    stream(comm, 4), drain(comm, 4);
    for (int i = 0; i < 2 && rank == 0; i++) {
        OK(MPI_T_event_handle_free(registrations[i], seen + i, on_free));
        CHECK(seen[i].count == 5 && seen[i].tags == 105 && seen[i].is_freed == 1);
    }
    CHECK(rank == 1 || seen[1].last_time > seen[0].last_time);
}

int main(void) {
    int provided;
    EQUAL(MPI_T_cvar_get_num(&provided), MPI_T_ERR_NOT_INITIALIZED);
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    catalogue();
    MPI_T_cvar_handle limit = setting("HEADWAY_UNMATCHED_LIMIT"), wait = setting("headway_wait");
    CHECK(reads(limit, "64M"));
    EQUAL(MPI_T_cvar_write(limit, "much"), MPI_T_ERR_INVALID);
    OK(MPI_T_cvar_write(limit, " 1M "));
    start(MPI_THREAD_SINGLE);
    EQUAL(MPI_T_cvar_write(limit, "1G"), MPI_T_ERR_CVAR_SET_NOT_NOW);
    CHECK(reads(limit, "1M"));

    MPI_Comm pair, exact;
    MPI_Info info;
    MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, 0, &pair);
    if (rank < 2) {
        MPI_Info_create(&info);
        MPI_Info_set(info, "mpi_assert_no_any_source", "true"), MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
        MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
        MPI_Comm_dup_with_info(pair, info, &exact);
        MPI_Info_free(&info);
        queues(pair), MPI_Barrier(pair), queues(exact), MPI_Barrier(pair), stalls(pair), events(pair);
    }
    /* Rank 2 must leave no message in a queue that is being measured. */
    if (rank == 0)
        for (int other = 2; other < size; other++) MPI_Send(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD);
    if (rank >= 2) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    OK(MPI_T_cvar_write(wait, "sleep"));
    CHECK(reads(wait, "sleep"));
    OK(MPIX_Headway_set("wait", "adaptive"));
    CHECK(reads(wait, "adaptive"));
    MPI_Finalize();
    OK(MPI_T_finalize());
    EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
