/* A program's own operation on a type with gaps and a negative lower bound, freed while in use.
 * ranks: 2 5 */
#include <pthread.h>
#include <stddef.h>

#include "check.h"

/* The map x -> scale * x + shift. A buffer's address is that of its first `shift`. */
typedef struct {
    unsigned scale, gap, shift, tail;
} Map;

static pthread_t program;
static Map *first(void *buffer) { return (Map *)((char *)buffer - offsetof(Map, shift)); }

static void compose(void *left, void *right, int *count, MPI_Datatype *type) {
    CHECK(pthread_equal(pthread_self(), program) && *type != MPI_DATATYPE_NULL);
    for (Map *a = first(left), *b = first(right), *end = a + *count; a < end; a++, b++) {
        b->shift += b->scale * a->shift;
        b->scale *= a->scale;
    }
}

static Map own(int of, int index) { return (Map){2 * of + 3, 77, of + index, 88}; }

static void check(int count) {
    MPI_Datatype fields, type;
    MPI_Op op;
    MPI_Request request;
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){-8, 0}, MPI_UNSIGNED, &fields);
    MPI_Type_create_resized(fields, -8, sizeof(Map), &type);
    MPI_Type_commit(&type);
    MPI_Op_create(compose, 0, &op);
    Map *maps = malloc(count * sizeof(Map));
    for (int i = 0; i < count; i++) maps[i] = own(rank, i);
    MPI_Iallreduce(MPI_IN_PLACE, &maps->shift, count, type, op, MPI_COMM_WORLD, &request);
    MPI_Op_free(&op);
    MPI_Type_free(&type);
    MPI_Type_free(&fields);
    /* Long enough for the helper thread to step in, which must not call the operation. */
    for (double begun = MPI_Wtime(); MPI_Wtime() - begun < 0.02;) {}
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) {
        Map expected = {1, 77, 0, 88};
        for (int of = 0; of < size; of++) {
            expected.shift = expected.shift * own(of, i).scale + own(of, i).shift;
            expected.scale *= own(of, i).scale;
        }
        CHECK(memcmp(&maps[i], &expected, sizeof expected) == 0);
    }
    free(maps);
}

int main(void) {
    program = pthread_self();
    start(MPI_THREAD_FUNNELED);
    check(3);
    check(100001);
    return MPI_Finalize();
}
