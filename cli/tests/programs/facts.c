/* Prints "rank R: program A, universe U", where U is "none" if MPI_UNIVERSE_SIZE is not set. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, is_set, *program, *universe;
    char size[16] = "none";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &is_set);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &is_set);
    if (is_set)
        sprintf(size, "%d", *universe);
    printf("rank %d: program %d, universe %s\n", rank, *program, size);
    return MPI_Finalize();
}
