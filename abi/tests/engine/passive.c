/* Windows with targets that do not help, that die, or that are many.
 * usage: passive unaided [forbid] | fair | crowd | merged | stuck | death target|exclusive|shared FLAVOR */
#include <time.h>

#include "../c/flavors.h"
#include "forbid.h"

enum { N = 50000 };
static long values[N], one = 1;

static void add_one(struct window w, int lock, int target, int index) {
    MPI_Win_lock(lock, target, 0, w.win);
    MPI_Accumulate(&one, 1, MPI_LONG, target, w.at[target] + 8 * index, 1, MPI_LONG, MPI_SUM, w.win);
    MPI_Win_unlock(target, w.win);
}

/* Rank 1 computes, sleeps or polls another window until rank 0 has finished whole epochs on it. */
static void unaided(void) {
    struct window polled = open_window(MPI_COMM_SELF, ALLOCATED, 8);
    MPI_Win_lock_all(0, polled.win);
    for (int flavor = 0; flavor < FLAVORS; flavor++) {
        struct window w = open_window(MPI_COMM_WORLD, flavor, sizeof values + 8);
        for (long way = 0, old; way < 3; way++) {
            MPI_Barrier(MPI_COMM_WORLD);
            while (rank == 1 && ((volatile long *)w.base)[N] == way) {
                if (way == 1) usleep(2000);
                if (way == 2) MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, 0, MPI_SUM, polled.win), MPI_Win_flush(0, polled.win);
            }
            if (rank != 0) continue;
            for (int n = 0; n < N; n++) values[n] = n + way;
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w.win);
            MPI_Put(values, N, MPI_LONG, 1, w.at[1], N, MPI_LONG, w.win), MPI_Win_flush(1, w.win);
            MPI_Accumulate(values, N, MPI_LONG, 1, w.at[1], N, MPI_LONG, MPI_SUM, w.win), MPI_Win_flush(1, w.win);
            MPI_Get(values, N, MPI_LONG, 1, w.at[1], N, MPI_LONG, w.win);
            MPI_Win_unlock(1, w.win);
            for (int n = 0; n < N; n++) EQUAL(values[n], 2 * (n + way));
            add_one(w, MPI_LOCK_SHARED, 1, N);
        }
        close_window(w);
    }
    MPI_Win_unlock_all(polled.win), close_window(polled);
}

/* Shared holders that always overlap let an exclusive one in, and a rank that waits for a lock sleeps. */
static void fair(void) {
    struct window w = open_window(MPI_COMM_WORLD, ALLOCATED, 8);
    for (long turn = 0, seen = 0; rank != 0 && !seen; turn++) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w.win);
        if (turn == 0) MPI_Barrier(MPI_COMM_WORLD);
        MPI_Get(&seen, 1, MPI_LONG, 1, 0, 1, MPI_LONG, w.win), usleep(7000 + 3100 * rank);
        MPI_Win_unlock(1, w.win);
    }
    if (rank == 0) MPI_Barrier(MPI_COMM_WORLD), add_one(w, MPI_LOCK_EXCLUSIVE, 1, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w.win);
    MPI_Barrier(MPI_COMM_WORLD);
    clock_t before = clock();
    if (rank == 0) usleep(400000), MPI_Win_unlock(1, w.win);
    else add_one(w, MPI_LOCK_EXCLUSIVE, 1, 0);
    CHECK(clock() - before < CLOCKS_PER_SEC / 20);
    close_window(w);
}

/* All ranks count at the last one, under locks of each sort. */
static void count(MPI_Comm comm) {
    int me, ranks;
    MPI_Comm_rank(comm, &me), MPI_Comm_size(comm, &ranks);
    for (int flavor = 0, last = ranks - 1; flavor < FLAVORS; flavor++) {
        struct window w = open_window(comm, flavor, 8);
        add_one(w, MPI_LOCK_EXCLUSIVE, last, 0);
        if (me % 16 == 0) MPI_Win_lock_all(0, w.win);
        else MPI_Win_lock(me % 2 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, last, 0, w.win);
        MPI_Accumulate(&one, 1, MPI_LONG, last, w.at[last], 1, MPI_LONG, MPI_SUM, w.win);
        OK(me % 16 == 0 ? MPI_Win_unlock_all(w.win) : MPI_Win_unlock(last, w.win));
        MPI_Barrier(comm);
        EQUAL(*(long *)w.base, me == last ? 2 * ranks : 0);
        close_window(w);
    }
}

static void merged(char **argv) {
    MPI_Comm between, both;
    MPI_Comm_get_parent(&between);
    int is_child = between != MPI_COMM_NULL;
    if (!is_child) MPI_Comm_spawn(argv[0], argv + 1, 3, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &between, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(between, is_child, &both);
    count(both);
    MPI_Comm_free(&both), MPI_Comm_disconnect(&between);
}

static void stuck(void) {
    struct window w = open_window(MPI_COMM_WORLD, ALLOCATED, 8);
    MPI_Win_set_name(w.win, "tally");
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, w.win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, w.win);
    MPI_Win_fence(0, w.win);
}

/* Rank 1 leaves by `exec`, so that the launcher lets the others live. Rank 0 must get an error. */
static void death(const char *role, int flavor) {
    struct window w = open_window(MPI_COMM_WORLD, flavor, 8);
    int is_target = strcmp(role, "target") == 0, code;
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
    if (rank == 0 && is_target) OK(MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w.win));
    if (rank == 1 && !is_target) OK(MPI_Win_lock(*role == 's' ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 2, 0, w.win));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != 1) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    for (int n = 1; rank == 1 && n < size; n++) MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) execlp("sleep", "sleep", "60", NULL);
    while (rank != 0) pause();
    do code = is_target ? MPI_Put(&one, 1, MPI_LONG, 1, w.at[1], 1, MPI_LONG, w.win) : MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, w.win);
    while (is_target && !code && !(code = MPI_Win_flush(1, w.win)));
    FAILS(code, MPI_ERR_PROC_ABORTED), CHECK(explains(code, "rank 1"));
    MPI_Abort(MPI_COMM_WORLD, 42);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    start(MPI_THREAD_SINGLE);
#define IS(name) (strcmp(argv[1], name) == 0)
    if (IS("unaided") && argc > 2) forbid(SYS_process_vm_readv), forbid(SYS_process_vm_writev);
    if (IS("unaided")) unaided();
    else if (IS("fair")) fair();
    else if (IS("crowd")) count(MPI_COMM_WORLD);
    else if (IS("merged")) merged(argv);
    else if (IS("stuck")) stuck();
    else CHECK(IS("death") && argc == 4), death(argv[2], atoi(argv[3]));
    return MPI_Finalize();
}
