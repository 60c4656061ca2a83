/* Derived datatypes in messages from rank 0 to rank 1, or to itself if it is alone.
 * ranks: 1 2, modes: all */
#include "check.h"

#include <sys/resource.h>

static int last;

/* Frees both types while the message is under way, and returns its count of basic values. */
static int move(const void *from, int count, MPI_Datatype sent, void *to, int room, MPI_Datatype received) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Datatype ends[2];
    int values;
    MPI_Type_commit(&sent);
    MPI_Type_commit(&received);
    MPI_Type_dup(sent, &ends[0]);
    MPI_Type_dup(received, &ends[1]);
    MPI_Isend(from, count, ends[0], rank == 0 ? last : MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(to, room, ends[1], rank == last ? 0 : MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Type_free(&ends[0]);
    MPI_Type_free(&ends[1]);
    MPI_Waitall(2, requests, statuses);
    MPI_Get_elements(&statuses[1], received, &values);
    return values;
}

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Blocks of 3 ints in every 4 arrive as blocks of 5 in every 7, so frames cut through both. */
static void strides_differ_at_each_end(int groups) {
    int *from = malloc(sizeof(int) * 20 * groups), *to = malloc(sizeof(int) * 21 * groups);
    for (int i = 0; i < 20 * groups; i++) from[i] = i % 4 < 3 ? i / 4 * 3 + i % 4 : -2;
    for (int i = 0; i < 21 * groups; i++) to[i] = -1;
    long before = peak_kib();
    MPI_Datatype sent, received;
    MPI_Type_vector(5 * groups, 3, 4, MPI_INT, &sent);
    MPI_Type_vector(3 * groups, 5, 7, MPI_INT, &received);
    int values = move(from, 1, sent, to, 1, received);
    CHECK(peak_kib() - before < 24 << 10); /* The largest message has 57 MiB, and is never copied whole. */
    if (rank == last) {
        CHECK(values == 15 * groups);
        for (int i = 0; i < 21 * groups; i++) CHECK(to[i] == (i % 7 < 5 ? i / 7 * 5 + i % 7 : -1));
    }
    MPI_Type_free(&sent);
    MPI_Type_free(&received);
    free(from);
    free(to);
}

static void addresses_count_from_bottom_and_a_message_may_end_early(void) {
    static double weight = 2.5;
    char kind = 'k';
    struct { char kind; double weight; int unsent; } cell = {0, 0, 7};
    MPI_Aint places[2], offsets[] = {0, 8, 16};
    MPI_Datatype sent, received, types[] = {MPI_CHAR, MPI_DOUBLE, MPI_INT};
    MPI_Get_address(&kind, &places[0]);
    MPI_Get_address(&weight, &places[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, places, types, &sent);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, offsets, types, &received);
    int values = move(MPI_BOTTOM, 1, sent, &cell, 1, received);
    CHECK(rank != last || (values == 2 && cell.kind == 'k' && cell.weight == 2.5 && cell.unsent == 7));
    MPI_Type_free(&sent);
    MPI_Type_free(&received);
}

static void packed_bytes_are_a_message(void) {
    struct { double value; int index; } pairs[2] = {{0.5, 1}, {1.5, 2}}, got[2] = {{0, 0}, {0, 0}};
    char packed[64];
    int position = 0, size;
    MPI_Pack(&pairs[0], 1, MPI_DOUBLE_INT, packed, sizeof packed, &position, MPI_COMM_WORLD);
    MPI_Pack(&pairs[1], 1, MPI_DOUBLE_INT, packed, sizeof packed, &position, MPI_COMM_WORLD);
    MPI_Pack_size(2, MPI_DOUBLE_INT, MPI_COMM_WORLD, &size);
    CHECK(position == 24 && size == 24);
    move(packed, position, MPI_PACKED, got, 2, MPI_DOUBLE_INT);
    CHECK(rank != last || (got[0].index == 1 && got[1].value == 1.5 && got[1].index == 2));
    position = 12;
    MPI_Unpack(packed, size, &position, got, 1, MPI_DOUBLE_INT, MPI_COMM_WORLD);
    CHECK(position == 24 && got[0].value == 1.5 && got[0].index == 2);
}

static void external32_is_big_endian(void) {
    long values[] = {0x01020304, -2}, got[2];
    unsigned char packed[8];
    MPI_Aint position = 0, size;
    MPI_Pack_external_size("external32", 2, MPI_LONG, &size);
    MPI_Pack_external("external32", values, 2, MPI_LONG, packed, sizeof packed, &position);
    CHECK(size == 8 && position == 8 && memcmp(packed, "\1\2\3\4\377\377\377\376", 8) == 0);
    position = 0;
    MPI_Unpack_external("external32", packed, sizeof packed, &position, got, 2, MPI_LONG);
    CHECK(position == 8 && got[0] == values[0] && got[1] == values[1]);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    last = size - 1;
    for (int groups = 1; groups <= 1000000; groups *= 10) strides_differ_at_each_end(groups);
    addresses_count_from_bottom_and_a_message_may_end_early();
    packed_bytes_are_a_message();
    external32_is_big_endian();
    return MPI_Finalize();
}
