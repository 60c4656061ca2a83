/* Buffered sends, exchanges in place, and MPI_Alloc_mem. ranks: 1 2 5, modes: all */
#include <stdint.h>

#include "check.h"

enum { LARGE = 1 << 18 };
static int *data, next, previous;

static void fill(int seed) {
    for (int i = 0; i < LARGE; i++)
        data[i] = seed + i;
}

static void expect(int seed, int step) {
    for (int i = 0; i < LARGE; i += step)
        CHECK(data[i] == seed + i);
}

static void buffered_sends(void) {
    static char room[2 * (LARGE * sizeof(int) + MPI_BSEND_OVERHEAD)];
    MPI_Request request;
    void *address;
    int bytes;
    MPI_Count large_bytes;
    FAILS(MPI_Bsend(data, 1, MPI_INT, next, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    OK(MPI_Bsend(data, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD));
    OK(MPI_Buffer_attach(room, sizeof room));
    FAILS(MPI_Buffer_attach(room, sizeof room), MPI_ERR_BUFFER);
    fill(0);
    OK(MPI_Bsend(data, LARGE, MPI_INT, next, 0, MPI_COMM_WORLD));
    fill(1);
    OK(MPI_Ibsend(data, LARGE, MPI_INT, next, 0, MPI_COMM_WORLD, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));

    OK(MPI_Comm_attach_buffer(MPI_COMM_WORLD, MPI_BUFFER_AUTOMATIC, 0));
    OK(MPI_Bsend_init(data, LARGE, MPI_INT, next, 0, MPI_COMM_WORLD, &request));
    for (int seed = 2; seed < 5; seed++) {
        fill(seed);
        OK(MPI_Start(&request));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    OK(MPI_Request_free(&request));
    OK(MPI_Comm_iflush_buffer(MPI_COMM_WORLD, &request));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    for (int seed = 0; seed < 5; seed++) {
        OK(MPI_Recv(data, LARGE, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        expect(seed, 1);
    }
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Comm_detach_buffer_c(MPI_COMM_WORLD, &address, &large_bytes));
    CHECK(address == MPI_BUFFER_AUTOMATIC);
    OK(MPI_Buffer_flush());
    OK(MPI_Buffer_detach(&address, &bytes));
    CHECK(address == room && bytes == sizeof room);
}

static void exchanges(void) {
    MPI_Datatype even;
    MPI_Request request;
    MPI_Status status;
    int count;
    OK(MPI_Type_vector(LARGE / 2, 1, 2, MPI_INT, &even));
    OK(MPI_Type_commit(&even));
    fill(rank);
    OK(MPI_Sendrecv_replace(data, 1, even, next, 1, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &status));
    expect(previous, 2);
    CHECK(status.MPI_SOURCE == previous && data[1] == rank + 1);

    OK(MPI_Isendrecv_replace(data, 1, even, previous, 2, next, MPI_ANY_TAG, MPI_COMM_WORLD, &request));
    OK(MPI_Type_free(&even));
    OK(MPI_Wait(&request, &status));
    OK(MPI_Get_count(&status, MPI_INT, &count));
    expect(rank, 1);
    CHECK(status.MPI_SOURCE == next && status.MPI_TAG == 2 && count == LARGE / 2);

    int to = rank + 1 < size ? next : MPI_PROC_NULL, from = rank ? previous : MPI_PROC_NULL, heard = -9;
    OK(MPI_Isendrecv(&rank, 1, MPI_INT, to, 3, &heard, 1, MPI_INT, from, 3, MPI_COMM_WORLD, &request));
    OK(MPI_Wait(&request, &status));
    CHECK(status.MPI_SOURCE == from && heard == (rank ? previous : -9));

    OK(MPI_Isendrecv(data, 2, MPI_INT, next, 4, &heard, 1, MPI_INT, previous, 4, MPI_COMM_WORLD, &request));
    FAILS(MPI_Wait(&request, &status), MPI_ERR_TRUNCATE);
    FAILS(MPI_Sendrecv_replace(data, 1, MPI_INT, size, 0, 0, 0, MPI_COMM_WORLD, &status), MPI_ERR_RANK);
}

int main(void) {
    MPI_Info info;
    void *too_much;
    start(MPI_THREAD_SINGLE);
    return_errors();
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", " 8192"));
    OK(MPI_Alloc_mem(LARGE * sizeof *data, info, &data));
    CHECK((uintptr_t)data % 8192 == 0);
    OK(MPI_Info_free(&info));
    FAILS(MPI_Alloc_mem(INTPTR_MAX, MPI_INFO_NULL, &too_much), MPI_ERR_NO_MEM);

    buffered_sends();
    exchanges();

    FAILS(MPI_Free_mem(data + 1), MPI_ERR_BASE);
    OK(MPI_Free_mem(data));
    return MPI_Finalize();
}
