/* A window of each flavor, behind one face. */
#pragma once
#include "check.h"

enum { CREATED, ALLOCATED, SHARED, DYNAMIC, FLAVORS };

struct window {
    MPI_Win win;
    int flavor;
    char *base;
    /* For each rank, the displacement of its first byte. */
    MPI_Aint *at;
};

/* This rank's part is `len` zeros, and displacements count bytes. */
static inline struct window open_window(MPI_Comm comm, int flavor, MPI_Aint len) {
    int ranks;
    MPI_Comm_size(comm, &ranks);
    struct window w = {.flavor = flavor, .at = calloc(ranks, sizeof(MPI_Aint))};
    if (flavor == ALLOCATED) OK(MPI_Win_allocate(len, 1, MPI_INFO_NULL, comm, &w.base, &w.win));
    else if (flavor == SHARED) OK(MPI_Win_allocate_shared(len, 1, MPI_INFO_NULL, comm, &w.base, &w.win));
    else w.base = calloc(len + 1, 1);
    if (flavor == CREATED) OK(MPI_Win_create(w.base, len, 1, MPI_INFO_NULL, comm, &w.win));
    if (flavor == DYNAMIC) {
        MPI_Aint mine;
        OK(MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &w.win));
        OK(MPI_Win_attach(w.win, w.base, len));
        MPI_Get_address(w.base, &mine);
        MPI_Allgather(&mine, 1, MPI_AINT, w.at, 1, MPI_AINT, comm);
    }
    return w;
}

static inline void close_window(struct window w) {
    OK(MPI_Win_free(&w.win));
    CHECK(w.win == MPI_WIN_NULL);
    if (w.flavor == CREATED || w.flavor == DYNAMIC) free(w.base);
    free(w.at);
}
