/* Heat flow in a periodic box, by a 7-point stencil. Each rank has PLANES planes of EDGE x EDGE cells, and needs
 * one plane from each of its two neighbours for every step. With `overlap` it computes its inner planes while
 * those are under way; with `wait` it waits for them first.
 *
 *     mpicc -O2 stencil.c -o stencil -lm && mpiexec -n 4 ./stencil [overlap|wait [EDGE [PLANES [STEPS]]]]
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double PI = 3.14159265358979323846, DIFFUSION = 0.125;
static int rank, size, edge, planes;
static double waited;

/* Planes 1 to `planes` are this rank's. The one before them and the one after are copies of its neighbours'. */
static double *row(double *field, int z, int y) { return field + ((size_t)z * edge + (y + edge) % edge) * edge; }

static void update(double *next, double *now, int first, int last) {
    for (int z = first; z <= last; z++)
        for (int y = 0; y < edge; y++) {
            double *restrict out = row(next, z, y);
            const double *in = row(now, z, y), *north = row(now, z, y - 1), *south = row(now, z, y + 1),
                         *below = row(now, z - 1, y), *above = row(now, z + 1, y);
            for (int x = 0; x < edge; x++) {
                double sides = in[x ? x - 1 : edge - 1] + in[x + 1 < edge ? x + 1 : 0];
                out[x] = in[x] + DIFFUSION * (sides + north[x] + south[x] + below[x] + above[x] - 6 * in[x]);
            }
        }
}

static void step(double *next, double *now, int overlaps) {
    enum { UP, DOWN };
    int below = (rank + size - 1) % size, above = (rank + 1) % size, count = edge * edge;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(row(now, 0, 0), count, MPI_DOUBLE, below, UP, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(row(now, planes + 1, 0), count, MPI_DOUBLE, above, DOWN, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(row(now, planes, 0), count, MPI_DOUBLE, above, UP, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(row(now, 1, 0), count, MPI_DOUBLE, below, DOWN, MPI_COMM_WORLD, &requests[3]);
    if (overlaps) update(next, now, 2, planes - 1);
    double start = MPI_Wtime();
    MPI_Waitall(4, requests, statuses);
    waited += MPI_Wtime() - start;
    if (!overlaps) update(next, now, 2, planes - 1);
    update(next, now, 1, 1);
    update(next, now, planes, planes);
}

/* One wave across the box. Each step keeps its shape and multiplies it by `decay()`, so the answer is known. */
static double wave(int z, int y, int x) {
    return sin(1 + 2 * PI * ((double)(x + y) / edge + ((double)rank * planes + z) / size / planes));
}

static double decay(void) {
    return 1 + DIFFUSION * (4 * cos(2 * PI / edge) + 2 * cos(2 * PI / size / planes) - 6);
}

/* The argument at `index`, or `usual` if there is none, or 0 if it is no number from 2 to `most`. */
static int argument(int argc, char **argv, int index, int usual, int most) {
    char *end;
    if (index >= argc) return usual;
    long value = strtol(argv[index], &end, 10);
    return *end || value < 2 || value > most ? 0 : (int)value;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *way = argc > 1 ? argv[1] : "overlap";
    int overlaps = strcmp(way, "overlap") == 0, steps = argument(argc, argv, 4, 100, 1000000);
    edge = argument(argc, argv, 2, 256, 10000), planes = argument(argc, argv, 3, 32, 10000);
    if ((!overlaps && strcmp(way, "wait") != 0) || !edge || !planes || !steps || argc > 5) {
        if (rank == 0)
            fprintf(stderr, "usage: stencil [overlap|wait [EDGE [PLANES [STEPS]]]]\n"
                            "EDGE and PLANES are from 2 to 10000, and STEPS from 2 to 1000000\n");
        MPI_Finalize();
        return 2;
    }

    size_t cells = (size_t)(planes + 2) * edge * edge;
    double *fields[2] = {calloc(cells, sizeof(double)), calloc(cells, sizeof(double))};
    if (!fields[0] || !fields[1]) {
        fprintf(stderr, "rank %d has no memory for %zu cells\n", rank, cells);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    for (int z = 1; z <= planes; z++)
        for (int y = 0; y < edge; y++)
            for (int x = 0; x < edge; x++) row(fields[0], z, y)[x] = wave(z, y, x);

    /* The first step makes the connections and touches the pages, so it is not timed. */
    step(fields[1], fields[0], overlaps);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    waited = 0;
    for (int n = 1; n < steps; n++) step(fields[(n + 1) % 2], fields[n % 2], overlaps);
    MPI_Barrier(MPI_COMM_WORLD);
    double each = (MPI_Wtime() - start) / (steps - 1), height = pow(decay(), steps);

    long wrong = 0;
    for (int z = 1; z <= planes; z++)
        for (int y = 0; y < edge; y++)
            for (int x = 0; x < edge; x++)
                wrong += !(fabs(row(fields[steps % 2], z, y)[x] - height * wave(z, y, x)) < 1e-10);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    /* The rank that waits least is the slowest, so it waits for messages alone and not for other ranks. */
    MPI_Allreduce(MPI_IN_PLACE, &waited, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%.3f ms a step, %.3f ms of it waiting, %ld wrong cells\n", 1e3 * each, 1e3 * waited / (steps - 1), wrong);
    free(fields[0]), free(fields[1]);
    MPI_Finalize();
    return wrong != 0;
}
