//! Communicators whose ranks have neighbours. Every rank keeps its number.

mod balance;
mod graph;
mod grid;
mod placed;

use std::collections::BTreeMap;
use std::sync::Arc;

use zerocopy::IntoBytes;

pub use balance::balance_lengths;
pub use graph::{Adjacency, Edge, Graph, Neighbor};
pub use grid::{Axis, Grid};
pub(crate) use placed::Placed;
pub use placed::Topology;

use crate::algorithms::{Meeting, Name, Neighbors, finish};
use crate::error::{Result, error};
use crate::{Communicator, decoded};

impl Communicator {
    /// A communicator of the first ranks, arranged on `grid`. Ranks beyond it get none. *Collective.*
    ///
    /// ```
    /// use headway_mpi::{Axis, Grid};
    ///
    /// let mpi = headway_mpi::init()?;
    /// let ring = mpi.world().with_grid(Grid::new([Axis::ring(mpi.world().size())])?)?.unwrap();
    /// let (_, next) = ring.shift(0, 1)?;
    /// assert_eq!(next, Some((ring.rank() + 1) % ring.size()));
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn with_grid(&self, grid: Grid) -> Result<Option<Self>> {
        self.arrange(Name::CartCreate, grid.size(), Topology::Grid(grid))
    }

    /// A communicator of the first ranks, arranged in `graph`. Ranks beyond it get none. *Collective.*
    pub fn with_graph(&self, graph: Graph) -> Result<Option<Self>> {
        self.arrange(Name::GraphCreate, graph.size(), Topology::Graph(graph))
    }

    /// A communicator in which each rank has the neighbours that it names here. *Collective.*
    pub fn with_adjacency(&self, adjacency: Adjacency) -> Result<Self> {
        adjacency
            .sources
            .iter()
            .chain(&adjacency.destinations)
            .try_for_each(|end| self.check_end(end.rank))?;
        self.require_intra("have a topology")?;
        self.adjoin(&self.team().blocking_meeting(Name::DistGraphCreateAdjacent), adjacency)
    }

    fn adjoin(&self, meeting: &Meeting, adjacency: Adjacency) -> Result<Self> {
        let placed = Placed::new(Topology::Distributed(adjacency), self.rank())?;
        Ok(self.select(meeting, 0..self.size(), Some(placed))?.expect("every rank has a place"))
    }

    /// A communicator whose graph has the `edges` of all ranks together; any rank may name any edge.
    /// *Collective.*
    pub fn with_edges(&self, edges: impl IntoIterator<Item = Edge>, weighted: bool) -> Result<Self> {
        const LEAVES: u32 = 0;
        const ARRIVES: u32 = 1;
        self.require_intra("have a topology")?;
        let mut news = BTreeMap::<usize, Vec<u8>>::new();
        for Edge { source, destination, weight } in edges {
            self.check_end(source.max(destination))?;
            news.entry(source).or_default().extend([LEAVES, destination as u32, weight].as_bytes());
            news.entry(destination).or_default().extend([ARRIVES, source as u32, weight].as_bytes());
        }
        let meeting = self.team().blocking_meeting(Name::DistGraphCreate);
        let heard = finish(meeting.deliver_bytes(news.into_iter().collect()));
        let mut own = Adjacency { weighted, ..Adjacency::default() };
        for [way, rank, weight] in heard.iter().flat_map(|(_, bytes)| decoded::<[u32; 3]>(bytes)) {
            let list = if way == LEAVES { &mut own.destinations } else { &mut own.sources };
            list.push(Neighbor { rank: rank as usize, weight });
        }
        self.adjoin(&meeting, own)
    }

    /// Cuts the grid into slices that have the axes to `keep`, and returns this rank's. *Collective.*
    pub fn slice_grid(&self, keep: &[bool]) -> Result<Self> {
        let (grid, ranks, rank) = self.grid()?.slice(self.rank(), keep)?;
        let placed = Placed::new(Topology::Grid(grid), rank)?;
        let meeting = self.team().blocking_meeting(Name::CartSub);
        Ok(self.select(&meeting, ranks.into_iter(), Some(placed))?.expect("every rank is in a slice"))
    }

    /// The rank that this process would have in a grid or graph of `size` processes made from here.
    pub(crate) fn place_among(&self, size: usize) -> Result<Option<usize>> {
        self.require_intra("have a topology")?;
        if size > self.size() {
            return Err(error!(Argument, "the topology needs {size} ranks, and there are {}", self.size()));
        }
        Ok((self.rank() < size).then_some(self.rank()))
    }

    /// How the ranks are arranged, if they are.
    pub fn topology(&self) -> Option<&Topology> {
        self.placed().map(|placed| &placed.topology)
    }

    /// The topology, which must be a grid.
    pub fn grid(&self) -> Result<&Grid> {
        let Some(Topology::Grid(grid)) = self.topology() else { return Err(lacks("a Cartesian")) };
        Ok(grid)
    }

    /// The topology, which must be a whole graph.
    pub fn graph(&self) -> Result<&Graph> {
        let Some(Topology::Graph(graph)) = self.topology() else { return Err(lacks("a graph")) };
        Ok(graph)
    }

    /// This rank's part of the topology, which must be a distributed graph.
    pub fn adjacency(&self) -> Result<&Adjacency> {
        let Some(Topology::Distributed(own)) = self.topology() else {
            return Err(lacks("a distributed graph"));
        };
        Ok(own)
    }

    /// This rank's source and destination when all ranks send `steps` along one axis of the grid.
    pub fn shift(&self, axis: usize, steps: isize) -> Result<(Option<usize>, Option<usize>)> {
        let along = |steps| self.grid()?.shift(self.rank(), axis, steps);
        Ok((along(steps.saturating_neg())?, along(steps)?))
    }

    pub(crate) fn neighbors(&self) -> Result<&Arc<Neighbors>> {
        self.placed().map(|placed| &placed.neighbors).ok_or_else(|| lacks("a"))
    }

    fn arrange(&self, name: Name, size: usize, topology: Topology) -> Result<Option<Self>> {
        let placed = self.place_among(size)?.map(|rank| Placed::new(topology, rank)).transpose()?;
        self.select(&self.team().blocking_meeting(name), 0..size, placed)
    }

    fn check_end(&self, rank: usize) -> Result {
        let missing = || error!(Rank, "an edge ends at rank {rank} in a communicator of {}", self.size());
        (rank < self.size()).then_some(()).ok_or_else(missing)
    }
}

fn lacks(kind: &str) -> crate::Error {
    error!(Topology, "this call needs a communicator with {kind} topology")
}
