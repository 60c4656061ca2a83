/* Calls that make objects or queue data give MPI_ERR_NO_MEM when memory runs out, and work again once there is
 * some. Only the last rank runs out. ranks: 1 3 */
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { MOST = 1 << 20 };

static union {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Group group;
    MPI_Info info;
    MPI_Op op;
    MPI_Request request;
    int key;
} made[MOST];
static int ones[MOST], places[MOST], word;
static char text[1000];
static MPI_Group everybody;
static struct rlimit unlimited;
static void *hoard;

/* Takes all memory but `spare` bytes of address space. */
static void run_out(long spare) {
    long pages;
    FILE *statm = fopen("/proc/self/statm", "r");
    EQUAL(fscanf(statm, "%ld", &pages), 1);
    fclose(statm);
    struct rlimit limit = {pages * getpagesize(), unlimited.rlim_max};
    EQUAL(setrlimit(RLIMIT_AS, &limit), 0);
    for (size_t bytes = 1 << 20; bytes >= sizeof hoard; bytes -= bytes > 1024 ? bytes / 2 : 8)
        for (void **block; (block = malloc(bytes));) *block = hoard, hoard = block;
    limit.rlim_cur += spare;
    EQUAL(setrlimit(RLIMIT_AS, &limit), 0);
}

static void recover(void) {
    EQUAL(setrlimit(RLIMIT_AS, &unlimited), 0);
    for (void *next; hoard; hoard = next) next = *(void **)hoard, free(hoard);
}

static void nothing(void *in, void *inout, int *len, MPI_Datatype *type) { (void)in, (void)inout, (void)len, (void)type; }

static int cancel(MPI_Request *request) { return MPI_Cancel(request) || MPI_Wait(request, MPI_STATUS_IGNORE); }

static int take(int count) {
    return MPI_Recv(text, count, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void must_lack_memory(int code, const char *call, int line) {
    char cause[MPI_MAX_ERROR_STRING];
    int len;
    MPI_Error_string(code, cause, &len);
    if (class_of(code) != MPI_ERR_NO_MEM) fprintf(stderr, "%s\n", cause);
    check_equal(class_of(code), MPI_ERR_NO_MEM, call, __FILE__, line);
}

/* Makes things until that fails, and then once more with memory. `i` numbers them. */
#define EXHAUST(make, undo)                                             \
    do {                                                                \
        int count = 0, code = MPI_SUCCESS;                              \
        if (rank == size - 1) run_out(spare);                           \
        for (int i = 0; i < MOST - 1 && !(code = (make)); i++) count++; \
        if (rank == size - 1) recover();                                \
        must_lack_memory(code, #make, __LINE__);                        \
        for (int i = count; i <= count; i++) OK(make);                  \
        for (int i = 0; i <= count; i++) OK(undo);                      \
    } while (0)

static void alone(long spare) {
    EXHAUST(MPI_Type_vector(3, 1, 2, MPI_INT, &made[i].type), MPI_Type_free(&made[i].type));
    EXHAUST(MPI_Type_indexed(MOST, ones, places, MPI_INT, &made[i].type), MPI_Type_free(&made[i].type));
    EXHAUST(MPI_Group_incl(everybody, 1, &rank, &made[i].group), MPI_Group_free(&made[i].group));
    EXHAUST(MPI_Info_create(&made[i].info), MPI_Info_free(&made[i].info));
    EXHAUST(MPI_Op_create(nothing, 1, &made[i].op), MPI_Op_free(&made[i].op));
    EXHAUST(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &made[i].key, NULL),
            MPI_Comm_free_keyval(&made[i].key));
    EXHAUST(MPI_Send_init(&word, 1, MPI_INT, 0, 0, WORLD, &made[i].request), MPI_Request_free(&made[i].request));
    EXHAUST(MPI_Irecv(&word, 1, MPI_INT, 0, 1, WORLD, &made[i].request), cancel(&made[i].request));
    EXHAUST(MPI_Issend(text, 1, MPI_CHAR, 0, 0, MPI_COMM_SELF, &made[i].request),
            take(1) || MPI_Wait(&made[i].request, MPI_STATUS_IGNORE));
    EXHAUST(MPI_Isend(text, sizeof text, MPI_CHAR, 0, 0, MPI_COMM_SELF, &made[i].request),
            take(sizeof text) || MPI_Wait(&made[i].request, MPI_STATUS_IGNORE));
    EXHAUST(MPI_Bsend(text, sizeof text, MPI_CHAR, 0, 0, MPI_COMM_SELF), take(sizeof text));
    EXHAUST(MPI_Ibarrier(MPI_COMM_SELF, &made[i].request), MPI_Wait(&made[i].request, MPI_STATUS_IGNORE));

    MPI_Info info;
    char key[16];
    MPI_Info_create(&info);
    EXHAUST((sprintf(key, "%d", i), MPI_Info_set(info, key, text)), (sprintf(key, "%d", i), MPI_Info_delete(info, key)));
    MPI_Info_free(&info);

    MPI_Datatype long_list;
    OK(MPI_Type_indexed(MOST, ones, places, MPI_INT, &long_list));
    run_out(spare);
    FAILS(MPI_Type_commit(&long_list), MPI_ERR_NO_MEM);
    recover();
    OK(MPI_Type_commit(&long_list));
    MPI_Type_free(&long_list);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    return_errors();
    getrlimit(RLIMIT_AS, &unlimited);
    MPI_Comm_group(WORLD, &everybody);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    memset(text, 'x', sizeof text - 1);
    for (int i = 0; i < MOST; i++) ones[i] = 1, places[i] = 3 * i + i % 2;
    /* The first message to a rank maps that rank's shared memory. */
    MPI_Alltoall(ones, 1, MPI_INT, made, 1, MPI_INT, WORLD);
    for (long spare = 0; spare <= 1 << 20; spare += 1 << 20) {
        EXHAUST(MPI_Comm_dup(WORLD, &made[i].comm), MPI_Comm_free(&made[i].comm));
        EXHAUST(MPI_Comm_split(WORLD, 0, -rank, &made[i].comm), MPI_Comm_free(&made[i].comm));
        if (size == 1) alone(spare);
    }
    return MPI_Finalize();
}
