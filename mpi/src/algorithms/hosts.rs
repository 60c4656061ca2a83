//! Which ranks of a communicator share a host.

use std::collections::HashMap;

/// The ranks of a communicator that spans several hosts, grouped by host.
///
/// Hosts are numbered in the order of their lowest ranks, so every rank builds the same table.
pub(super) struct Hosts {
    /// Each host's ranks, ascending.
    ranks: Vec<Vec<u32>>,
    /// Each host's lowest rank, which speaks for it.
    pub leaders: Vec<u32>,
    /// Each rank's host.
    host_of: Vec<u32>,
    /// Whether every host holds an unbroken run of ranks.
    pub consecutive: bool,
    /// The most ranks on one host.
    pub widest: usize,
}

impl Hosts {
    /// Groups the ranks by the names of their hosts. One host needs no table.
    pub fn new(names: &[u32]) -> Option<Self> {
        if names.iter().all(|name| *name == names[0]) {
            return None;
        }
        let mut numbers = HashMap::new();
        let mut ranks: Vec<Vec<u32>> = Vec::new();
        let mut host_of = Vec::with_capacity(names.len());
        for (rank, name) in (0..).zip(names) {
            let host = *numbers.entry(name).or_insert_with(|| {
                ranks.push(Vec::new());
                ranks.len() - 1
            });
            ranks[host].push(rank);
            host_of.push(host as u32);
        }
        Some(Self {
            leaders: ranks.iter().map(|ranks| ranks[0]).collect(),
            consecutive: host_of.is_sorted(),
            widest: ranks.iter().map(Vec::len).max().unwrap_or(0),
            ranks,
            host_of,
        })
    }

    pub fn count(&self) -> usize {
        self.ranks.len()
    }

    pub fn host_of(&self, rank: usize) -> usize {
        self.host_of[rank] as usize
    }

    pub fn members(&self, host: usize) -> &[u32] {
        &self.ranks[host]
    }

    /// The ranks of `count` hosts from `first` on, round the end of the list if need be.
    pub fn ranks(&self, first: usize, count: usize) -> impl Iterator<Item = usize> + Clone {
        (first..first + count).flat_map(|host| &self.ranks[host % self.count()]).map(|&rank| rank as usize)
    }

    /// How many ranks of its host come before `rank`.
    pub fn place(&self, rank: usize) -> usize {
        self.members(self.host_of(rank)).partition_point(|&other| (other as usize) < rank)
    }
}
