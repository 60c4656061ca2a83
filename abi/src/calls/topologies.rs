//! Cartesian, graph and distributed graph topologies. Ranks are never reordered.

use headway_mpi::{Adjacency, Axis, Edge, Graph, Grid, Neighbor, Topology, balance_lengths};

use super::communicators::derive;
use super::groups::{length_from, rank_from, rank_or, ranks_from};
use crate::prelude::*;

fn dimension_from(value: c_int) -> Result<usize> {
    usize::try_from(value).map_err(|_| fail!(MPI_ERR_DIMS, "a grid cannot have {value} as a length or axis"))
}

/// Writes as many of `values` as there is `room` for.
fn fill(out: ArrayOut<c_int>, room: c_int, values: impl IntoIterator<Item = usize>) -> Result {
    let values: Vec<_> = values.into_iter().take(length_from(room)?).map(|value| value as c_int).collect();
    out.slice(values.len())?.copy_from_slice(&values);
    Ok(())
}

pub fn mpi_topo_test(comm: CommHandle, kind: Out<c_int>) -> Result {
    kind.set(match comm.get()?.topology() {
        Some(Topology::Grid(_)) => MPI_CART,
        Some(Topology::Graph(_)) => MPI_GRAPH,
        Some(Topology::Distributed(_)) => MPI_DIST_GRAPH,
        None => MPI_UNDEFINED,
    });
    Ok(())
}

pub fn mpi_dims_create(nodes: c_int, ndims: c_int, dims: ArrayOut<c_int>) -> Result {
    let given = dims.slice(dimension_from(ndims)?)?;
    let mut lengths = given.iter().copied().map(dimension_from).collect::<Result<Vec<_>>>()?;
    balance_lengths(dimension_from(nodes)?, &mut lengths)?;
    fill(dims, ndims, lengths)
}

fn grid_from(ndims: c_int, dims: Array<c_int>, periods: Array<c_int>) -> Result<Grid> {
    let ndims = dimension_from(ndims)?;
    let axis = |(&length, &periodic)| Ok(Axis { length: dimension_from(length)?, periodic: periodic != 0 });
    let axes = dims.slice(ndims)?.iter().zip(periods.slice(ndims)?).map(axis);
    Ok(Grid::new(axes.collect::<Result<Vec<_>>>()?)?)
}

pub fn mpi_cart_create(
    comm: CommHandle,
    ndims: c_int,
    dims: Array<c_int>,
    periods: Array<c_int>,
    _reorder: c_int,
    new: Out<CommHandle>,
) -> Result {
    derive(comm, new, |parent| Ok(parent.with_grid(grid_from(ndims, dims, periods)?)?))
}

pub fn mpi_cart_map(
    comm: CommHandle,
    ndims: c_int,
    dims: Array<c_int>,
    periods: Array<c_int>,
    rank: Out<c_int>,
) -> Result {
    let comm = comm.get()?;
    // A grid with an empty axis cannot be made, but programs ask where they would stand in one: nowhere.
    let is_empty = ndims > 0 && dims.slice(ndims as usize)?.iter().min() == Some(&0);
    let place = if is_empty { None } else { comm.place_among(grid_from(ndims, dims, periods)?.size())? };
    rank.set(rank_or(place, MPI_UNDEFINED));
    Ok(())
}

pub fn mpi_cart_sub(comm: CommHandle, remain: Array<c_int>, new: Out<CommHandle>) -> Result {
    derive(comm, new, |parent| {
        let keep: Vec<_> = remain.slice(parent.grid()?.axes().len())?.iter().map(|&keep| keep != 0).collect();
        Ok(Some(parent.slice_grid(&keep)?))
    })
}

pub fn mpi_cartdim_get(comm: CommHandle, ndims: Out<c_int>) -> Result {
    ndims.set(comm.get()?.grid()?.axes().len() as c_int);
    Ok(())
}

pub fn mpi_cart_get(
    comm: CommHandle,
    room: c_int,
    dims: ArrayOut<c_int>,
    periods: ArrayOut<c_int>,
    coords: ArrayOut<c_int>,
) -> Result {
    let object = comm.get()?;
    mpi_cart_coords(comm, object.rank() as c_int, room, coords)?;
    let axes = object.grid()?.axes();
    fill(dims, room, axes.iter().map(|axis| axis.length))?;
    fill(periods, room, axes.iter().map(|axis| axis.periodic.into()))
}

pub fn mpi_cart_coords(comm: CommHandle, rank: c_int, room: c_int, coords: ArrayOut<c_int>) -> Result {
    let coordinates = comm.get()?.grid()?.coordinates(rank_from(rank)?)?;
    if length_from(room)? < coordinates.len() {
        return Err(fail!(MPI_ERR_ARG, "maxdims is {room}, but the grid has {} axes", coordinates.len()));
    }
    fill(coords, room, coordinates)
}

pub fn mpi_cart_rank(comm: CommHandle, coords: Array<c_int>, rank: Out<c_int>) -> Result {
    let grid = comm.get()?.grid()?;
    let coordinates: Vec<_> = coords.slice(grid.axes().len())?.iter().map(|&one| one as isize).collect();
    rank.set(grid.rank(&coordinates)? as c_int);
    Ok(())
}

pub fn mpi_cart_shift(
    comm: CommHandle,
    axis: c_int,
    steps: c_int,
    source: Out<c_int>,
    destination: Out<c_int>,
) -> Result {
    let (from, to) = comm.get()?.shift(dimension_from(axis)?, steps as isize)?;
    source.set(rank_or(from, MPI_PROC_NULL));
    destination.set(rank_or(to, MPI_PROC_NULL));
    Ok(())
}

fn graph_from(nodes: c_int, index: Array<c_int>, edges: Array<c_int>) -> Result<Graph> {
    let index = index.slice(length_from(nodes)?)?;
    if !index.is_sorted() || index.first().is_some_and(|&first| first < 0) {
        return Err(fail!(MPI_ERR_ARG, "the graph's index must count edges cumulatively, and never fall"));
    }
    let edges = edges.slice(index.last().map_or(0, |&all| all as usize))?;
    let starts = std::iter::once(&0).chain(index);
    let lists = starts.zip(index).map(|(&start, &end)| ranks_from(&edges[start as usize..end as usize]));
    Ok(Graph::new(lists.collect::<Result<_>>()?)?)
}

pub fn mpi_graph_create(
    comm: CommHandle,
    nodes: c_int,
    index: Array<c_int>,
    edges: Array<c_int>,
    _reorder: c_int,
    new: Out<CommHandle>,
) -> Result {
    derive(comm, new, |parent| Ok(parent.with_graph(graph_from(nodes, index, edges)?)?))
}

pub fn mpi_graph_map(
    comm: CommHandle,
    nodes: c_int,
    index: Array<c_int>,
    edges: Array<c_int>,
    rank: Out<c_int>,
) -> Result {
    rank.set(rank_or(comm.get()?.place_among(graph_from(nodes, index, edges)?.size())?, MPI_UNDEFINED));
    Ok(())
}

pub fn mpi_graphdims_get(comm: CommHandle, nodes: Out<c_int>, edges: Out<c_int>) -> Result {
    let graph = comm.get()?.graph()?;
    nodes.set(graph.size() as c_int);
    edges.set(graph.iter().flatten().count() as c_int);
    Ok(())
}

pub fn mpi_graph_get(
    comm: CommHandle,
    index_room: c_int,
    edge_room: c_int,
    index: ArrayOut<c_int>,
    edges: ArrayOut<c_int>,
) -> Result {
    let graph = comm.get()?.graph()?;
    let ends = graph.iter().scan(0, |end, neighbors| {
        *end += neighbors.len();
        Some(*end)
    });
    fill(index, index_room, ends)?;
    fill(edges, edge_room, graph.iter().flatten().copied())
}

pub fn mpi_graph_neighbors_count(comm: CommHandle, rank: c_int, count: Out<c_int>) -> Result {
    count.set(comm.get()?.graph()?.neighbors(rank_from(rank)?)?.len() as c_int);
    Ok(())
}

pub fn mpi_graph_neighbors(comm: CommHandle, rank: c_int, room: c_int, neighbors: ArrayOut<c_int>) -> Result {
    fill(neighbors, room, comm.get()?.graph()?.neighbors(rank_from(rank)?)?.iter().copied())
}

fn is_weighted(weights: Array<c_int>) -> bool {
    weights.as_ptr() != MPI_UNWEIGHTED
}

fn neighbors_from(count: usize, ranks: Array<c_int>, weights: Array<c_int>) -> Result<Vec<Neighbor>> {
    let mut neighbors: Vec<Neighbor> = ranks_from(ranks.slice(count)?)?.into_iter().map(Into::into).collect();
    if is_weighted(weights) {
        for (neighbor, &weight) in neighbors.iter_mut().zip(weights.slice(count)?) {
            neighbor.weight =
                weight.try_into().map_err(|_| fail!(MPI_ERR_ARG, "the weight {weight} is negative"))?;
        }
    }
    Ok(neighbors)
}

pub fn mpi_dist_graph_create_adjacent(
    comm: CommHandle,
    indegree: c_int,
    sources: Array<c_int>,
    source_weights: Array<c_int>,
    outdegree: c_int,
    destinations: Array<c_int>,
    destination_weights: Array<c_int>,
    info: InfoHandle,
    _reorder: c_int,
    new: Out<CommHandle>,
) -> Result {
    derive(comm, new, |parent| {
        info.get()?;
        let adjacency = Adjacency {
            sources: neighbors_from(length_from(indegree)?, sources, source_weights)?,
            destinations: neighbors_from(length_from(outdegree)?, destinations, destination_weights)?,
            weighted: is_weighted(source_weights) || is_weighted(destination_weights),
        };
        Ok(Some(parent.with_adjacency(adjacency)?))
    })
}

pub fn mpi_dist_graph_create(
    comm: CommHandle,
    n: c_int,
    sources: Array<c_int>,
    degrees: Array<c_int>,
    destinations: Array<c_int>,
    weights: Array<c_int>,
    info: InfoHandle,
    _reorder: c_int,
    new: Out<CommHandle>,
) -> Result {
    derive(comm, new, |parent| {
        info.get()?;
        let n = length_from(n)?;
        let degrees = degrees.slice(n)?.iter().copied().map(length_from).collect::<Result<Vec<_>>>()?;
        let ends = neighbors_from(degrees.iter().sum(), destinations, weights)?;
        let starts = ranks_from(sources.slice(n)?)?.into_iter().zip(degrees);
        let starts = starts.flat_map(|(source, degree)| std::iter::repeat_n(source, degree));
        let edges =
            starts.zip(ends).map(|(source, end)| Edge { source, destination: end.rank, weight: end.weight });
        Ok(Some(parent.with_edges(edges, is_weighted(weights))?))
    })
}

pub fn mpi_dist_graph_neighbors_count(
    comm: CommHandle,
    indegree: Out<c_int>,
    outdegree: Out<c_int>,
    weighted: Out<c_int>,
) -> Result {
    let adjacency = comm.get()?.adjacency()?;
    indegree.set(adjacency.sources.len() as c_int);
    outdegree.set(adjacency.destinations.len() as c_int);
    weighted.set(adjacency.weighted.into());
    Ok(())
}

pub fn mpi_dist_graph_neighbors(
    comm: CommHandle,
    source_room: c_int,
    sources: ArrayOut<c_int>,
    source_weights: ArrayOut<c_int>,
    destination_room: c_int,
    destinations: ArrayOut<c_int>,
    destination_weights: ArrayOut<c_int>,
) -> Result {
    let adjacency = comm.get()?.adjacency()?;
    let side = |neighbors: &[Neighbor], room, ranks, weights: ArrayOut<c_int>| {
        if adjacency.weighted && weights.as_ptr() != MPI_UNWEIGHTED {
            fill(weights, room, neighbors.iter().map(|neighbor| neighbor.weight as usize))?;
        }
        fill(ranks, room, neighbors.iter().map(|neighbor| neighbor.rank))
    };
    side(&adjacency.sources, source_room, sources, source_weights)?;
    side(&adjacency.destinations, destination_room, destinations, destination_weights)
}
