//! Ordered sets of processes.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use headway_engine::{Peer, Series};

use crate::error::{Result, error};

/// An ordered set of processes. A process's place in it is its rank.
///
/// Groups are local values: no operation on them communicates, and a clone shares its memory. One over a range of
/// the job's ranks, with any step, takes no memory for its members.
#[derive(Clone, Debug, Default)]
pub struct Group(Arc<Members>);

#[derive(Debug, Default)]
struct Members {
    peers: Series,
    own_rank: Option<usize>,
    /// The inverse of `peers` where their steps are uneven, made on first use.
    ranks: OnceLock<HashMap<Peer, usize>>,
}

/// How alike two groups or communicators are, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// The same communicator, or groups with the same processes in the same order.
    Identical,
    /// Different communicators with the same processes in the same order.
    Congruent,
    /// The same processes in another order.
    Similar,
    /// Different processes.
    Unequal,
}

impl Group {
    /// The group of no process.
    pub fn empty() -> Self {
        Self::default()
    }

    /// The group of `peers`, which are distinct, as seen by the process `own`.
    pub(crate) fn new(peers: impl IntoIterator<Item = Peer>, own: Option<Peer>) -> Self {
        Self::of(peers.into_iter().map(|peer| peer.0).collect(), own)
    }

    /// The same, for the numbers of the peers.
    pub(crate) fn of(peers: Series, own: Option<Peer>) -> Self {
        let own_rank = own.and_then(|own| peers.position(own.0));
        Self(Arc::new(Members { peers, own_rank, ranks: OnceLock::new() }))
    }

    /// The processes, in the order of their ranks.
    pub(crate) fn peers(&self) -> impl Iterator<Item = Peer> + Clone {
        self.0.peers.iter().map(Peer)
    }

    /// The numbers of those.
    pub(crate) fn series(&self) -> &Series {
        &self.0.peers
    }

    /// The process that has `rank`, which must be one of the group's.
    pub(crate) fn peer_at(&self, rank: usize) -> Peer {
        Peer(self.0.peers.at(rank))
    }

    pub(crate) fn rank_of(&self, peer: Peer) -> Option<usize> {
        if self.0.peers.is_even() {
            return self.0.peers.position(peer.0);
        }
        self.0.ranks.get_or_init(|| self.peers().zip(0..).collect()).get(&peer).copied()
    }

    pub(crate) fn own_peer(&self) -> Option<Peer> {
        self.rank().map(|rank| self.peer_at(rank))
    }

    /// The number of processes.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.peers.len()
    }

    /// The rank of this process, if it is a member.
    #[inline]
    pub fn rank(&self) -> Option<usize> {
        self.0.own_rank
    }

    /// The rank in `other` of the process that has `rank` here, if it is a member of `other`.
    pub fn translate(&self, rank: usize, other: &Self) -> Result<Option<usize>> {
        Ok(other.rank_of(self.peer(rank)?))
    }

    /// Compares members and their order.
    pub fn compare(&self, other: &Self) -> Likeness {
        if self.series() == other.series() {
            Likeness::Identical
        } else if self.size() == other.size() && self.is_subset_of(other) {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    /// Whether every member is also in `other`.
    pub fn is_subset_of(&self, other: &Self) -> bool {
        self.series() == other.series() || self.outside(other).next().is_none()
    }

    /// These processes, then those of `other` that are not among them.
    pub fn union(&self, other: &Self) -> Self {
        let peers = self.peers().chain(other.outside(self));
        Self::new(peers, self.own_peer().or(other.own_peer()))
    }

    /// Those of these processes that are also in `other`.
    pub fn intersection(&self, other: &Self) -> Self {
        let peers = self.peers().filter(|&peer| other.rank_of(peer).is_some());
        Self::new(peers, self.own_peer())
    }

    /// Those of these processes that are not in `other`.
    pub fn difference(&self, other: &Self) -> Self {
        Self::new(self.outside(other), self.own_peer())
    }

    /// The processes with the given ranks, in the order given. No rank may come twice.
    pub fn include(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut seen = vec![false; self.size()];
        let peers = ranks.into_iter().map(|rank| {
            let peer = self.peer(rank)?;
            match std::mem::replace(&mut seen[rank], true) {
                false => Ok(peer),
                true => Err(error!(Rank, "rank {rank} is listed twice; a group holds each process once")),
            }
        });
        Ok(Self::new(peers.collect::<Result<Vec<_>>>()?, self.own_peer()))
    }

    /// The processes without the given ranks. No rank may come twice.
    pub fn exclude(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        Ok(self.difference(&self.include(ranks)?))
    }

    fn peer(&self, rank: usize) -> Result<Peer> {
        let missing = || error!(Rank, "there is no rank {rank} in a group of {}", self.size());
        (rank < self.size()).then(|| self.peer_at(rank)).ok_or_else(missing)
    }

    fn outside(&self, other: &Self) -> impl Iterator<Item = Peer> {
        self.peers().filter(|&peer| other.rank_of(peer).is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorClass;

    fn group(peers: &[u32]) -> Group {
        Group::new(peers.iter().copied().map(Peer), Some(Peer(2)))
    }

    fn parts(group: Group) -> (Vec<u32>, Option<usize>) {
        (group.peers().map(|peer| peer.0).collect(), group.rank())
    }

    #[test]
    fn set_operations_keep_the_first_order_and_the_own_rank() {
        let (a, b) = (group(&[5, 1, 3]), group(&[3, 2, 5]));
        assert_eq!(parts(a.union(&b)), (vec![5, 1, 3, 2], Some(3)));
        assert_eq!(parts(b.intersection(&a)), (vec![3, 5], None));
        assert_eq!(parts(b.difference(&a)), (vec![2], Some(0)));
        assert_eq!(parts(b.include([2, 1]).unwrap()), (vec![5, 2], Some(1)));
        assert_eq!(parts(b.exclude([0]).unwrap()), (vec![2, 5], Some(0)));
        assert_eq!((a.translate(0, &b), a.translate(1, &b)), (Ok(Some(2)), Ok(None)));
    }

    #[test]
    fn comparison_tells_order_from_membership() {
        let compare = |other| group(&[1, 2]).compare(&group(other));
        assert_eq!(compare(&[1, 2]), Likeness::Identical);
        assert_eq!(compare(&[2, 1]), Likeness::Similar);
        assert_eq!(compare(&[1, 3]), Likeness::Unequal);
        assert_eq!(compare(&[1, 2, 3]), Likeness::Unequal);
    }

    #[test]
    fn bad_ranks_are_refused_before_an_endless_list_ends() {
        let three = group(&[0, 1, 2]);
        assert_eq!(three.include(0..).unwrap_err().class(), ErrorClass::Rank);
        assert_eq!(three.exclude(std::iter::repeat(1)).unwrap_err().class(), ErrorClass::Rank);
    }
}
