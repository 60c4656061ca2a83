/* Cancels, time-outs, bad input, names and join, between the ranks of one job of three or more. */
#include "dynamic.h"
#include <arpa/inet.h>
#include <sys/socket.h>

static char port[MPI_MAX_PORT_NAME];
static MPI_Comm world = MPI_COMM_WORLD, inter;
static MPI_Request request;

static void any_rank_cancels(void) {
    for (int canceller = 0; canceller < size; canceller++) {
        MPIX_Icomm_accept(rank == 0 ? port : NULL, MPI_INFO_NULL, 0, world, &inter, &request);
        MPI_Barrier(world);
        if (rank == canceller) MPI_Cancel(&request);
        CHECK(was_cancelled(&request));
        CHECK(inter == MPI_COMM_NULL);
    }
}

/* The last rank is done before any other starts, and the root starts last. */
static void late_ranks_find_it_cancelled(void) {
    for (int turn = size - 1; turn >= 0; turn--) {
        if (rank == turn) {
            MPIX_Icomm_accept(port, MPI_INFO_NULL, 0, world, &inter, &request);
            if (rank == size - 1) MPI_Cancel(&request);
            CHECK(was_cancelled(&request));
        }
        MPI_Barrier(world);
    }
}

static void clients_and_time_outs(void) {
    MPI_Comm side;
    int serves = rank < size - 1;
    MPI_Comm_split(world, serves, 0, &side);
    if (!serves) FAILS(MPI_Comm_connect(port, within(" 0.05 "), 0, side, &inter), MPI_ERR_PORT);
    MPI_Barrier(world);
    if (serves) OK(MPI_Comm_accept(port, within("0.05"), 0, side, &inter));
    CHECK(inter == MPI_COMM_NULL);
    MPI_Barrier(world);

    /* Whichever of the cancel and the client comes first, the client is served once. */
    for (int round = 0; round < 20; round++) {
        if (serves) {
            MPIX_Icomm_accept(port, MPI_INFO_NULL, 0, side, &inter, &request);
            usleep(round * 50);
            if (rank == round % (size - 1)) MPI_Cancel(&request);
            if (was_cancelled(&request)) OK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, side, &inter));
        } else {
            OK(MPI_Comm_connect(port, MPI_INFO_NULL, 0, side, &inter));
        }
        use(inter);
        OK(MPIX_Icomm_disconnect(&inter, &request));
        CHECK(!was_cancelled(&request));
    }
}

static void bad_input(void) {
    char damaged[MPI_MAX_PORT_NAME];
    strcpy(damaged, port);
    damaged[20] = damaged[20] == 'A' ? 'B' : 'A';
    const char *names[] = {"", "no port", damaged, NULL};
    for (int at = 0; at < 4; at++) {
        FAILS(MPI_Comm_connect(names[at], MPI_INFO_NULL, 1, world, &inter), MPI_ERR_PORT);
        FAILS(MPI_Comm_accept(names[at], MPI_INFO_NULL, 0, world, &inter), MPI_ERR_PORT);
    }
    const char *times[] = {"soon", "-1", "nan", "1,5"};
    for (int at = 0; at < 4; at++) {
        FAILS(MPI_Comm_accept(port, rank == 0 ? within(times[at]) : MPI_INFO_NULL, 0, world, &inter), MPI_ERR_INFO_VALUE);
    }
    FAILS(MPI_Comm_accept(port, MPI_INFO_NULL, size, world, &inter), MPI_ERR_ROOT);

    MPIX_Icomm_accept(port, MPI_INFO_NULL, 0, world, &inter, &request);
    if (rank == 0) OK(MPI_Close_port(port));
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_PORT);
    FAILS(MPI_Comm_connect(port, MPI_INFO_NULL, 1, world, &inter), MPI_ERR_PORT);
    FAILS(MPI_Close_port(port), MPI_ERR_PORT);
}

static void names(void) {
    const char *services[] = {"../x", "/a/b", "\xc3\xa5 \xe6\xb5\xb7", "."};
    char found[MPI_MAX_PORT_NAME];
    for (int at = 0; at < 4; at++) {
        const char *service = services[at];
        FAILS(MPI_Lookup_name(service, at ? MPI_INFO_NULL : within("0.05"), found), MPI_ERR_NAME);
        MPIX_Ilookup_name(service, within("50"), found, &request);
        MPI_Barrier(world);
        if (rank == 0) OK(MPI_Publish_name(service, MPI_INFO_NULL, "some port"));
        CHECK(!was_cancelled(&request));
        EQUAL(strcmp(found, "some port"), 0);
        FAILS(MPI_Publish_name(service, MPI_INFO_NULL, "another"), MPI_ERR_SERVICE);
        FAILS(MPI_Unpublish_name(service, MPI_INFO_NULL, "another"), MPI_ERR_SERVICE);
        MPI_Barrier(world);
        if (rank == 0) {
            MPIX_Iunpublish_name(service, MPI_INFO_NULL, "some port", &request);
            CHECK(!was_cancelled(&request));
        }
        MPI_Barrier(world);
    }
    MPIX_Ilookup_name("never", within("50"), found, &request);
    MPI_Cancel(&request);
    CHECK(was_cancelled(&request));
    for (int round = 0; round < 10 && rank == 0; round++) {
        MPIX_Ipublish_name("raced", MPI_INFO_NULL, "some port", &request);
        usleep(round * round * 50);
        MPI_Cancel(&request);
        int cancelled = was_cancelled(&request);
        FAILS(MPI_Lookup_name("raced", MPI_INFO_NULL, found), cancelled ? MPI_ERR_NAME : MPI_SUCCESS);
        if (!cancelled) OK(MPI_Unpublish_name("raced", MPI_INFO_NULL, "some port"));
    }
}

/* Ranks 0 and 1 join over loopback, after a join that one of them has cancelled. */
static void join(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t len = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr *named = (struct sockaddr *)&address;
    if (rank == 0) CHECK(!bind(fd, named, len) && !listen(fd, 1) && !getsockname(fd, named, &len));
    MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, world);
    if (rank == 0) fd = accept(fd, NULL, NULL);
    if (rank == 1) CHECK(!connect(fd, named, len));
    for (int round = 0; round < 6; round++) {
        if (rank == round % 2) {
            MPIX_Icomm_join(fd, &inter, &request);
            MPI_Cancel(&request);
            CHECK(was_cancelled(&request));
        }
        MPI_Barrier(world);
        if (rank > 1) continue;
        char byte = 'x';
        OK(MPI_Comm_join(fd, &inter));
        use_and_disconnect(&inter);
        CHECK(write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1 && byte == 'x');
    }
    FAILS(MPI_Comm_join(STDIN_FILENO + 900, &inter), MPI_ERR_ARG);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    return_errors();
    if (rank == 0) {
        MPIX_Iopen_port(MPI_INFO_NULL, port, &request);
        CHECK(!was_cancelled(&request));
    }
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, world);
    any_rank_cancels();
    late_ranks_find_it_cancelled();
    clients_and_time_outs();
    bad_input();
    names();
    join();
    /* The lone cancel. */
    if (rank == size - 1) {
        MPIX_Icomm_accept("", MPI_INFO_NULL, 0, world, &inter, &request);
        MPI_Cancel(&request);
        CHECK(was_cancelled(&request));
    }
    return MPI_Finalize();
}
