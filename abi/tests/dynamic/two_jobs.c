/* A server and its clients, started apart. usage: two_jobs ROLE [ROUNDS] */
#include "dynamic.h"
#include "../engine/process.h"
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>

static char port[MPI_MAX_PORT_NAME];
static MPI_Comm world = MPI_COMM_WORLD, inter;

/* After 100 rounds, nothing grows any more. */
static void rounds(int serves, int count) {
    int open = 0;
    size_t heap = 0;
    for (int round = 0; round < count; round++) {
        OK((serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, world, &inter));
        if (round == 0) use(inter);
        if (round == 100) open = open_descriptors(), heap = mallinfo2().uordblks;
        if (round > 100 && round == count - 1) CHECK(open_descriptors() <= open && mallinfo2().uordblks < heap + 16384);
        OK(MPI_Comm_disconnect(&inter));
    }
}

/* The store never answers about the name "slow". */
static void slow_store(void) {
    MPI_Request stuck;
    char found[MPI_MAX_PORT_NAME];
    MPIX_Ilookup_name("slow", MPI_INFO_NULL, port, &stuck);
    FAILS(MPI_Publish_name("slow", within("0.1"), "some port"), MPI_ERR_SERVICE);
    OK(MPI_Publish_name("quick", MPI_INFO_NULL, "some port"));
    OK(MPI_Lookup_name("quick", MPI_INFO_NULL, found));
    MPI_Cancel(&stuck);
    CHECK(was_cancelled(&stuck));
}

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    return_errors();
    const char *role = argv[1];
    int serves = !strcmp(role, "server") || !strcmp(role, "survivor") || !strcmp(role, "dying-server"), byte;
    if (!strcmp(role, "slow-store")) {
        slow_store();
        return MPI_Finalize();
    }
    if (!strcmp(role, "spawner")) {
        MPI_Comm_get_parent(&inter);
        if (inter == MPI_COMM_NULL) OK(MPI_Comm_spawn(argv[0], argv + 1, 3, MPI_INFO_NULL, 1, world, &inter, MPI_ERRCODES_IGNORE));
        use_and_disconnect(&inter);
        return MPI_Finalize();
    }
    if (!strcmp(role, "stale")) {
        FAILS(MPI_Lookup_name("test", MPI_INFO_NULL, port), MPI_ERR_NAME);
        FAILS(MPI_Comm_connect(argv[2], MPI_INFO_NULL, 0, world, &inter), MPI_ERR_PORT);
        return MPI_Finalize();
    }
    if (rank == 0 && serves) {
        OK(MPI_Open_port(MPI_INFO_NULL, port));
        OK(MPI_Publish_name("test", MPI_INFO_NULL, port));
    } else if (rank == 0) {
        OK(MPI_Lookup_name("test", within("50"), port));
    }
    if (!strcmp(role, "dying-server")) {
        puts(port);
        fflush(stdout);
        raise(SIGKILL);
    } else if (!strcmp(role, "dying-client")) {
        OK(MPI_Comm_connect(port, MPI_INFO_NULL, 0, world, &inter));
        raise(SIGKILL);
    } else if (!strcmp(role, "crashing-client")) {
        /* It dies in the middle of writing a message, to a rank that has had few enough to lend it no ring. */
        OK(MPI_Comm_connect(port, MPI_INFO_NULL, 0, world, &inter));
        MPI_Send(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1000, MPI_BYTE, 1, 0, inter);
    } else if (!strcmp(role, "survivor")) {
        OK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, world, &inter));
        /* With no helper thread, this rank hears of the client only when that is dead. */
        if (rank == 1 && getenv("HEADWAY_PROGRESS")) usleep(300000);
        FAILS(MPI_Recv(&byte, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
        OK(MPI_Comm_disconnect(&inter));
    }
    rounds(serves, argc > 2 ? atoi(argv[2]) : 1);
    return MPI_Finalize();
}
