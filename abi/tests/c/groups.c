/* Groups. ranks: 1 2 5 */
#include "check.h"

/* The world rank of a rank of `group`. */
static int in_world(MPI_Group group, int member) {
    MPI_Group world;
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    OK(MPI_Group_translate_ranks(group, 1, &member, world, &member));
    OK(MPI_Group_free(&world));
    return member;
}

static int compared(MPI_Group first, MPI_Group second) {
    int result;
    OK(MPI_Group_compare(first, second, &result));
    return result;
}

static void ranges_and_sets(MPI_Group world) {
    MPI_Group backwards, even, odd, both, none;
    int down[][3] = {{size - 1, 0, -1}}, every_other[][3] = {{0, size - 1, 2}}, own, count;
    OK(MPI_Group_range_incl(world, 1, down, &backwards));
    OK(MPI_Group_range_incl(world, 1, every_other, &even));
    OK(MPI_Group_range_excl(world, 1, every_other, &odd));
    CHECK(in_world(backwards, 0) == size - 1 && in_world(backwards, MPI_PROC_NULL) == MPI_PROC_NULL);
    CHECK(compared(backwards, world) == (size > 1 ? MPI_SIMILAR : MPI_IDENT));
    OK(MPI_Group_rank(odd, &own));
    CHECK(own == (rank % 2 ? rank / 2 : MPI_UNDEFINED));

    OK(MPI_Group_union(odd, even, &both));
    OK(MPI_Group_size(both, &count));
    CHECK(count == size && in_world(both, size / 2) == 0 && compared(odd, even) == MPI_UNEQUAL);
    OK(MPI_Group_intersection(odd, even, &none));
    CHECK(none == MPI_GROUP_EMPTY);
    MPI_Group *all[] = {&backwards, &even, &odd, &both, &none};
    for (int i = 0; i < 5; i++) {
        OK(MPI_Group_free(all[i]));
        CHECK(*all[i] == MPI_GROUP_NULL);
    }
}

static void bad_arguments(MPI_Group world) {
    MPI_Group made, stale;
    int twice[] = {0, 0}, negative = -5, count;
    int still[][3] = {{0, 0, 0}}, huge[][3] = {{0, 2147483647, 1}}, below[][3] = {{0, -2147483647 - 1, -1}};
    FAILS(MPI_Group_incl(world, 2, twice, &made), MPI_ERR_RANK);
    FAILS(MPI_Group_excl(world, 1, &size, &made), MPI_ERR_RANK);
    FAILS(MPI_Group_incl(world, 1, &negative, &made), MPI_ERR_RANK);
    FAILS(MPI_Group_incl(world, -1, twice, &made), MPI_ERR_ARG);
    FAILS(MPI_Group_range_incl(world, 1, still, &made), MPI_ERR_ARG);
    FAILS(MPI_Group_range_incl(world, 1, huge, &made), MPI_ERR_RANK);
    FAILS(MPI_Group_range_excl(world, 1, below, &made), MPI_ERR_RANK);
    FAILS(MPI_Group_size(MPI_GROUP_NULL, &count), MPI_ERR_GROUP);
    OK(MPI_Group_difference(world, MPI_GROUP_EMPTY, &made));
    stale = made;
    OK(MPI_Group_free(&made));
    FAILS(MPI_Group_free(&stale), MPI_ERR_GROUP);
}

int main(void) {
    MPI_Group world;
    start(MPI_THREAD_SINGLE);
    return_errors();
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    ranges_and_sets(world);
    bad_arguments(world);
    OK(MPI_Group_free(&world));
    return MPI_Finalize();
}
