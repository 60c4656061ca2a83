/* Every rank exchanges a small and a large message with every other, then prints
 * "rank R of N, K on HOST", where K counts the ranks that share memory with it. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { LARGE = 100000 };
static int sent[LARGE], received[LARGE];

static void exchange(int rank, int size, int distance, int count)
{
    int from = (rank + size - distance) % size;
    for (int i = 0; i < count; i++)
        sent[i] = rank + i;
    MPI_Sendrecv(sent, count, MPI_INT, (rank + distance) % size, distance, received, count, MPI_INT,
                 MPI_ANY_SOURCE, distance, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
        if (received[i] != from + i)
            MPI_Abort(MPI_COMM_WORLD, 3);
}

int main(int argc, char **argv)
{
    int rank, size, neighbours;
    char host[256] = "";
    MPI_Comm shared;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int distance = 1; distance < size; distance++) {
        exchange(rank, size, distance, 1);
        exchange(rank, size, distance, LARGE);
    }
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared);
    MPI_Comm_size(shared, &neighbours);
    MPI_Comm_free(&shared);
    gethostname(host, sizeof host - 1);
    printf("rank %d of %d, %d on %s\n", rank, size, neighbours, host);
    return MPI_Finalize();
}
