//! Graphs of processes: whole on every rank, or distributed.

use crate::error::{Result, error};

/// A graph that every rank knows whole. Its nodes are the ranks `0..size`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph(Vec<Vec<usize>>);

impl Graph {
    /// The graph in which `neighbors[n]` lists the neighbours of node `n`. Loops and repeats are allowed.
    pub fn new(neighbors: Vec<Vec<usize>>) -> Result<Self> {
        match neighbors.iter().flatten().find(|&&node| node >= neighbors.len()) {
            Some(node) => {
                Err(error!(Topology, "an edge leads to node {node} in a graph of {}", neighbors.len()))
            }
            None => Ok(Self(neighbors)),
        }
    }

    /// The number of nodes.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// The neighbours of `rank`.
    pub fn neighbors(&self, rank: usize) -> Result<&[usize]> {
        let missing = || error!(Rank, "there is no rank {rank} in a graph of {}", self.size());
        self.0.get(rank).map(Vec::as_slice).ok_or_else(missing)
    }

    /// The neighbours of each node in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[usize]> {
        self.0.iter().map(Vec::as_slice)
    }
}

/// The far end of one of this rank's edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neighbor {
    /// Its rank.
    pub rank: usize,
    /// The edge's weight; 1 in a graph without weights.
    pub weight: u32,
}

impl From<usize> for Neighbor {
    fn from(rank: usize) -> Self {
        Self { rank, weight: 1 }
    }
}

/// One rank's part of a distributed graph.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Adjacency {
    /// The ranks with an edge to this one.
    pub sources: Vec<Neighbor>,
    /// The ranks that this one has an edge to.
    pub destinations: Vec<Neighbor>,
    /// Whether the weights mean anything.
    pub weighted: bool,
}

/// An edge of a distributed graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The rank that it leaves.
    pub source: usize,
    /// The rank that it reaches.
    pub destination: usize,
    /// Its weight.
    pub weight: u32,
}
