/* Spawns, and communicators that span three jobs. The children run this program too. */
#include "dynamic.h"
#include <netinet/in.h>
#include <signal.h>

static MPI_Comm world = MPI_COMM_WORLD;

/* Jobs of one host listen nowhere, or only on loopback if they may not share memory. */
static void check_listeners(void) {
    const char *transport = getenv("HEADWAY_TRANSPORT");
    int count = 0;
    for (int fd = 0; fd < 1024; fd++) {
        struct sockaddr_in address;
        int listens;
        if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) || !listens) continue;
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
        CHECK(address.sin_family == AF_INET && address.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
        count++;
    }
    EQUAL(count, transport && (strcmp(transport, "tcp") == 0 || strcmp(transport, "verbs") == 0));
}

/* Joins the parents and the first children to the second children, who know only the parents. */
static void bridge(MPI_Comm local, MPI_Comm peers, int remote_leader) {
    MPI_Comm inter, all, half;
    int own, count, sum;
    OK(MPI_Intercomm_create(local, 0, peers, remote_leader, 7, &inter));
    use(inter);
    OK(MPI_Intercomm_merge(inter, 0, &all));
    MPI_Comm_rank(all, &own);
    MPI_Comm_size(all, &count);
    OK(MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, all));
    EQUAL(sum, count * (count - 1) / 2);
    check_listeners();
    OK(MPI_Comm_split(all, own % 2, 0, &half));
    OK(MPI_Comm_disconnect(&half));
    OK(MPI_Comm_disconnect(&all));
    OK(MPI_Comm_disconnect(&inter));
}

static void child(MPI_Comm parent, char **argv) {
    MPI_Comm all;
    int *appnum, flag;
    use(parent);
    if (strcmp(argv[1], "first") == 0) {
        OK(MPI_Intercomm_merge(parent, 1, &all));
        bridge(all, MPI_COMM_NULL, 0);
    } else {
        MPI_Comm_get_attr(world, MPI_APPNUM, &appnum, &flag);
        EQUAL(*appnum, atoi(argv[1]));
        bridge(world, parent, 0);
    }
    OK(MPI_Comm_disconnect(&parent));
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
}

static void three_jobs(char *self) {
    MPI_Comm first, second, all;
    MPI_Request request;
    int codes[2] = {-1, -1};
    OK(MPI_Comm_spawn(self, (char *[]){"first", NULL}, 2, MPI_INFO_NULL, size - 1, world, &first, codes));
    CHECK(codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS);
    use(first);
    OK(MPI_Intercomm_merge(first, 0, &all));
    char *commands[] = {self, self}, **arguments[] = {(char *[]){"0", NULL}, (char *[]){"1", NULL}};
    MPI_Info infos[] = {MPI_INFO_NULL, within("50")};
    int counts[] = {1, 1};
    OK(MPIX_Icomm_spawn_multiple(2, commands, arguments, counts, infos, 0, world, &second, MPI_ERRCODES_IGNORE, &request));
    CHECK(!was_cancelled(&request));
    use(second);
    bridge(all, second, 0);
    OK(MPI_Comm_disconnect(&first));
    OK(MPI_Comm_disconnect(&second));
}

static void failures(void) {
    MPI_Comm inter;
    MPI_Request request;
    int code = -1, pid = 0;
    FAILS(MPI_Comm_spawn("./missing", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, world, &inter, &code), MPI_ERR_SPAWN);
    EQUAL(code, MPI_ERR_SPAWN);
    FAILS(MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, world, &inter, &code), MPI_ERR_SPAWN);
    FAILS(MPI_Comm_spawn("sleep", (char *[]){"100", NULL}, 1, within("0.05"), 0, world, &inter, &code), MPI_ERR_SPAWN);

    char *sleeper[] = {"-c", "echo $$ >pid.new; mv pid.new pid; exec sleep 100", NULL};
    MPIX_Icomm_spawn("sh", sleeper, 1, MPI_INFO_NULL, 0, world, &inter, &code, &request);
    if (rank == size - 1) {
        FILE *file;
        for (int done; !(file = fopen("pid", "r")); usleep(1000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(fscanf(file, "%d", &pid) == 1 && !fclose(file) && !unlink("pid"));
        MPI_Cancel(&request);
    }
    CHECK(was_cancelled(&request));
    CHECK(pid == 0 || kill(pid, 0) != 0);
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    start(MPI_THREAD_SINGLE);
    return_errors();
    MPI_Comm_get_parent(&parent);
    EQUAL(parent != MPI_COMM_NULL, argc > 1);
    if (argc > 1) {
        child(parent, argv);
    } else {
        three_jobs(argv[0]);
        failures();
    }
    return MPI_Finalize();
}
