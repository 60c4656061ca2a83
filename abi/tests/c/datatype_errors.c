/* Each misuse of a datatype or an operation gives its error class.
 * ranks: 1 */
#include "check.h"

#include <limits.h>

static void bad_descriptions(void) {
    MPI_Datatype t, huge;
    int one[] = {1}, two[] = {2}, block[] = {MPI_DISTRIBUTE_BLOCK};
    FAILS(MPI_Type_contiguous(-1, MPI_INT, &t), MPI_ERR_COUNT);
    FAILS(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &t), MPI_ERR_TYPE);
    FAILS(MPI_Type_contiguous(1, MPI_INT, NULL), MPI_ERR_ARG);
    FAILS(MPI_Type_vector(1, -1, 1, MPI_INT, &t), MPI_ERR_ARG);
    FAILS(MPI_Type_indexed(1, NULL, one, MPI_INT, &t), MPI_ERR_ARG);
    FAILS(MPI_Type_create_subarray(1, two, two, one, MPI_ORDER_C, MPI_INT, &t), MPI_ERR_ARG);
    FAILS(MPI_Type_create_subarray(1, two, one, one, 0, MPI_INT, &t), MPI_ERR_ARG);
    FAILS(MPI_Type_create_darray(3, 0, 1, two, block, one, two, MPI_ORDER_C, MPI_INT, &t), MPI_ERR_ARG);
    FAILS(MPI_Type_create_darray(1, 0, 1, two, block, one, one, MPI_ORDER_C, MPI_INT, &t), MPI_ERR_ARG);
    FAILS(MPI_Type_create_darray(2, 2, 1, two, block, one, two, MPI_ORDER_C, MPI_INT, &t), MPI_ERR_RANK);
    FAILS(MPI_Type_create_f90_real(99, 1, &t), MPI_ERR_ARG);
    FAILS(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &t), MPI_ERR_ARG);
    MPI_Type_contiguous_c((MPI_Count)1 << 59, MPI_DOUBLE, &huge);
    FAILS(MPI_Type_contiguous(2, huge, &t), MPI_ERR_ARG);
    FAILS(MPI_Type_create_hvector(3, 1, LONG_MAX, MPI_INT, &t), MPI_ERR_ARG);
    FAILS(MPI_Type_get_envelope(huge, one, one, one, one), MPI_ERR_TYPE);
    MPI_Type_commit(&huge);
    FAILS(MPI_Send(one, 4, huge, 0, 0, MPI_COMM_SELF), MPI_ERR_COUNT);
    MPI_Type_free(&huge);
}

static void nesting_stops_at_the_stated_depth(void) {
    MPI_Datatype inner, outer;
    MPI_Type_dup(MPI_INT, &inner);
    for (int depth = 2; depth <= 1024; depth++) {
        CHECK(MPI_Type_contiguous(1, inner, &outer) == MPI_SUCCESS);
        MPI_Type_free(&inner);
        inner = outer;
    }
    FAILS(MPI_Type_contiguous(1, inner, &outer), MPI_ERR_TYPE);
    CHECK(MPI_Type_commit(&inner) == MPI_SUCCESS && MPI_Type_free(&inner) == MPI_SUCCESS);
}

static void bad_uses(void) {
    MPI_Datatype pair, stale, named = MPI_INT;
    MPI_Op sum = MPI_SUM, op;
    int a[2] = {0}, b[2] = {0}, position = 0;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    FAILS(MPI_Send(a, 1, pair, 0, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
    FAILS(MPI_Pack(a, 1, pair, b, 8, &position, MPI_COMM_SELF), MPI_ERR_TYPE);
    MPI_Type_commit(&pair);
    FAILS(MPI_Send(NULL, 1, pair, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    FAILS(MPI_Pack(a, 1, pair, b, 7, &position, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    FAILS(MPI_Unpack(a, 7, &position, b, 1, pair, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    CHECK(position == 0);
    FAILS(MPI_Pack(a, 1, pair, b, 8, &(int){-1}, MPI_COMM_SELF), MPI_ERR_ARG);
    FAILS(MPI_Pack_external_size("native", 1, pair, &(MPI_Aint){0}), MPI_ERR_UNSUPPORTED_DATAREP);
    FAILS(MPI_Type_get_contents(pair, 0, 0, 1, a, NULL, &stale), MPI_ERR_ARG);
    FAILS(MPI_Type_get_contents(MPI_INT, 1, 0, 1, a, NULL, &stale), MPI_ERR_TYPE);
    FAILS(MPI_Reduce_local(a, b, 1, pair, MPI_SUM), MPI_ERR_OP);
    FAILS(MPI_Reduce_local(a, b, 1, MPI_FLOAT, MPI_BAND), MPI_ERR_OP);
    FAILS(MPI_Reduce_local(a, b, 1, MPI_INT, MPI_OP_NULL), MPI_ERR_OP);
    FAILS(MPI_Reduce_local(a, b, 1, MPI_INT, MPI_REPLACE), MPI_ERR_OP);
    FAILS(MPI_Reduce_local(MPI_IN_PLACE, b, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    FAILS(MPI_Op_free(&sum), MPI_ERR_OP);
    FAILS(MPI_Op_create(NULL, 1, &op), MPI_ERR_ARG);
    FAILS(MPI_Type_free(&named), MPI_ERR_TYPE);
    stale = pair;
    MPI_Type_free(&pair);
    FAILS(MPI_Type_free(&stale), MPI_ERR_TYPE);
    FAILS(MPI_Send(a, 1, stale, 0, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    return_errors();
    bad_descriptions();
    nesting_stops_at_the_stated_depth();
    bad_uses();
    return MPI_Finalize();
}
