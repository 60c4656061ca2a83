/* The names that MPI 3.0 removed. ranks: 3 */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include "check.h"

static MPI_Datatype markers[] = {MPI_LB, MPI_UB};
static int handled;

static void bounds(MPI_Datatype type, MPI_Aint lower, MPI_Aint upper) {
    MPI_Aint value;
    OK(MPI_Type_lb(type, &value));
    EQUAL(value, lower);
    OK(MPI_Type_ub(type, &value));
    EQUAL(value, upper);
    OK(MPI_Type_extent(type, &value));
    EQUAL(value, upper - lower);
}

static MPI_Datatype pair(MPI_Datatype first, MPI_Aint at, MPI_Datatype second, MPI_Aint then) {
    MPI_Datatype type;
    OK(MPI_Type_struct(2, (int[]){1, 1}, (MPI_Aint[]){at, then}, (MPI_Datatype[]){first, second}, &type));
    return type;
}

static void each_marker_holds_its_own_bound(void) {
    MPI_Datatype both, twice, ended = pair(MPI_INT, 0, MPI_UB, 6), begun = pair(MPI_LB, 2, MPI_INT, 4);
    OK(MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &both));
    OK(MPI_Type_contiguous(2, both, &twice));
    bounds(both, -3, 6);
    bounds(twice, -3, 15);
    bounds(ended, 0, 6);
    bounds(begun, 2, 10);
    bounds(pair(ended, 8, MPI_INT, 0), 0, 14);
    bounds(pair(ended, 0, MPI_INT, 40), 0, 6);
    bounds(pair(begun, 8, MPI_INT, 0), 10, 18);
    bounds(pair(begun, 0, MPI_INT, 40), 2, 46);
}

static void markers_are_named_types(void) {
    MPI_Datatype types[2];
    MPI_Aint places[2];
    int integers[3], counts[3], combiner, len;
    char name[MPI_MAX_OBJECT_NAME];
    OK(MPI_Type_get_contents(pair(MPI_LB, 0, MPI_UB, 8), 3, 2, 2, integers, places, types));
    for (int i = 0; i < 2; i++) {
        CHECK(types[i] == markers[i]);
        OK(MPI_Type_get_envelope(types[i], counts, counts + 1, counts + 2, &combiner));
        EQUAL(combiner, MPI_COMBINER_NAMED);
        OK(MPI_Type_get_name(types[i], name, &len));
        EQUAL(strcmp(name, i ? "MPI_UB" : "MPI_LB"), 0);
        OK(MPI_Type_size(types[i], &len));
        EQUAL(len, 0);
        FAILS(MPI_Type_free(&types[i]), MPI_ERR_TYPE);
    }
    CHECK(MPI_COMBINER_STRUCT_INTEGER != MPI_COMBINER_STRUCT);
}

static void columns_are_scattered(void) {
    int matrix[2][size], mine[2];
    MPI_Aint first, second;
    MPI_Datatype columns[2];
    OK(MPI_Address(matrix[0], &first));
    OK(MPI_Address(matrix[1], &second));
    OK(MPI_Type_hvector(2, 1, second - first, MPI_INT, &columns[0]));
    OK(MPI_Type_hindexed(2, (int[]){1, 1}, (MPI_Aint[]){0, second - first}, MPI_INT, &columns[1]));
    for (int way = 0; way < 2; way++) {
        MPI_Datatype column = pair(columns[way], 0, MPI_UB, sizeof(int));
        for (int i = 0; i < size; i++) matrix[0][i] = i + way, matrix[1][i] = 100 + i;
        OK(MPI_Type_commit(&column));
        OK(MPI_Scatter(matrix, 1, column, mine, 2, MPI_INT, 0, MPI_COMM_WORLD));
        CHECK(mine[0] == rank + way && mine[1] == 100 + rank);
    }
}

static void note(MPI_Comm *comm, int *code, ...) {
    if (*comm == MPI_COMM_WORLD) handled = *code;
}

static void handlers(void) {
    MPI_Handler_function *function = note;
    MPI_Errhandler made, found;
    OK(MPI_Errhandler_create(function, &made));
    OK(MPI_Errhandler_set(MPI_COMM_WORLD, made));
    OK(MPI_Errhandler_get(MPI_COMM_WORLD, &found));
    CHECK(found == made);
    MPI_Send(NULL, 0, MPI_INT, size, 0, MPI_COMM_WORLD);
    EQUAL(handled, MPI_ERR_RANK);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    return_errors();
    each_marker_holds_its_own_bound();
    markers_are_named_types();
    columns_are_scattered();
    handlers();
    return MPI_Finalize();
}
