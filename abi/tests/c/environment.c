/* Start-up, versions, info objects, error handlers and error codes.
 * ranks: 1 2 */
#include "check.h"

static void state_is(int initialized, int finalized) {
    int flag, major, minor;
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Initialized(&flag);
    EQUAL(flag, initialized);
    MPI_Finalized(&flag);
    EQUAL(flag, finalized);
    MPI_Get_version(&major, &minor);
    CHECK(major == 5 && minor == 0);
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == 1 && minor == 0);
    MPI_Get_library_version(text, &major);
    CHECK(strncmp(text, "Headway ", 8) == 0 && major == (int)strlen(text));
    CHECK(explains(MPI_ERR_TRUNCATE, "truncated"));
}

static int holds(MPI_Info info, const char *key, const char *wanted) {
    char value[MPI_MAX_INFO_VAL + 1];
    int len = sizeof value, flag;
    MPI_Info_get_string(info, key, &len, value, &flag);
    return flag && strcmp(value, wanted) == 0 && len == (int)strlen(wanted) + 1;
}

/* Works at any time. */
static void info_objects(const char *command) {
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_KEY] = "xxxxxxxx";
    int len = 0, flag;
    MPI_Info_create(&info);
    MPI_Info_set(info, "first", "old");
    MPI_Info_set(info, "second", "a value");
    MPI_Info_set(info, "first", "new");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "first");
    CHECK(holds(copy, "first", "new") && !holds(info, "first", "new"));
    MPI_Info_get_string(info, "second", &len, NULL, &flag);
    CHECK(flag && len == 8);
    len = 4;
    MPI_Info_get_string(info, "second", &len, text, &flag);
    CHECK(len == 8 && memcmp(text, "a v\0xxxx", 8) == 0);
    MPI_Info_get(info, "second", 4, text, &flag);
    CHECK(memcmp(text, "a va\0xxx", 8) == 0);
    MPI_Info_get_nkeys(copy, &len);
    MPI_Info_get_nthkey(copy, len - 1, text);
    CHECK(len == 2 && strcmp(text, "second") == 0);
    CHECK(MPI_Info_f2c(MPI_Info_c2f(info)) == info);
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
    CHECK(info == MPI_INFO_NULL && holds(MPI_INFO_ENV, "command", command));
    static int keys_at_first;
    MPI_Info_create_env(0, NULL, &info);
    MPI_Info_get_nkeys(info, &len);
    if (!keys_at_first) keys_at_first = len;
    CHECK(len == keys_at_first && holds(info, "command", command));
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_info(&info);
    CHECK(holds(info, "mpi_real2_supported", "true"));
    MPI_Info_free(&info);
    MPI_Abi_get_info(&info);
    CHECK(holds(info, "mpi_count_size", "8"));
    MPI_Info_free(&info);
}

static void bad_info(void) {
    char text[MPI_MAX_INFO_VAL + 2] = {0};
    MPI_Info info, stale, environment = MPI_INFO_ENV;
    MPI_Info_create(&info);
    memset(text, 'k', sizeof text - 1);
    FAILS(MPI_Info_set(info, text, "value"), MPI_ERR_INFO_KEY);
    FAILS(MPI_Info_set(info, NULL, "value"), MPI_ERR_INFO_KEY);
    FAILS(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE);
    FAILS(MPI_Info_delete(info, "key"), MPI_ERR_INFO_NOKEY);
    FAILS(MPI_Info_get_nthkey(info, 0, text), MPI_ERR_ARG);
    FAILS(MPI_Info_free(&environment), MPI_ERR_INFO);
    stale = info;
    MPI_Info_free(&info);
    FAILS(MPI_Info_set(stale, "key", "value"), MPI_ERR_INFO);
}

static MPI_Comm seen_comm;
static int seen_code;

static void note_error(MPI_Comm *comm, int *code, ...) {
    seen_comm = *comm, seen_code = *code;
}

static void handlers(void) {
    MPI_Errhandler handler, again, stale;
    MPI_Comm comm, child;
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_dup(comm, &child);
    MPI_Comm_free(&comm);
    stale = handler;
    MPI_Errhandler_free(&handler);
    MPI_Comm_get_errhandler(child, &again);
    CHECK(handler == MPI_ERRHANDLER_NULL && again == stale);
    MPI_Errhandler_free(&again);
    FAILS(MPI_Errhandler_free(&stale), MPI_ERR_ERRHANDLER);
    FAILS(MPI_Comm_rank(child, NULL), MPI_ERR_ARG);
    CHECK(seen_comm == child && seen_code == MPI_ERR_ARG);
    FAILS(MPI_Comm_call_errhandler(child, MPI_ERR_IO), MPI_SUCCESS);
    EQUAL(seen_code, MPI_ERR_IO);
    MPI_Comm_free(&child);
    FAILS(MPI_Comm_set_errhandler(MPI_COMM_WORLD, stale), MPI_ERR_ERRHANDLER);
}

static void codes(void) {
    int class, code, flag, *last;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "out of cheese");
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag);
    CHECK(class > MPI_ERR_LASTCODE && *last == class && class_of(code) == class && explains(code, "cheese"));
    FAILS(MPI_Add_error_string(MPI_ERR_IO, "mine"), MPI_ERR_ARG);
    FAILS(MPI_Remove_error_code(code), MPI_ERR_ARG);
    FAILS(MPI_Remove_error_class(class), MPI_ERR_ARG);
    FAILS(MPI_Remove_error_string(code), MPI_SUCCESS);
    FAILS(MPI_Remove_error_code(code), MPI_SUCCESS);
    FAILS(MPI_Remove_error_class(class), MPI_SUCCESS);
    FAILS(MPI_Error_class(code, &class), MPI_ERR_ARG);
    for (code = 0; code <= MPI_ERR_ABI; code++) CHECK(class_of(code) == code && explains(code, "MPI_"));
    for (code = MPI_T_ERR_CANNOT_INIT; code <= MPI_T_ERR_PVAR_NO_ATOMIC; code++) CHECK(explains(code, "MPI_T_ERR_"));
}

int main(int argc, char **argv) {
    int level;
    char text[16];
    (void)argc;
    state_is(0, 0);
    info_objects(argv[0]);
    double before = MPI_Wtime();
    start(MPI_THREAD_FUNNELED);
    CHECK(MPI_Wtime() > before && MPI_Wtick() > 0 && MPI_Wtick() < 0.011);
    state_is(1, 0);
    MPI_Query_thread(&level);
    EQUAL(level, MPI_THREAD_FUNNELED);
    MPI_Is_thread_main(&level);
    CHECK(level);
    snprintf(text, sizeof text, "%d", size);
    CHECK(holds(MPI_INFO_ENV, "maxprocs", text) && holds(MPI_INFO_ENV, "thread_level", "MPI_THREAD_FUNNELED"));
    return_errors();
    FAILS(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
    bad_info();
    handlers();
    codes();
    MPI_Finalize();
    state_is(1, 1);
    info_objects(argv[0]);
    return 0;
}
