/* What a window refuses, and its attributes, hints and error handler. ranks: 1 2, modes: all */
#include <stdint.h>

#include "flavors.h"

enum { LEN = 200000 };
static char ones[LEN + 8];
static int other, handled, deleted;

/* The first error of a call and of the flush after it: only the target knows what is attached. */
static int flushed(int code, struct window w) { return code ? code : MPI_Win_flush(other, w.win); }

static void ranges(struct window w) {
    MPI_Datatype backwards;
    MPI_Aint at = w.at[other];
    long old = 7;
    MPI_Type_vector(2, 1, -8, MPI_CHAR, &backwards), MPI_Type_commit(&backwards);
    OK(MPI_Win_lock_all(0, w.win));
    FAILS(flushed(MPI_Put(ones, LEN + 1, MPI_CHAR, other, at, LEN + 1, MPI_CHAR, w.win), w), MPI_ERR_RMA_RANGE);
    FAILS(flushed(MPI_Put(ones, 8, MPI_CHAR, other, at + LEN - 7, 8, MPI_CHAR, w.win), w), MPI_ERR_RMA_RANGE);
    FAILS(flushed(MPI_Put(ones, 2, MPI_CHAR, other, at + 7, 1, backwards, w.win), w), MPI_ERR_RMA_RANGE);
    FAILS(flushed(MPI_Put(ones, 1, MPI_CHAR, other, -1, 1, MPI_CHAR, w.win), w), MPI_ERR_RMA_RANGE);
    FAILS(flushed(MPI_Get(&old, 1, MPI_LONG, other, INTPTR_MAX, 1, MPI_LONG, w.win), w), MPI_ERR_RMA_RANGE);
    FAILS(flushed(MPI_Fetch_and_op(ones, &old, MPI_LONG, other, at + LEN, MPI_SUM, w.win), w), MPI_ERR_RMA_RANGE);
    FAILS(flushed(MPI_Accumulate(ones, LEN, MPI_CHAR, other, at + 1, LEN, MPI_CHAR, MPI_SUM, w.win), w), MPI_ERR_RMA_RANGE);
    OK(flushed(MPI_Put(ones, 0, MPI_CHAR, other, at + LEN + 9, 0, MPI_CHAR, w.win), w));
    FAILS(MPI_Put(ones, 1, MPI_CHAR, size, at, 1, MPI_CHAR, w.win), MPI_ERR_RANK);
    FAILS(MPI_Put(NULL, 1, MPI_CHAR, other, at, 1, MPI_CHAR, w.win), MPI_ERR_BUFFER);
    FAILS(MPI_Put(ones, 2, MPI_CHAR, other, at, 1, MPI_CHAR, w.win), MPI_ERR_TRUNCATE);
    FAILS(MPI_Accumulate(ones, 1, MPI_DOUBLE, other, at, 1, MPI_DOUBLE, MPI_BAND, w.win), MPI_ERR_OP);
    FAILS(MPI_Accumulate(ones, 1, MPI_DOUBLE, other, at, 1, MPI_LONG, MPI_SUM, w.win), MPI_ERR_TYPE);
    FAILS(MPI_Compare_and_swap(ones, ones, &old, MPI_DOUBLE, other, at, w.win), MPI_ERR_TYPE);
    if (w.flavor == DYNAMIC) {
        MPI_Request request;
        FAILS(MPI_Win_attach(w.win, w.base + 1, 8), MPI_ERR_RMA_ATTACH);
        MPI_Barrier(MPI_COMM_WORLD);
        OK(MPI_Win_detach(w.win, w.base));
        FAILS(MPI_Win_detach(w.win, w.base), MPI_ERR_RMA_ATTACH);
        MPI_Barrier(MPI_COMM_WORLD);
        FAILS(flushed(MPI_Put(ones, 8, MPI_CHAR, other, at, 8, MPI_CHAR, w.win), w), MPI_ERR_RMA_RANGE);
        FAILS(flushed(MPI_Put(ones, LEN, MPI_CHAR, other, at, LEN, MPI_CHAR, w.win), w), MPI_ERR_RMA_RANGE);
        OK(MPI_Rget(&old, 1, MPI_LONG, other, at, 1, MPI_LONG, w.win, &request));
        FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE);
    } else {
        FAILS(MPI_Win_attach(w.win, ones, 8), MPI_ERR_RMA_FLAVOR);
    }
    OK(MPI_Win_unlock_all(w.win));
    EQUAL(old, 7);
    MPI_Type_free(&backwards);
}

static void epochs(struct window w) {
    MPI_Win win = w.win;
    char byte;
#define PUT(to) MPI_Put(ones, 1, MPI_CHAR, to, w.at[to], 1, MPI_CHAR, win)
#define OUT_OF_TURN(call) FAILS(call, MPI_ERR_RMA_SYNC)
    OUT_OF_TURN(PUT(other)), OUT_OF_TURN(MPI_Win_unlock(other, win)), OUT_OF_TURN(MPI_Win_unlock_all(win));
    OUT_OF_TURN(MPI_Win_flush(other, win)), OUT_OF_TURN(MPI_Win_complete(win)), OUT_OF_TURN(MPI_Win_wait(win));
    FAILS(MPI_Win_lock(0, other, 0, win), MPI_ERR_LOCKTYPE), FAILS(MPI_Win_fence(1, win), MPI_ERR_ASSERT);
    OK(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
    if (other != rank) OUT_OF_TURN(PUT(other)), OUT_OF_TURN(MPI_Win_flush(other, win));
    OUT_OF_TURN(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win)), OUT_OF_TURN(MPI_Win_lock_all(0, win));
    OUT_OF_TURN(MPI_Win_fence(0, win)), OUT_OF_TURN(MPI_Win_free(&win));
    OK(MPI_Win_unlock(rank, win));
    OUT_OF_TURN(PUT(rank));
    OK(MPI_Win_start(MPI_GROUP_EMPTY, 0, win));
    OUT_OF_TURN(PUT(other)), OUT_OF_TURN(MPI_Win_lock_all(0, win));
    OK(MPI_Win_complete(win)), OK(MPI_Win_fence(0, win));
    OK(MPI_Get(&byte, 1, MPI_CHAR, other, w.at[other], 1, MPI_CHAR, win));
    OUT_OF_TURN(MPI_Win_lock_all(0, win));
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    OUT_OF_TURN(PUT(other));
}

static void handle(MPI_Win *win, int *code, ...) { handled += *win != MPI_WIN_NULL && class_of(*code) == MPI_ERR_RMA_SYNC; }
static int delete(MPI_Win win, int key, void *value, void *state) { return (void)win, (void)key, deleted += value == state, MPI_SUCCESS; }

static void hint_is(MPI_Win win, const char *key, const char *wanted) {
    char value[64];
    int len = sizeof value, found;
    MPI_Info used;
    MPI_Win_get_info(win, &used), MPI_Info_get_string(used, key, &len, value, &found), MPI_Info_free(&used);
    CHECK(found && strcmp(value, wanted) == 0);
}

static void properties(void) {
    MPI_Win win;
    MPI_Info info;
    MPI_Errhandler handler;
    MPI_Aint *len;
    char name[MPI_MAX_OBJECT_NAME], *base, *told;
    int key, found, *number;
    MPI_Info_create(&info);
    MPI_Info_set(info, " Accumulate_Ordering", "WAW, rar\r\n"), MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
    OK(MPI_Win_allocate(24, 8, info, MPI_COMM_WORLD, &base, &win));
    EQUAL((uintptr_t)base % 65536, 0);
    hint_is(win, "accumulate_ordering", "rar,waw"), hint_is(win, "no_locks", "false");
    MPI_Info_set(info, "no_locks", "Yes"), MPI_Win_set_info(win, info), hint_is(win, "no_locks", "true");
    MPI_Win_get_attr(win, MPI_WIN_BASE, &told, &found), CHECK(found && told == base);
    MPI_Win_get_attr(win, MPI_WIN_SIZE, &len, &found), EQUAL(*len, 24);
    MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, &number, &found), EQUAL(*number, 8);
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &number, &found), EQUAL(*number, MPI_WIN_FLAVOR_ALLOCATE);
    MPI_Win_get_attr(win, MPI_WIN_MODEL, &number, &found), EQUAL(*number, MPI_WIN_UNIFIED);
    MPI_Win_set_name(win, "halo"), MPI_Win_get_name(win, name, &found), CHECK(strcmp(name, "halo") == 0);
    MPI_Win_create_errhandler(handle, &handler), MPI_Win_set_errhandler(win, handler), MPI_Errhandler_free(&handler);
    MPI_Win_complete(win), MPI_Win_call_errhandler(win, MPI_ERR_RMA_SYNC), EQUAL(handled, 2);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, delete, &key, name), MPI_Win_set_attr(win, key, name), MPI_Win_free_keyval(&key);
    MPI_Win stale = win;
    MPI_Win_free(&win), EQUAL(deleted, 1);

    /* All ranks hear of one rank's failure. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_Win_fence(0, stale), MPI_ERR_WIN);
    MPI_Info_set(info, "accumulate_ops", rank == 0 ? "some" : "same_op");
    FAILS(MPI_Win_allocate(8, 1, info, MPI_COMM_WORLD, &base, &win), MPI_ERR_INFO_VALUE);
    FAILS(MPI_Win_allocate(rank == 0 ? 1L << 46 : 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_NO_MEM);
    FAILS(MPI_Win_allocate_shared(INTPTR_MAX, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_NO_MEM);
    FAILS(MPI_Win_allocate(-1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_SIZE);
    FAILS(MPI_Win_create(name, 8, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_DISP);
    MPI_Info_free(&info);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    other = (rank + 1) % size;
    memset(ones, 1, sizeof ones);
    for (int flavor = 0; flavor < FLAVORS; flavor++) {
        struct window w = open_window(MPI_COMM_WORLD, flavor, LEN);
        MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
        epochs(w), ranges(w);
        MPI_Barrier(MPI_COMM_WORLD);
        for (int n = 0; n < LEN; n++) EQUAL(w.base[n], 0);
        close_window(w);
    }
    properties();
    return MPI_Finalize();
}
