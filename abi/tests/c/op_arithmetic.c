/* Reduction operations against the C compiler's own arithmetic, and operations of the user's.
 * ranks: 1 3 */
#include "check.h"

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

enum { N = 83 };

#define AGREES(c, type, op, result)                                \
    do {                                                           \
        c in[N], before[N], out[N];                                \
        for (int i = 0; i < N; i++) {                              \
            in[i] = (c)(SEED(i % 7 - 2));                          \
            out[i] = before[i] = (c)(SEED(i % 5 - 1));             \
        }                                                          \
        MPI_Reduce_local(in, out, N, type, op);                    \
        for (int i = 0; i < N; i++) {                              \
            c a = in[i], b = before[i];                            \
            CHECK(out[i] == (c)(result));                          \
        }                                                          \
    } while (0)
#define ARITHMETIC(c, type) AGREES(c, type, MPI_SUM, a + b); AGREES(c, type, MPI_PROD, a * b)
#define ORDER(c, type) AGREES(c, type, MPI_MIN, a < b ? a : b); AGREES(c, type, MPI_MAX, a > b ? a : b)
#define LOGIC(c, type) AGREES(c, type, MPI_LAND, a && b); AGREES(c, type, MPI_LXOR, !a != !b)
#define BITS(c, type) AGREES(c, type, MPI_BOR, a | b); AGREES(c, type, MPI_BXOR, a ^ b)
#define INTEGER(c, type) ARITHMETIC(c, type); ORDER(c, type); LOGIC(c, type); BITS(c, type)
#define REAL(c, type) ARITHMETIC(c, type); ORDER(c, type)

static void predefined_operations_agree_with_c(void) {
#define SEED(n) (n) * 37 + 37
    INTEGER(signed char, MPI_SIGNED_CHAR);
    INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
    INTEGER(short, MPI_SHORT);
    INTEGER(unsigned, MPI_UNSIGNED);
    INTEGER(long, MPI_LONG);
    INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG);
    LOGIC(bool, MPI_C_BOOL);
    BITS(unsigned char, MPI_BYTE);
#undef SEED
#define SEED(n) (n) / 3.0L
    REAL(float, MPI_FLOAT);
    REAL(double, MPI_DOUBLE_PRECISION);
    REAL(long double, MPI_LONG_DOUBLE);
    REAL(_Float128, MPI_REAL16);
#undef SEED
#define SEED(n) (n) * 0.5 + ((n) + 3) * I
    ARITHMETIC(float complex, MPI_C_FLOAT_COMPLEX);
    ARITHMETIC(double complex, MPI_DOUBLE_COMPLEX);
    ARITHMETIC(long double complex, MPI_CXX_LONG_DOUBLE_COMPLEX);
}

#define LOCATES(value_type, index_type, type)                                                     \
    do {                                                                                          \
        struct { value_type v; index_type i; } in[] = {{-1, 9}, {2, 3}, {2, 5}},                  \
                                               out[] = {{2, 4}, {2, 4}, {2, 4}};                  \
        MPI_Reduce_local(in, out, 3, type, MPI_MINLOC);                                           \
        CHECK(out[0].v == -1 && out[0].i == 9 && out[1].i == 3 && out[2].v == 2 && out[2].i == 4); \
    } while (0)

static void pairs_are_c_structs(void) {
    LOCATES(double, int, MPI_DOUBLE_INT);
    LOCATES(long, int, MPI_LONG_INT);
    LOCATES(short, int, MPI_SHORT_INT);
    LOCATES(long double, int, MPI_LONG_DOUBLE_INT);
    LOCATES(float, float, MPI_2REAL);
}

static MPI_Datatype seen;

/* Joins decimal numbers, held as their value and, after a gap, ten to the power of their length. */
static void join(void *in, void *inout, MPI_Count *len, MPI_Datatype *type) {
    int size, *a = in, *b = inout;
    MPI_Type_size(seen = *type, &size);
    CHECK(size == 8);
    for (MPI_Count i = 0; i < *len; i++, a += 3, b += 3) {
        b[0] += a[0] * b[2];
        b[2] *= a[2];
    }
}

static void join_small(void *in, void *inout, int *len, MPI_Datatype *type) {
    join(in, inout, &(MPI_Count){*len}, type);
}

static void a_user_operation_sees_its_type_and_outlives_its_handle(MPI_Op op) {
    int commutes, expected = 0;
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
    MPI_Datatype number;
    MPI_Type_vector(2, 1, 2, MPI_INT, &number);
    MPI_Type_commit(&number);
    int mine[] = {rank + 1, -1, 10}, all[] = {7, -2, 10};
    MPI_Reduce_local(mine, all, 1, number, op);
    CHECK(all[0] == (rank + 1) * 10 + 7 && seen == number);

    MPI_Request request;
    MPI_Iallreduce(mine, all, 1, number, op, MPI_COMM_WORLD, &request);
    MPI_Type_free(&number);
    MPI_Op_free(&op);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int digit = 1; digit <= size; digit++) expected = expected * 10 + digit;
    CHECK(all[0] == expected && all[1] == -2 && op == MPI_OP_NULL);
}

int main(void) {
    MPI_Op op;
    start(MPI_THREAD_SINGLE);
    predefined_operations_agree_with_c();
    pairs_are_c_structs();
    MPI_Op_create(join_small, 0, &op);
    a_user_operation_sees_its_type_and_outlives_its_handle(op);
    MPI_Op_create_c(join, 0, &op);
    a_user_operation_sees_its_type_and_outlives_its_handle(op);
    return MPI_Finalize();
}
