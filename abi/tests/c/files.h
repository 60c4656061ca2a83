/* What the tests of files share. They check a file's bytes with the system's own calls. */
#include "check.h"

#include <fcntl.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define NEW (MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)

/* `name` is `path` after the prefix in FILE_PREFIX. */
static char path[1024], name[1100];

/* Chooses them, and makes errors on files fatal. */
static inline void start_files(int level) {
    start(level);
    snprintf(path, sizeof path, "%s/headway-file-%d", getenv("SCRATCH") ? getenv("SCRATCH") : "/tmp", getpid());
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD);
    snprintf(name, sizeof name, "%s%s", getenv("FILE_PREFIX") ? getenv("FILE_PREFIX") : "", path);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
}

static inline MPI_File open_as(int amode) {
    MPI_File file;
    OK(MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file));
    return file;
}

static inline int hint(MPI_File file, const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info), MPI_Info_set(info, key, value);
    int code = MPI_File_set_info(file, info);
    MPI_Info_free(&info);
    return code;
}

/* A view of `block` etypes of `width` bytes in each of `turns`. This rank has the turn of its own number. */
static inline void take_turns(MPI_File file, MPI_Datatype etype, int width, int block, int turns, const char *datarep) {
    MPI_Datatype turn;
    int whole = block * turns, first = block * rank;
    MPI_Type_create_subarray(1, &whole, &block, &first, MPI_ORDER_C, etype, &turn), MPI_Type_commit(&turn);
    OK(MPI_File_set_view(file, 0, etype, turn, datarep, MPI_INFO_NULL));
    MPI_Aint extent;
    MPI_File_get_type_extent(file, turn, &extent);
    EQUAL(extent, (MPI_Aint)width * whole);
    MPI_Type_free(&turn);
}

/* Reads what the file has. */
static inline long peek(void *bytes, size_t len, off_t offset) {
    int descriptor = open(path, O_RDONLY);
    long got = pread(descriptor, bytes, len, offset);
    close(descriptor);
    return got;
}

static inline long long count_of(const MPI_Status *status, MPI_Datatype type) {
    MPI_Count count;
    MPI_Get_count_c(status, type, &count);
    return count;
}
