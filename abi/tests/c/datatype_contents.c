/* What a datatype says about itself: sizes, bounds, contents and names.
 * ranks: 1 */
#include "check.h"

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>
#include <wchar.h>

/* A list of values, preceded by its length. */
#define LIST(type, ...) (int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)), (type[]){__VA_ARGS__}
#define NONE 0, NULL

static bool has_shape(MPI_Datatype type, MPI_Count size, MPI_Count lower, MPI_Count extent) {
    MPI_Count got[3];
    MPI_Type_size_c(type, &got[0]);
    MPI_Type_get_extent_c(type, &got[1], &got[2]);
    return got[0] == size && got[1] == lower && got[2] == extent;
}

/* Whether the type was made so, from MPI_INT. Frees it. */
static bool made_by(MPI_Datatype type, int combiner, int n_ints, const int *ints, int n_addresses,
                    const MPI_Aint *addresses, int n_counts, const MPI_Count *counts) {
    MPI_Count n[4], got_counts[16];
    MPI_Aint got_addresses[16];
    MPI_Datatype types[16];
    int got_combiner, got_ints[16];
    MPI_Type_get_envelope_c(type, &n[0], &n[1], &n[2], &n[3], &got_combiner);
    MPI_Type_get_contents_c(type, 16, 16, 16, 16, got_ints, got_addresses, got_counts, types);
    MPI_Type_free(&type);
    bool same = got_combiner == combiner && n[0] == n_ints && n[1] == n_addresses && n[2] == n_counts;
    for (int i = 0; i < n_ints; i++) same &= got_ints[i] == ints[i];
    for (int i = 0; i < n_addresses; i++) same &= got_addresses[i] == addresses[i];
    for (int i = 0; i < n_counts; i++) same &= got_counts[i] == counts[i];
    return same && types[0] == MPI_INT && type == MPI_DATATYPE_NULL;
}

static void predefined_types_match_the_compiler(void) {
#define SAME(type, c) CHECK(has_shape(type, sizeof(c), 0, sizeof(c)))
#define PAIR(type, c) CHECK(has_shape(type, sizeof(c) + sizeof(int), 0, sizeof(struct { c v; int i; })))
    SAME(MPI_CHAR, char);
    SAME(MPI_SHORT, short);
    SAME(MPI_UNSIGNED, unsigned);
    SAME(MPI_LONG, long);
    SAME(MPI_LONG_DOUBLE, long double);
    SAME(MPI_WCHAR, wchar_t);
    SAME(MPI_C_BOOL, bool);
    SAME(MPI_AINT, MPI_Aint);
    SAME(MPI_OFFSET, MPI_Offset);
    SAME(MPI_C_FLOAT_COMPLEX, float complex);
    SAME(MPI_C_LONG_DOUBLE_COMPLEX, long double complex);
    PAIR(MPI_SHORT_INT, short);
    PAIR(MPI_2INT, int);
    PAIR(MPI_DOUBLE_INT, double);
    PAIR(MPI_LONG_DOUBLE_INT, long double);
}

static void constructors_give_their_arguments_back(void) {
    MPI_Datatype t, ints[] = {MPI_INT, MPI_INT};
    int lens[] = {2, 1}, places[] = {5, -1};
    MPI_Aint bytes[] = {40, 8};
    MPI_Type_contiguous(3, MPI_INT, &t);
    CHECK(has_shape(t, 12, 0, 12) && made_by(t, MPI_COMBINER_CONTIGUOUS, LIST(int, 3), NONE, NONE));
    MPI_Type_vector(3, 2, -4, MPI_INT, &t);
    CHECK(has_shape(t, 24, -32, 40) && made_by(t, MPI_COMBINER_VECTOR, LIST(int, 3, 2, -4), NONE, NONE));
    MPI_Type_create_hvector(3, 2, 20, MPI_INT, &t);
    CHECK(has_shape(t, 24, 0, 48));
    CHECK(made_by(t, MPI_COMBINER_HVECTOR, LIST(int, 3, 2), LIST(MPI_Aint, 20), NONE));
    MPI_Type_indexed(2, lens, places, MPI_INT, &t);
    CHECK(has_shape(t, 12, -4, 32));
    CHECK(made_by(t, MPI_COMBINER_INDEXED, LIST(int, 2, 2, 1, 5, -1), NONE, NONE));
    MPI_Type_create_hindexed(2, lens, bytes, MPI_INT, &t);
    CHECK(has_shape(t, 12, 8, 40));
    CHECK(made_by(t, MPI_COMBINER_HINDEXED, LIST(int, 2, 2, 1), LIST(MPI_Aint, 40, 8), NONE));
    MPI_Type_create_indexed_block(2, 3, places, MPI_INT, &t);
    CHECK(has_shape(t, 24, -4, 36));
    CHECK(made_by(t, MPI_COMBINER_INDEXED_BLOCK, LIST(int, 2, 3, 5, -1), NONE, NONE));
    MPI_Type_create_hindexed_block(2, 3, bytes, MPI_INT, &t);
    CHECK(has_shape(t, 24, 8, 44));
    CHECK(made_by(t, MPI_COMBINER_HINDEXED_BLOCK, LIST(int, 2, 3), LIST(MPI_Aint, 40, 8), NONE));
    MPI_Type_create_struct(2, lens, bytes, ints, &t);
    CHECK(has_shape(t, 12, 8, 40));
    CHECK(made_by(t, MPI_COMBINER_STRUCT, LIST(int, 2, 2, 1), LIST(MPI_Aint, 40, 8), NONE));
    MPI_Type_create_resized(MPI_INT, -4, 12, &t);
    CHECK(has_shape(t, 4, -4, 12) && made_by(t, MPI_COMBINER_RESIZED, NONE, LIST(MPI_Aint, -4, 12), NONE));
    MPI_Type_dup(MPI_INT, &t);
    CHECK(has_shape(t, 4, 0, 4) && made_by(t, MPI_COMBINER_DUP, NONE, NONE, NONE));
}

static void arrays_give_their_arguments_back(void) {
    enum { BLOCK = MPI_DISTRIBUTE_BLOCK, CYCLIC = MPI_DISTRIBUTE_CYCLIC, USUAL = MPI_DISTRIBUTE_DFLT_DARG };
    int sizes[] = {6, 10}, lens[] = {2, 3}, starts[] = {1, 4}, grid[] = {2, 3};
    int ways[] = {BLOCK, CYCLIC}, blocks[] = {USUAL, 3};
    MPI_Datatype t;
    MPI_Aint lower, extent;
    MPI_Type_create_subarray(2, sizes, lens, starts, MPI_ORDER_FORTRAN, MPI_INT, &t);
    MPI_Type_get_true_extent(t, &lower, &extent);
    CHECK(has_shape(t, 24, 0, 240) && lower == 100 && extent == 56);
    CHECK(made_by(t, MPI_COMBINER_SUBARRAY, LIST(int, 2, 6, 10, 2, 3, 1, 4, MPI_ORDER_FORTRAN), NONE, NONE));
    MPI_Type_create_darray(6, 3, 2, sizes, ways, blocks, grid, MPI_ORDER_C, MPI_INT, &t);
    MPI_Type_get_true_extent(t, &lower, &extent);
    CHECK(has_shape(t, 48, 0, 240) && lower == 120 && extent == 120);
    CHECK(made_by(t, MPI_COMBINER_DARRAY, LIST(int, 6, 3, 2, 6, 10, BLOCK, CYCLIC, USUAL, 3, 2, 3, MPI_ORDER_C),
                  NONE, NONE));
    MPI_Type_create_darray_c(6, 3, 2, (MPI_Count[]){6, 10}, ways, blocks, grid, MPI_ORDER_C, MPI_INT, &t);
    CHECK(made_by(t, MPI_COMBINER_DARRAY, LIST(int, 6, 3, 2, BLOCK, CYCLIC, USUAL, 3, 2, 3, MPI_ORDER_C), NONE,
                  LIST(MPI_Count, 6, 10)));
}

static void large_types_need_large_counts(void) {
    const MPI_Count many = (MPI_Count)1 << 40;
    MPI_Datatype t;
    MPI_Status status;
    MPI_Count large;
    int small;
    MPI_Type_create_hvector_c(many, 1, 8, MPI_INT, &t);
    MPI_Type_commit(&t);
    MPI_Type_size(t, &small);
    CHECK(small == MPI_UNDEFINED && has_shape(t, 4 * many, 0, 8 * many - 4));
    MPI_Status_set_elements_c(&status, t, many + 1);
    MPI_Get_elements_c(&status, t, &large);
    MPI_Get_elements(&status, t, &small);
    CHECK(large == many + 1 && small == MPI_UNDEFINED);
    CHECK(made_by(t, MPI_COMBINER_HVECTOR, NONE, NONE, LIST(MPI_Count, many, 1, 8)));
    MPI_Type_create_resized_c(MPI_INT, 0, many, &t);
    CHECK(made_by(t, MPI_COMBINER_RESIZED, NONE, NONE, LIST(MPI_Count, 0, many)));
}

static void a_part_outlives_its_handle(void) {
    MPI_Datatype inner, outer, got;
    MPI_Type_contiguous(3, MPI_INT, &inner);
    MPI_Type_dup(inner, &outer);
    MPI_Type_get_contents(outer, 0, 0, 1, NULL, NULL, &got);
    MPI_Type_free(&got);
    CHECK(made_by(inner, MPI_COMBINER_CONTIGUOUS, LIST(int, 3), NONE, NONE));
    MPI_Type_get_contents(outer, 0, 0, 1, NULL, NULL, &got);
    MPI_Type_free(&outer);
    CHECK(made_by(got, MPI_COMBINER_CONTIGUOUS, LIST(int, 3), NONE, NONE));
}

static void types_are_found_by_their_properties(void) {
    MPI_Datatype t, again;
    int arguments[2];
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &t);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
    MPI_Type_get_contents(t, 2, 0, 0, arguments, NULL, NULL);
    CHECK(t == again && has_shape(t, 8, 0, 8) && arguments[0] == 10 && arguments[1] == MPI_UNDEFINED);
    MPI_Type_create_f90_integer(9, &t);
    CHECK(has_shape(t, 4, 0, 4));
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &t);
    CHECK(t == MPI_COMPLEX16);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &t);
    CHECK(t == MPI_DOUBLE_INT);
    MPI_Type_get_value_index(MPI_FLOAT, MPI_INT64_T, &t);
    CHECK(t == MPI_DATATYPE_NULL);
}

static void names_are_kept(void) {
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Datatype t;
    int len;
    MPI_Type_get_name(MPI_2DOUBLE_PRECISION, name, &len);
    CHECK(strcmp(name, "MPI_2DOUBLE_PRECISION") == 0 && len == 21);
    MPI_Type_get_name(MPI_LONG_LONG, name, &len); /* A synonym has the name of the original. */
    CHECK(strcmp(name, "MPI_LONG_LONG_INT") == 0);
    MPI_Type_get_name(MPI_C_FLOAT_COMPLEX, name, &len);
    CHECK(strcmp(name, "MPI_C_COMPLEX") == 0);
    MPI_Type_dup(MPI_INT, &t);
    MPI_Type_get_name(t, name, &len);
    CHECK(len == 0);
    MPI_Type_set_name(t, "cell");
    MPI_Type_get_name(t, name, &len);
    CHECK(strcmp(name, "cell") == 0);
    MPI_Type_free(&t);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    predefined_types_match_the_compiler();
    constructors_give_their_arguments_back();
    arrays_give_their_arguments_back();
    large_types_need_large_counts();
    a_part_outlives_its_handle();
    types_are_found_by_their_properties();
    names_are_kept();
    return MPI_Finalize();
}
