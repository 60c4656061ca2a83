//! Grids and graphs.

use headway_mpi::{Adjacency, Axis, Edge, ErrorClass, Graph, Grid, Mpi, Neighbor, Result, balance_lengths};

use crate::{cases, class, ring};

cases!(grids_shift_and_slice, graphs_leave_out_the_last_ranks, any_rank_may_name_any_edge);

fn grids_shift_and_slice(mpi: &Mpi) -> Result {
    let (world, mut lengths) = (mpi.world(), [0; 2]);
    balance_lengths(world.size(), &mut lengths)?;
    let grid = Grid::new([Axis::line(lengths[0]), Axis::ring(lengths[1])])?;
    let plane = world.with_grid(grid.clone())?.unwrap().duplicate()?;
    assert_eq!(plane.grid()?, &grid);
    let (row, column) = (world.rank() / lengths[1], world.rank() % lengths[1]);
    assert_eq!(plane.shift(0, 1)?.0, world.rank().checked_sub(lengths[1]));

    let line = plane.slice_grid(&[true, false])?;
    assert_eq!((line.rank(), line.grid()?.axes()), (row, &[Axis::line(lengths[0])][..]));
    assert_eq!(line.group().translate(0, world.group())?, Some(column));
    assert_eq!(plane.slice_grid(&[false, false])?.size(), 1);
    assert_eq!(class(plane.graph()), ErrorClass::Topology);
    assert_eq!(class(world.with_grid(Grid::new([Axis::line(world.size() + 1)])?)), ErrorClass::Argument);
    Ok(())
}

fn graphs_leave_out_the_last_ranks(mpi: &Mpi) -> Result {
    let (world, nodes) = (mpi.world(), mpi.world().size() - 1);
    let graph = Graph::new((0..nodes).map(|node| vec![nodes - 1 - node]).collect())?;
    let made = world.with_graph(graph.clone())?;
    assert_eq!(made.as_ref().map(|made| made.graph()).transpose()?, (world.rank() < nodes).then_some(&graph));
    assert_eq!(class(Graph::new(vec![vec![1]])), ErrorClass::Topology);
    Ok(())
}

fn any_rank_may_name_any_edge(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let edge = |source| Edge { source, destination: (source + 1) % world.size(), weight: source as u32 + 10 };
    let named = if world.rank() == 0 { 0..world.size() } else { 0..0 };
    let expected = Adjacency {
        sources: vec![Neighbor { rank: previous, weight: previous as u32 + 10 }],
        destinations: vec![Neighbor { rank: next, weight: world.rank() as u32 + 10 }],
        weighted: true,
    };
    assert_eq!(world.with_edges(named.map(edge), true)?.adjacency()?, &expected);
    assert_eq!(class(world.with_edges([edge(world.size())], true)), ErrorClass::Rank);
    Ok(())
}
