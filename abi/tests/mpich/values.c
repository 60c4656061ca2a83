/* Built with MPICH's header: each kind of value that differs from the standard ABI's goes in and comes back. */
#include "../c/check.h"

#define WORLD MPI_COMM_WORLD
static int calls;

static void messages(void) {
    int next = (rank + 1) % size, before = (rank + size - 1) % size, got[200], count, flag, index;
    MPI_Request requests[200];
    MPI_Status status = {.MPI_ERROR = 77}, statuses[200];
    MPI_Message message;
    MPI_Count bytes;
    OK(MPI_Sendrecv(&rank, 1, MPI_INT, next, 5, got, 9, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status));
    OK(MPI_Get_count(&status, MPI_SHORT, &count));
    CHECK(got[0] == before && status.MPI_SOURCE == before && status.MPI_TAG == 5 && status.MPI_ERROR == 77 && count == 2);
    OK(MPI_Send(&rank, 1, MPI_INT, next, 6, WORLD));
    OK(MPI_Recv(got, 9, MPI_INT, before, 6, WORLD, &status));
    CHECK(status.count_lo == 4 && status.count_hi_and_cancelled == 0 && status.MPI_TAG == 6 && status.MPI_ERROR == 77);
    OK(MPI_Recv(got, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status));
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
    OK(MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE));
    EQUAL(message, MPI_MESSAGE_NO_PROC);
    OK(MPI_Status_set_elements_x(&status, MPI_BYTE, 0x4000000500000003));
    OK(MPI_Get_elements_x(&status, MPI_BYTE, &bytes));
    CHECK(status.count_lo == 3 && status.count_hi_and_cancelled == (int)0x8000000a && bytes == 0x4000000500000003);

    MPI_Irecv(got, 1, MPI_INT, rank, 7, WORLD, &requests[0]);
    MPI_Send(got + 1, 2, MPI_INT, rank, 7, WORLD);
    EQUAL(MPI_Wait(&requests[0], &status), MPI_ERR_TRUNCATE);
    CHECK(requests[0] == MPI_REQUEST_NULL && status.MPI_SOURCE == rank && status.MPI_TAG == 7 && status.MPI_ERROR == 77);

    /* Plain requests first, and then a null and a persistent one, which take the general path. */
    for (int n = 0; n < 99; n++) MPI_Irecv(&got[n], 1, MPI_INT, before, n, WORLD, &requests[n]);
    for (int n = 0; n < 99; n++) MPI_Isend(&rank, 1, MPI_INT, next, n, WORLD, &requests[99 + n]);
    requests[198] = MPI_REQUEST_NULL;
    MPI_Recv_init(got, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[199]);
    MPI_Start(&requests[199]);
    OK(MPI_Waitall(200, requests, statuses));
    for (int n = 0; n < 99; n++) CHECK(requests[n] == MPI_REQUEST_NULL && statuses[n].MPI_TAG == n && got[n] == before);
    CHECK(statuses[198].MPI_SOURCE == MPI_ANY_SOURCE && statuses[198].MPI_TAG == MPI_ANY_TAG);
    EQUAL(statuses[199].MPI_SOURCE, MPI_PROC_NULL);
    OK(MPI_Request_free(&requests[199]));

    MPI_Isend(got, 2, MPI_INT, rank, 0, WORLD, &requests[0]);
    MPI_Irecv(got + 2, 1, MPI_INT, rank, 0, WORLD, &requests[1]);
    statuses[0].MPI_ERROR = 77;
    EQUAL(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE);
    MPI_Irecv(got, 1, MPI_INT, MPI_ANY_SOURCE, 999, WORLD, &requests[1]);
    MPI_Request stale = requests[1];
    MPI_Cancel(&requests[1]);
    OK(MPI_Waitany(2, requests, &index, &status));
    OK(MPI_Test_cancelled(&status, &flag));
    CHECK(index == 1 && flag);
    FAILS(MPI_Wait(&stale, &status), MPI_ERR_REQUEST);
    FAILS(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Send(got, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM);
    FAILS(MPI_Send(got, 1, MPI_INT + 0x100, 0, 0, WORLD), MPI_ERR_TYPE);
    FAILS(MPI_Recv(got, 1, MPI_INT, -4, 0, WORLD, &status), MPI_ERR_RANK);
    FAILS(MPI_Recv(got, 1, MPI_INT, 0, -2, WORLD, &status), MPI_ERR_TAG);
}

static void add(void *in, void *out, int *count, MPI_Datatype *type) {
    CHECK(*count == 1 && *type == MPI_INT);
    *(int *)out += *(int *)in;
}

static MPI_Comm expected;

static void handler(MPI_Comm *comm, int *code, ...) {
    EQUAL(*comm, expected);
    calls = *code;
}

static int refuse(MPI_Comm comm, int key, void *value, void *code) {
    CHECK(comm == expected && key != MPI_KEYVAL_INVALID && value == &calls);
    return *(int *)code;
}

static int query(void *state, MPI_Status *status) {
    status->MPI_SOURCE = MPI_PROC_NULL;
    return MPI_Status_set_elements(status, MPI_INT, *(int *)state);
}

static int release(void *state) { return !state; }
static int cancel(void *state, int complete) { return !state && complete; }

static void callbacks(void) {
    int sum = rank, key, code = MPI_ERR_ROOT, flag, *value, class;
    MPI_Op op;
    MPI_Errhandler errors;
    MPI_Request request;
    MPI_Status status;
    MPI_Op_create(add, 1, &op);
    OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD));
    EQUAL(sum, size * (size - 1) / 2);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, refuse, &key, &code);
    MPI_Comm_set_attr(WORLD, key, &calls);
    MPI_Comm_dup(WORLD, &expected);
    MPI_Comm_create_errhandler(handler, &errors);
    MPI_Comm_set_errhandler(expected, errors);
    EQUAL(MPI_Comm_delete_attr(expected, key), MPI_ERR_ROOT);
    EQUAL(calls, MPI_ERR_ROOT);
    MPI_Add_error_class(&class);
    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &value, &flag);
    MPI_Comm_call_errhandler(expected, class);
    CHECK(class > MPI_ERR_LASTCODE && *value == class && calls == class && class_of(class) == class);
    MPI_Comm_get_attr(WORLD, MPI_IO, &value, &flag);
    EQUAL(*value, MPI_ANY_SOURCE);
    code = MPI_SUCCESS, expected = WORLD;
    OK(MPI_Comm_delete_attr(WORLD, key));
    MPI_Grequest_start(query, release, cancel, &size, &request);
    MPI_Grequest_complete(request);
    OK(MPI_Wait(&request, &status));
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.count_lo == 4 * size);
}

static void constants(const char *path) {
    int ints[12], n, combiner, flag, *value, own = 0;
    MPI_Datatype type, inner;
    MPI_Comm line;
    MPI_Win win;
    MPI_File file;
    MPI_Info info;
    char name[100];
    /* 19 is the standard ABI's default block. */
    OK(MPI_Type_create_darray(2, 0, 2, (int[]){50, 2}, (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE},
                              (int[]){19, MPI_DISTRIBUTE_DFLT_DARG}, (int[]){2, 1}, MPI_ORDER_C, MPI_DOUBLE_INT, &type));
    MPI_Type_size(type, &n);
    EQUAL(n, 31 * 2 * 12);
    MPI_Type_get_envelope(type, &n, &n, &n, &combiner);
    OK(MPI_Type_get_contents(type, 12, 0, 1, ints, NULL, &inner));
    CHECK(combiner == MPI_COMBINER_DARRAY && inner == MPI_DOUBLE_INT && ints[5] == MPI_DISTRIBUTE_CYCLIC);
    CHECK(ints[7] == 19 && ints[8] == MPI_DISTRIBUTE_DFLT_DARG && ints[11] == MPI_ORDER_C);
    MPI_Cart_create(WORLD, 1, &size, &own, 0, &line);
    MPI_Cart_shift(line, 0, size, &ints[0], &ints[1]);
    MPI_Topo_test(line, &ints[2]);
    MPI_Comm_compare(line, WORLD, &ints[3]);
    MPI_Query_thread(&ints[4]);
    CHECK(ints[0] == MPI_PROC_NULL && ints[2] == MPI_CART && ints[3] == MPI_CONGRUENT && ints[4] == MPI_THREAD_FUNNELED);
    MPI_Win_create(&own, sizeof own, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &value, &flag);
    EQUAL(*value, MPI_WIN_FLAVOR_CREATE);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Accumulate(&size, 1, MPI_INT, rank, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_free(&win);
    CHECK(own == size && win == MPI_WIN_NULL);
    FAILS(MPI_File_open(WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE);
    int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE;
    OK(MPI_File_open(WORLD, path, mode, MPI_INFO_NULL, &file));
    MPI_File_get_info(file, &info);
    MPI_Info_get(info, "filename", sizeof name - 1, name, &flag);
    CHECK(flag && strcmp(name, path) == 0);
    MPI_File_get_amode(MPI_File_f2c(MPI_File_c2f(file)), &n);
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    OK(MPI_File_close(&file));
    CHECK(n == mode && file == MPI_FILE_NULL);
}

int main(int argc, char **argv) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Request request;
    start(MPI_THREAD_FUNNELED);
    return_errors();
    MPI_Get_library_version(version, &argc);
    CHECK(strstr(version, "Headway"));
    messages();
    callbacks();
    constants(argv[1]);
    /* This count is wider than in the standard ABI. */
    FAILS(MPI_Psend_init(version, 1, -(1LL << 32), MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request), MPI_ERR_COUNT);
    EQUAL(MPIX_Query_cuda_support(), 0);
    EQUAL(MPIX_Comm_revoke(WORLD), MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK(explains(MPI_ERR_UNSUPPORTED_OPERATION, "MPIX_Comm_revoke"));
    return MPI_Finalize();
}
