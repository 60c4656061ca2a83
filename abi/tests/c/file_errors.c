/* Bad input and failing storage: each has its class, on every rank of a collective call. ranks: 1 3 */
#include "files.h"

#include <sys/resource.h>

#define IGNORE MPI_STATUS_IGNORE
static int data[1 << 16], calls;
static MPI_File told;

static void count_calls(MPI_File *file, int *code, ...) { told = *file, calls += *code != MPI_SUCCESS; }
static void forgive(MPI_File *file, int *code, ...) { told = *file, *code = MPI_SUCCESS; }
static int four(MPI_Datatype type, MPI_Aint *extent, void *state) { return *extent = 4, type == MPI_INT && !state ? 0 : 1; }
static int refuse(void *a, MPI_Datatype b, int c, void *d, MPI_Offset e, void *f) { return (void)a, (void)b, (void)c, (void)d, (void)e, (void)f, MPI_ERR_OTHER; }

static void opening(void) {
    MPI_File file, other;
    FAILS(MPI_File_open(WORLD, name, MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE);
    FAILS(MPI_File_delete(name, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    FAILS(MPI_File_open(WORLD, "/", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_BAD_FILE);
    FAILS(MPI_File_open(WORLD, name, MPI_MODE_RDONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file), MPI_ERR_AMODE);
    FAILS(MPI_File_open(WORLD, name, rank == size - 1 ? 0 : NEW, MPI_INFO_NULL, &file), MPI_ERR_AMODE);
    FAILS(MPI_File_open(MPI_COMM_NULL, name, NEW, MPI_INFO_NULL, &file), MPI_ERR_COMM);
    if (size > 1) FAILS(MPI_File_open(WORLD, name, rank ? NEW : MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_ERR_NOT_SAME);
    CHECK(file == MPI_FILE_NULL);
    FAILS(MPI_File_sync(file), MPI_ERR_FILE);
    file = open_as(NEW);
    FAILS(MPI_File_open(WORLD, name, NEW | MPI_MODE_EXCL, MPI_INFO_NULL, &other), MPI_ERR_FILE_EXISTS);
    other = open_as(MPI_MODE_RDONLY);
    FAILS(MPI_File_write(other, data, 1, MPI_INT, IGNORE), MPI_ERR_READ_ONLY);
    FAILS(MPI_File_set_size(other, 1), MPI_ERR_READ_ONLY);
    OK(MPI_File_close(&other));
    other = open_as(MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    FAILS(MPI_File_read_shared(other, data, 1, MPI_INT, IGNORE), MPI_ERR_ACCESS);
    FAILS(MPI_File_write_at(other, 0, data, 1, MPI_INT, IGNORE), MPI_ERR_UNSUPPORTED_OPERATION);
    OK(MPI_File_close(&other)), OK(MPI_File_close(&file));
}

static void arguments(void) {
    MPI_File file = open_as(NEW);
    MPI_Datatype backwards;
    MPI_Request request;
    MPI_Info info;
    char value[16];
    int last = rank == size - 1, flag;
    FAILS(MPI_File_read_at(file, -1, data, 1, MPI_INT, IGNORE), MPI_ERR_ARG);
    FAILS(MPI_File_write_at(file, 0x7ffffffffffffffe, data, 1, MPI_INT, IGNORE), MPI_ERR_ARG);
    FAILS(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
    FAILS(MPI_File_seek_shared(file, 0, last ? 7 : MPI_SEEK_SET), MPI_ERR_ARG);
    FAILS(MPI_File_write_all(file, data, last ? -1 : 1, MPI_INT, IGNORE), MPI_ERR_COUNT);
    FAILS(MPI_File_write_ordered(file, last ? NULL : data, 1, MPI_INT, IGNORE), MPI_ERR_BUFFER);
    int code = MPI_File_iread_all(file, data, 1, last ? MPI_DATATYPE_NULL : MPI_INT, &request);
    FAILS(last ? code : MPI_Wait(&request, IGNORE), MPI_ERR_TYPE);
    FAILS(MPI_File_read_all_end(file, data, IGNORE), MPI_ERR_IO);
    OK(MPI_File_read_all_begin(file, data, 1, MPI_INT));
    FAILS(MPI_File_read_all_begin(file, data, 1, MPI_INT), MPI_ERR_IO);
    OK(MPI_File_read_all_end(file, data, IGNORE));

    FAILS(hint(file, "romio_cb_write", last ? "perhaps" : "enable"), MPI_ERR_INFO_VALUE);
    OK(hint(file, "Romio_CB_Write", " Disable\r\n")), OK(hint(file, "striping_unit", "0"));
    MPI_File_get_info(file, &info), MPI_Info_get(info, "romio_cb_write", 15, value, &flag), MPI_Info_free(&info);
    CHECK(flag && strcmp(value, "disable") == 0);

    MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_INT, &backwards), MPI_Type_commit(&backwards);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, last ? backwards : MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_IO);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "faulty", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    FAILS(MPI_Register_datarep("native", refuse, refuse, four, NULL), MPI_ERR_DUP_DATAREP);
    OK(MPI_Register_datarep("faulty", refuse, last ? refuse : MPI_CONVERSION_FN_NULL, four, NULL));
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "faulty", MPI_INFO_NULL));
    FAILS(MPI_File_write_at_all(file, rank, data, 1, MPI_INT, IGNORE), MPI_ERR_CONVERSION);
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    FAILS(MPI_File_write(file, data, 3, MPI_BYTE, IGNORE), MPI_ERR_TYPE);
    OK(MPI_File_close(&file)), MPI_Type_free(&backwards);
}

/* Only the last rank has a limit, and it aggregates too. The kernel's signal would end it. */
static void size_limit(void) {
    struct rlimit before, limit;
    MPI_File file = open_as(NEW);
    getrlimit(RLIMIT_FSIZE, &before), limit = before, limit.rlim_cur = 100000;
    if (rank == size - 1) setrlimit(RLIMIT_FSIZE, &limit);
    OK(hint(file, "cb_buffer_size", "4096"));
    for (int block = 2; block <= 1 << 16; block += (1 << 16) - 2) {
        take_turns(file, MPI_INT, 4, block, size, "native");
        int code = MPI_File_write_all(file, data, 1 << 16, MPI_INT, IGNORE);
        CHECK(class_of(code) == MPI_ERR_IO && explains(code, "ulimit -f"));
        OK(MPI_File_write_at_all(file, 0, data, block == 2 ? 100 : 0, MPI_INT, IGNORE));
    }
    if (rank == 0) setrlimit(RLIMIT_FSIZE, &limit);
    FAILS(MPI_File_set_size(file, 1 << 30), MPI_ERR_IO);
    FAILS(MPI_File_preallocate(file, 1 << 30), MPI_ERR_IO);
    setrlimit(RLIMIT_FSIZE, &before);
    OK(MPI_File_close(&file));
}

static void full_disk(void) {
    MPI_File file, handle;
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_File_create_errhandler(count_calls, &handler);
    OK(MPI_File_open(WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    MPI_File_set_errhandler(handle = file, handler), MPI_Errhandler_free(&handler);
    take_turns(file, MPI_INT, 4, 1, size, "native");
    FAILS(MPI_File_write(file, data, 9, MPI_INT, IGNORE), MPI_ERR_NO_SPACE);
    FAILS(MPI_File_write_all(file, data, 999, MPI_INT, IGNORE), MPI_ERR_NO_SPACE);
    OK(MPI_File_iwrite_all(file, data, rank == 0, MPI_INT, &request));
    FAILS(MPI_Wait(&request, IGNORE), MPI_ERR_NO_SPACE);
    OK(MPI_File_sync(file));
    /* Nobody waits for this one, so closing reports it. */
    if (rank == size - 1) OK(MPI_File_iwrite(file, data, 9, MPI_INT, &request)), MPI_Request_free(&request);
    FAILS(MPI_File_close(&file), MPI_ERR_NO_SPACE);
    CHECK(file == MPI_FILE_NULL && told == handle && calls == 4);
    MPI_File_create_errhandler(forgive, &handler), MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    OK(MPI_File_delete(name, MPI_INFO_NULL)), MPI_Errhandler_free(&handler);
    CHECK(told == MPI_FILE_NULL);
}

int main(void) {
    MPI_Errhandler initial;
    MPI_File_get_errhandler(MPI_FILE_NULL, &initial), CHECK(initial == MPI_ERRORS_RETURN);
    start_files(MPI_THREAD_SINGLE);
    MPI_File_set_errhandler(MPI_FILE_NULL, initial);
    opening(), arguments(), size_limit(), full_disk();
    MPI_Finalize();
}
