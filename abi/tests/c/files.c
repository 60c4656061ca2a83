/* Every way to read and write a file. ranks: 1 3 */
#include "files.h"

#include <pthread.h>

enum { N = 6000, HOLE = -1 };
enum Form { AT, OWN, I_AT, I_OWN, AT_ALL, ALL, I_AT_ALL, I_ALL, SPLIT_AT, SPLIT, FORMS };

#define ACCESS(way)                                                                                      \
    static long way##_in(enum Form form, MPI_File file, int *data, int n, MPI_Datatype type) {           \
        MPI_Request request = MPI_REQUEST_NULL;                                                          \
        MPI_Status status;                                                                               \
        MPI_File_seek(file, 0, MPI_SEEK_SET);                                                            \
        switch (form) {                                                                                  \
        case AT: MPI_File_##way##_at(file, 0, data, n, type, &status); break;                            \
        case OWN: MPI_File_##way##_c(file, data, n, type, &status); break;                               \
        case I_AT: MPI_File_i##way##_at(file, 0, data, n, type, &request); break;                        \
        case I_OWN: MPI_File_i##way(file, data, n, type, &request); break;                               \
        case AT_ALL: MPI_File_##way##_at_all(file, 0, data, n, type, &status); break;                    \
        case ALL: MPI_File_##way##_all(file, data, n, type, &status); break;                             \
        case I_AT_ALL: MPI_File_i##way##_at_all(file, 0, data, n, type, &request); break;                \
        case I_ALL: MPI_File_i##way##_all(file, data, n, type, &request); break;                         \
        case SPLIT_AT:                                                                                   \
            MPI_File_##way##_at_all_begin(file, 0, data, n, type);                                       \
            MPI_File_##way##_at_all_end(file, data, &status);                                            \
            break;                                                                                       \
        default: MPI_File_##way##_all_begin(file, data, n, type), MPI_File_##way##_all_end(file, data, &status); \
        }                                                                                                \
        if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);                                    \
        MPI_Offset position;                                                                             \
        MPI_File_get_position(file, &position);                                                          \
        EQUAL(position, form == OWN || form == I_OWN || form == ALL || form == I_ALL || form == SPLIT ? n : 0); \
        return count_of(&status, MPI_INT);                                                               \
    }
ACCESS(read)
ACCESS(write)

/* The ranks take turns, and one turn is nobody's. Odd ranks have gaps in memory too. */
static void interleaved(int block, const char *datarep) {
    int turns = size + 1, step = 1 + rank % 2, total = N * turns, swapped = strcmp(datarep, "native") != 0;
    int *whole = malloc(total * sizeof(int)), data[2 * (N + 9)];
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, step * sizeof(int), &spaced), MPI_Type_commit(&spaced);
    MPI_File file = open_as(NEW);
    hint(file, "cb_buffer_size", "8192"), hint(file, "cb_nodes", "2"), hint(file, "ind_rd_buffer_size", "5000");
    memset(whole, HOLE, total * sizeof(int));
    MPI_File_write_at_all(file, 0, whole, rank == 0 ? total : 0, MPI_INT, MPI_STATUS_IGNORE);
    take_turns(file, MPI_INT, sizeof(int), block, turns, datarep);
    for (enum Form form = 0; form < FORMS; form++) {
        for (int i = 0; i < N; i++) data[i * step] = (form * size + rank) * N + i;
        EQUAL(write_in(form, file, data, N, spaced), N);
        MPI_Barrier(WORLD);
        EQUAL(peek(whole, total * sizeof(int), 0), total * sizeof(int));
        for (int at = 0; at < total; at++) {
            int owner = at / block % turns, i = at / block / turns * block + at % block;
            EQUAL(swapped ? (int)__builtin_bswap32(whole[at]) : whole[at], owner == size ? HOLE : ((int)form * size + owner) * N + i);
        }
        memset(data, HOLE, sizeof data);
        EQUAL(read_in(form, file, data, N + 9, spaced), N);
        for (int i = 0; i < (N + 9) * step; i++) EQUAL(data[i], i % step || i >= N * step ? HOLE : ((int)form * size + rank) * N + i / step);
        MPI_Barrier(WORLD);
    }
    MPI_Offset position, byte;
    MPI_File_seek(file, -1, MPI_SEEK_END), MPI_File_get_position(file, &position);
    MPI_File_get_byte_offset(file, position, &byte);
    EQUAL(position, N - 1);
    EQUAL(byte, (total - (turns - 1 - rank) * block - 1) * sizeof(int));
    MPI_File_close(&file), MPI_Type_free(&spaced), free(whole);
    CHECK(file == MPI_FILE_NULL && access(path, F_OK) != 0);
    MPI_Barrier(WORLD);
}

enum { RECORDS = 20 };
static void *append_records(void *file) {
    for (int i = 0; i < RECORDS; i += 2) {
        MPI_Request request;
        MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_iwrite_shared(file, &rank, 1, MPI_INT, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void shared_pointer(void) {
    MPI_File file = open_as(NEW);
    MPI_Offset position;
    MPI_Request request;
    pthread_t thread;
    int pair[2] = {rank, -rank}, got[2], sum = 0;
    MPI_File_set_view(file, 12, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    pthread_create(&thread, NULL, append_records, file), append_records(file), pthread_join(thread, NULL);
    MPI_File_write_ordered(file, pair, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_ordered_begin(file, pair, 1, MPI_INT), MPI_File_write_ordered_end(file, pair, MPI_STATUS_IGNORE);
    MPI_File_get_position_shared(file, &position);
    EQUAL(position, (2 * RECORDS + 3) * size);
    peek(got, sizeof got, 12 + (2 * RECORDS * size + 2 * rank) * sizeof(int));
    CHECK(got[0] == rank && got[1] == -rank);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    for (int i = 0; i < RECORDS; i++) {
        MPI_File_read_shared(file, got, 1, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_iread_shared(file, got + 1, 1, MPI_INT, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
        sum += got[0] + got[1];
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    EQUAL(sum, RECORDS * size * (size - 1));
    MPI_File_read_ordered(file, got, 2, MPI_INT, MPI_STATUS_IGNORE);
    EQUAL(got[1], -rank);
    MPI_File_seek_shared(file, -size, MPI_SEEK_END);
    MPI_File_read_ordered_begin(file, got + 1, 1, MPI_INT), MPI_File_read_ordered_end(file, got + 1, MPI_STATUS_IGNORE);
    EQUAL(got[1], rank);
    MPI_File_close(&file);
}

static void sizes_and_modes(void) {
    MPI_File file = open_as(MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR);
    MPI_Offset len, far = (5LL << 30) + 8 * rank;
    MPI_Datatype etype, filetype;
    char datarep[MPI_MAX_DATAREP_STRING];
    long long word;
    MPI_File_write_at_all(file, far, &far, 1, MPI_OFFSET, MPI_STATUS_IGNORE);
    peek(&word, 8, far), EQUAL(word, far);
    MPI_File_set_size(file, 10), MPI_File_get_size(file, &len), EQUAL(len, 10);
    MPI_File_preallocate(file, 100), MPI_File_preallocate(file, 50), MPI_File_get_size(file, &len), EQUAL(len, 100);
    MPI_File_sync(file), MPI_File_close(&file);

    file = open_as(MPI_MODE_RDONLY | MPI_MODE_APPEND);
    MPI_File_get_position(file, &len), EQUAL(len, 100);
    MPI_File_close(&file);
    file = open_as(MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL);
    MPI_File_write_ordered(file, "ab", 2, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "External32", MPI_INFO_NULL);
    MPI_File_get_view(file, &len, &etype, &filetype, datarep);
    CHECK(len == 100 + 2 * size && etype == MPI_INT && filetype == MPI_INT && strcmp(datarep, "External32") == 0);
    MPI_File_close(&file);
    if (rank == 0) MPI_File_delete(name, MPI_INFO_NULL), CHECK(access(path, F_OK) != 0);
}

/* All ranks write the same small pieces, and each read must see one rank's. */
static void atomic_mode(void) {
    MPI_File file = open_as(NEW);
    MPI_Datatype spaced;
    int data[300], flag;
    MPI_Type_create_resized(MPI_INT, 0, 8, &spaced), MPI_Type_commit(&spaced);
    MPI_File_set_view(file, 0, MPI_INT, spaced, "native", MPI_INFO_NULL), MPI_Type_free(&spaced);
    MPI_File_set_atomicity(file, 1), MPI_File_get_atomicity(file, &flag), CHECK(flag);
    for (int round = 0; round < 3 * FORMS; round++) {
        for (int i = 0; i < 300; i++) data[i] = round * size + rank;
        write_in(round % FORMS, file, data, 300, MPI_INT);
        EQUAL(read_in(OWN, file, data, 300, MPI_INT), 300);
        for (int i = 1; i < 300; i++) EQUAL(data[i], data[0]);
    }
    MPI_File_close(&file);
}

/* A long has 4 bytes in external32, and a struct no padding. */
static void external_structs(void) {
    struct { long value; int index; } out[2] = {{-2, rank}, {258, 7}}, in[3] = {{0}};
    unsigned char bytes[16];
    MPI_Status status;
    MPI_File file = open_as(NEW);
    take_turns(file, MPI_LONG_INT, 8, 2, size, "external32");
    MPI_File_write_all(file, out, 2, MPI_LONG_INT, MPI_STATUS_IGNORE);
    peek(bytes, 16, 16 * rank);
    CHECK(memcmp(bytes, (unsigned char[]){255, 255, 255, 254, 0, 0, 0, rank, 0, 0, 1, 2, 0, 0, 0, 7}, 16) == 0);
    MPI_File_read_at_all(file, 0, in, 3, MPI_LONG_INT, &status);
    CHECK(count_of(&status, MPI_LONG_INT) == 2 && in[0].value == -2 && in[0].index == rank && in[1].value == 258);
    MPI_File_close(&file);
}

/* Stores an int as a long long, plus what `state` points to. */
static int wide_extent(MPI_Datatype type, MPI_Aint *extent, void *state) { return *extent = 8, type == MPI_INT && state ? 0 : 1; }
static int native_extent(MPI_Datatype type, MPI_Aint *extent, void *state) { return *extent = 4, type == MPI_INT && !state ? 0 : 1; }
static int widen(void *ints, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state) {
    for (int i = 0; i < count; i++) ((long long *)stored)[i] = ((int *)ints)[position + i] + *(int *)state;
    return type == MPI_INT ? 0 : 1;
}
static int narrow(void *ints, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state) {
    for (int i = 0; i < count; i++) ((int *)ints)[position + i] = ((long long *)stored)[i] - *(int *)state;
    return type == MPI_INT ? 0 : 1;
}

/* Rank 0 has more batches to convert than the others. */
static void registered(void) {
    static int bias = 1000;
    int n = rank == 0 ? 600000 : 1000, *data = malloc(n * sizeof(int));
    long long stored;
    MPI_Register_datarep("wide", narrow, widen, wide_extent, &bias);
    MPI_Register_datarep_c("same", MPI_CONVERSION_FN_NULL_C, MPI_CONVERSION_FN_NULL_C, native_extent, NULL);
    MPI_File file = open_as(NEW);
    take_turns(file, MPI_INT, 8, 500, size, "wide");
    for (enum Form form = ALL; form <= I_AT_ALL; form++) {
        for (int i = 0; i < n; i++) data[i] = i + form;
        write_in(form, file, data, n, MPI_INT);
        peek(&stored, 8, 8 * ((n / 500LL - 1) * size * 500 + rank * 500 + 499)), EQUAL(stored, n - 1 + form + bias);
        memset(data, 0, n * sizeof(int));
        EQUAL(read_in(form, file, data, n, MPI_INT), n);
        for (int i = 0; i < n; i++) EQUAL(data[i], i + form);
    }
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "same", MPI_INFO_NULL);
    read_in(AT, file, data, 1, MPI_INT), EQUAL(data[0], I_AT_ALL + bias);
    MPI_File_close(&file), free(data);
}

int main(void) {
    start_files(MPI_THREAD_MULTIPLE);
    interleaved(3, "native"), interleaved(N, "native"), interleaved(50, "external32");
    shared_pointer(), sizes_and_modes(), atomic_mode(), external_structs(), registered();
    MPI_Finalize();
}
