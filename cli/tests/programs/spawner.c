/* Spawns the command in its arguments, which is to end by running this program with none. */
#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (argc > 1)
        MPI_Comm_spawn(argv[1], argv + 2, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
