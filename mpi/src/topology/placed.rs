//! A topology, and one rank's place in it.

use std::sync::Arc;

use super::{Adjacency, Graph, Grid, Neighbor};
use crate::algorithms::Neighbors;
use crate::error::Result;

/// How the ranks of a communicator are arranged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topology {
    /// On a Cartesian grid.
    Grid(Grid),
    /// In a graph that every rank knows whole.
    Graph(Graph),
    /// In a graph of which this rank knows its own edges.
    Distributed(Adjacency),
}

/// A topology, and one rank's place in it.
pub(crate) struct Placed {
    pub(super) topology: Topology,
    pub(super) neighbors: Arc<Neighbors>,
}

impl Placed {
    pub(super) fn new(topology: Topology, rank: usize) -> Result<Arc<Self>> {
        let ranks = |list: &[Neighbor]| list.iter().map(|neighbor| Some(neighbor.rank as u32)).collect();
        let mutual =
            |all: Vec<_>, cartesian| Neighbors { sources: all.clone(), destinations: all, cartesian };
        let neighbors = match &topology {
            Topology::Grid(grid) => {
                let steps = (0..grid.axes().len()).flat_map(|axis| [(axis, -1), (axis, 1)]);
                let step = |(axis, step)| Ok(grid.shift(rank, axis, step)?.map(|rank| rank as u32));
                mutual(steps.map(step).collect::<Result<_>>()?, true)
            }
            Topology::Graph(graph) => {
                mutual(graph.neighbors(rank)?.iter().map(|&rank| Some(rank as u32)).collect(), false)
            }
            Topology::Distributed(own) => Neighbors {
                sources: ranks(&own.sources),
                destinations: ranks(&own.destinations),
                cartesian: false,
            },
        };
        Ok(Arc::new(Self { topology, neighbors: Arc::new(neighbors) }))
    }
}
