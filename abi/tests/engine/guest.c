/* The library is a guest: it works under 1 kHz signals without SA_RESTART, across fork and system, and
 * beside OpenMP threads on every core. It installs no handler and leaks no descriptor to a child. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <omp.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../c/check.h"

enum { LARGE = 1 << 20, DESCRIPTORS = 256 };
static char out[LARGE], in[LARGE];
static volatile sig_atomic_t signals, on_a_foreign_thread;
static _Thread_local int is_ours;

static void count(int signal) {
    signals += signal == SIGALRM;
    on_a_foreign_thread |= !is_ours;
}

static void exchange(int round, int len, int pause) {
    MPI_Request requests[2];
    memset(out, round + rank, len);
    MPI_Irecv(in, len, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[0]);
    for (double start = MPI_Wtime(); rank == round % 2 && MPI_Wtime() - start < pause * 1e-3;) {}
    MPI_Isend(out, len, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(in[0] == (char)(round + !rank) && in[len - 1] == in[0]);
}

int main(void) {
    int was_open[DESCRIPTORS], status;
    struct sigaction before[NSIG] = {0}, after, handler = {.sa_handler = count};
    is_ours = 1;
    sigaction(SIGALRM, &handler, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int signal = 1; signal < NSIG; signal++) sigaction(signal, NULL, &before[signal]);
    for (int fd = 0; fd < DESCRIPTORS; fd++) was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    start(MPI_THREAD_FUNNELED);

    for (int round = 0; round < 60; round++) exchange(round, round % 3 ? 8 : LARGE, round % 7);
    CHECK(signals > 0 && !on_a_foreign_thread);
    for (int signal = 1; signal < NSIG; signal++)
        if (sigaction(signal, NULL, &after) == 0) CHECK(after.sa_handler == before[signal].sa_handler);
    for (int fd = 0; fd < DESCRIPTORS; fd++) CHECK(was_open[fd] || fcntl(fd, F_GETFD) & FD_CLOEXEC);

    for (int round = 0; round < 4; round++) {
        pid_t child = fork();
        if (child == 0) exit(7);
        exchange(round, LARGE, 3);
        while (waitpid(child, &status, 0) < 0) {}
        EQUAL(WEXITSTATUS(status), 7);
        EQUAL(WEXITSTATUS(system("exit 5")), 5);
    }

    MPI_Request request;
    memset(in, 0, LARGE), memset(out, 1, LARGE);
    if (rank == 1) MPI_Irecv(in, LARGE, MPI_BYTE, 0, 1, MPI_COMM_WORLD, &request);
    else MPI_Isend(out, LARGE, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &request);
    const char *progress = getenv("HEADWAY_PROGRESS");
    if (!progress || strcmp(progress, "manual") != 0) {
#pragma omp parallel
        while (rank == 1 && ((volatile char *)in)[LARGE - 1] == 0) {}
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
