/* Cartesian, graph and distributed graph topologies. ranks: 1 2 5 */
#include "check.h"

static int kind_of(MPI_Comm comm) {
    int kind;
    OK(MPI_Topo_test(comm, &kind));
    return kind;
}

static void grids(void) {
    MPI_Comm grid, point;
    int dims[] = {1, 0}, periods[] = {1, 0}, keep[] = {0, 0}, coords[2], source, destination, found;
    OK(MPI_Dims_create(size, 2, dims));
    OK(MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 1, &grid));
    dims[1] = periods[0] = -1;
    OK(MPI_Cart_get(grid, 2, dims, periods, coords));
    CHECK(kind_of(grid) == MPI_CART && dims[1] == size && periods[0] == 1 && coords[1] == rank);
    OK(MPI_Cart_shift(grid, 1, 1, &source, &destination));
    CHECK(source == (rank ? rank - 1 : MPI_PROC_NULL) && destination == (rank + 1 < size ? rank + 1 : MPI_PROC_NULL));
    coords[0] = -3;
    OK(MPI_Cart_rank(grid, coords, &found));
    CHECK(found == rank);
    OK(MPI_Cart_sub(grid, keep, &point));
    OK(MPI_Cartdim_get(point, &found));
    CHECK(found == 0);
    OK(MPI_Cart_map(MPI_COMM_WORLD, 1, dims, periods, &found));
    CHECK(found == (rank ? MPI_UNDEFINED : 0));
    OK(MPI_Cart_map(MPI_COMM_WORLD, 2, (int[]){2, 0}, periods, &found));
    CHECK(found == MPI_UNDEFINED);

    coords[1] = size;
    FAILS(MPI_Cart_rank(grid, coords, &found), MPI_ERR_ARG);
    FAILS(MPI_Cart_coords(grid, size, 2, coords), MPI_ERR_RANK);
    FAILS(MPI_Cart_coords(grid, 0, 1, coords), MPI_ERR_ARG);
    FAILS(MPI_Cartdim_get(MPI_COMM_WORLD, &found), MPI_ERR_TOPOLOGY);
    FAILS(MPI_Dims_create(size + 1, 2, dims), MPI_ERR_DIMS);
    OK(MPI_Comm_free(&point));
    OK(MPI_Comm_free(&grid));
}

static void graphs(void) {
    MPI_Comm graph;
    int index[] = {2}, edges[] = {0, 0}, read[] = {-1, -1}, nodes, count;
    OK(MPI_Graph_create(MPI_COMM_WORLD, 1, index, edges, 0, &graph));
    CHECK((graph == MPI_COMM_NULL) == (rank > 0));
    if (rank == 0) {
        OK(MPI_Graphdims_get(graph, &nodes, &count));
        OK(MPI_Graph_neighbors(graph, 0, 1, read));
        CHECK(kind_of(graph) == MPI_GRAPH && nodes == 1 && count == 2 && read[0] == 0 && read[1] == -1);
        OK(MPI_Graph_get(graph, 1, 2, &count, read));
        CHECK(count == 2 && read[1] == 0);
        OK(MPI_Comm_free(&graph));
    }
    edges[1] = 1;
    FAILS(MPI_Graph_create(MPI_COMM_WORLD, 1, index, edges, 0, &graph), MPI_ERR_TOPOLOGY);
}

static void distributed_graphs(void) {
    MPI_Comm graph;
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, one = 1, weight = 10 + rank;
    int in, out, weighted, source, source_weight = -1, destination, destination_weight;
    OK(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &one, &next, &weight, MPI_INFO_NULL, 0, &graph));
    OK(MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted));
    OK(MPI_Dist_graph_neighbors(graph, 1, &source, &source_weight, 1, &destination, &destination_weight));
    CHECK(kind_of(graph) == MPI_DIST_GRAPH && in == 1 && out == 1 && weighted);
    CHECK(source == previous && source_weight == 10 + previous && destination == next && destination_weight == weight);
    OK(MPI_Comm_free(&graph));

    OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &next, MPI_UNWEIGHTED, 1, &previous, MPI_UNWEIGHTED,
                                      MPI_INFO_NULL, 0, &graph));
    OK(MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted));
    OK(MPI_Dist_graph_neighbors(graph, 1, &source, MPI_UNWEIGHTED, 1, &destination, MPI_UNWEIGHTED));
    CHECK(!weighted && source == next && destination == previous);
    OK(MPI_Comm_free(&graph));
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    return_errors();
    grids();
    graphs();
    distributed_graphs();
    return MPI_Finalize();
}
