/* What a rank does while nothing happens, and how a program changes that. Run it with the default settings. */
#include <mpi-ext.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "process.h"

static long wake_ups(void) { return over_threads("voluntary_ctxt_switches:"); }

/* Rank 0 computes nothing and calls nothing, with or without a receive that nobody answers. */
static void is_quiet(void) {
    usleep(300000);
    long before = wake_ups();
    double start = MPI_Wtime();
    sleep(1);
    CHECK(wake_ups() - before - 1 <= 10 * (MPI_Wtime() - start));
}

static long page_faults(void) {
    struct rusage use;
    getrusage(RUSAGE_SELF, &use);
    return use.ru_minflt;
}

/* A rank that waits wakes once for each check, its helper not at all, and neither lists what is posted. */
static void waits_quietly(int waiter) {
    enum { POSTED = 200000 };
    static MPI_Request never[POSTED];
    for (int n = 0; n < POSTED; n++) MPI_Irecv(NULL, 0, MPI_INT, 0, 2, MPI_COMM_WORLD, &never[n]);
    long faults = page_faults();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        usleep(700000);
        double start = MPI_Wtime();
        long before = over_threads_of(waiter, "voluntary_ctxt_switches:");
        usleep(1200000);
        CHECK(over_threads_of(waiter, "voluntary_ctxt_switches:") - before <= 2 + 2.5 * (MPI_Wtime() - start));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(page_faults() - faults < 100);
    for (int n = 0; n < POSTED; n++) MPI_Cancel(&never[n]), MPI_Wait(&never[n], MPI_STATUS_IGNORE);
}

/* How often rank 0 goes to sleep while it waits for a late message. */
static long sleeps_while_waiting(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    long before = figure("/proc/thread-self/status", "voluntary_ctxt_switches:");
    if (rank == 1) usleep(200000);
    MPI_Barrier(MPI_COMM_WORLD);
    return figure("/proc/thread-self/status", "voluntary_ctxt_switches:") - before;
}

static long threads(void) { return figure("/proc/self/status", "Threads:"); }

/* A thread that has been joined may still be listed for a moment. */
static void await_threads(long wanted) {
    while (threads() != wanted) usleep(1000);
}

int main(void) {
    MPI_Request request;
    int pid = getpid();
    start(MPI_THREAD_SINGLE);
    return_errors();
    CHECK(figure("/proc/self/status", "VmRSS:") < 16 << 10);
    EQUAL(threads(), 2);
    if (rank == 0) MPI_Irecv(&pid, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    is_quiet();
    MPI_Barrier(MPI_COMM_WORLD);

    /* A rank that is stopped, as by a debugger, is not dead, however often the other looks. */
    if (rank == 1) {
        MPI_Send(&pid, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        raise(SIGSTOP);
        OK(MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD));
    } else {
        int flag = 0;
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Irecv(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, &request);
        for (int tenths = 0; !flag; tenths++) {
            if (tenths >= 12) kill(pid, SIGCONT);
            usleep(100000);
            OK(MPI_Test(&request, &flag, MPI_STATUS_IGNORE));
        }
    }

    waits_quietly(pid);
    OK(MPIX_Headway_set("progress", "manual"));
    await_threads(1);
    long asleep = sleeps_while_waiting();
    OK(MPIX_Headway_set(" Wait ", "POLL\r\n"));
    CHECK(explains(MPIX_Headway_set("wait", "spin"), "adaptive"));
    CHECK(explains(MPIX_Headway_set("progress", "dedicated:1000"), "1000"));
    long polling = sleeps_while_waiting();
    CHECK(rank == 1 || (asleep > 0 && polling == 0));
    EQUAL(threads(), 1);
    OK(MPIX_Headway_set("progress", "interrupt"));
    EQUAL(threads(), 2);
    return MPI_Finalize();
}
