//! Which ranks of a communicator share a host.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use headway_engine::Series;

/// The ranks of a communicator that spans several hosts, grouped by host. The usual placements take no table.
///
/// Hosts are numbered in the order of their lowest ranks, so every rank comes to the same numbers.
pub(crate) struct Hosts {
    ranks: usize,
    placement: Placement,
    /// The most ranks on one host.
    pub(super) widest: usize,
}

enum Placement {
    /// Each host holds an unbroken run of ranks. These are the first of all runs but the first.
    Runs(Series),
    /// The ranks are dealt out in turn to so many hosts.
    Dealt(usize),
    /// Each host's ranks, ascending, and each rank's host.
    Listed(Vec<Vec<u32>>, Vec<u32>),
}

impl Placement {
    fn new(ranks: usize, name: impl Fn(usize) -> u32) -> Self {
        let differ = |ranks: &mut dyn Iterator<Item = usize>| {
            let mut seen = HashSet::from([name(0)]);
            ranks.map(&name).all(|name| seen.insert(name))
        };
        let starts = || (1..ranks).filter(|&rank| name(rank) != name(rank - 1));
        if differ(&mut starts()) {
            return Self::Runs(starts().map(|rank| rank as u32).collect());
        }
        if let Some(hosts) = (1..ranks).find(|&rank| name(rank) == name(0))
            && differ(&mut (1..hosts))
            && (hosts..ranks).all(|rank| name(rank) == name(rank - hosts))
        {
            return Self::Dealt(hosts);
        }
        let (mut numbers, mut members) = (HashMap::new(), Vec::<Vec<u32>>::new());
        let host_of = (0..ranks).map(|rank| {
            let host = *numbers.entry(name(rank)).or_insert_with(|| {
                members.push(Vec::new());
                members.len() - 1
            });
            members[host].push(rank as u32);
            host as u32
        });
        let host_of = host_of.collect();
        Self::Listed(members, host_of)
    }
}

impl Hosts {
    /// Groups `ranks` ranks by the `name` of each one's host, unless all have the same.
    pub fn new(ranks: usize, name: impl Fn(usize) -> u32) -> Option<Self> {
        let hosts = Self { ranks, placement: Placement::new(ranks, name), widest: 0 };
        let widest = (0..hosts.count()).map(|host| hosts.width(host)).max()?;
        (hosts.count() > 1).then_some(Self { widest, ..hosts })
    }

    /// Whether every host holds an unbroken run of ranks.
    pub(super) fn is_consecutive(&self) -> bool {
        matches!(self.placement, Placement::Runs(_))
    }

    pub(super) fn count(&self) -> usize {
        match &self.placement {
            Placement::Runs(starts) => starts.len() + 1,
            Placement::Dealt(hosts) => *hosts,
            Placement::Listed(members, _) => members.len(),
        }
    }

    pub(super) fn host_of(&self, rank: usize) -> usize {
        match &self.placement {
            Placement::Runs(starts) => {
                let (mut low, mut high) = (0, starts.len());
                while low < high {
                    let middle = low.midpoint(high);
                    (low, high) =
                        if starts.at(middle) as usize <= rank { (middle + 1, high) } else { (low, middle) };
                }
                low
            }
            Placement::Dealt(hosts) => rank % hosts,
            Placement::Listed(_, host_of) => host_of[rank] as usize,
        }
    }

    /// How many ranks `host` has.
    pub(super) fn width(&self, host: usize) -> usize {
        match &self.placement {
            Placement::Runs(_) => self.start(host + 1) - self.start(host),
            Placement::Dealt(hosts) => (self.ranks - host).div_ceil(*hosts),
            Placement::Listed(members, _) => members[host].len(),
        }
    }

    /// Where the run of `host` begins, or the last one ends.
    fn start(&self, host: usize) -> usize {
        if host == self.count() { self.ranks } else { self.rank(host, 0) }
    }

    /// The rank that has this `place` on `host`. The first speaks for the host.
    pub(super) fn rank(&self, host: usize, place: usize) -> usize {
        match &self.placement {
            Placement::Runs(starts) => host.checked_sub(1).map_or(0, |host| starts.at(host) as usize) + place,
            Placement::Dealt(hosts) => host + place * hosts,
            Placement::Listed(members, _) => members[host][place] as usize,
        }
    }

    /// How many ranks of its host come before `rank`.
    pub(super) fn place(&self, rank: usize) -> usize {
        let host = self.host_of(rank);
        match &self.placement {
            Placement::Runs(_) => rank - self.start(host),
            Placement::Dealt(hosts) => rank / hosts,
            Placement::Listed(members, _) => members[host].partition_point(|&other| (other as usize) < rank),
        }
    }

    /// The ranks of `count` hosts from `first` on, round the end of the list if need be, in unbroken runs.
    pub(super) fn runs(&self, first: usize, count: usize) -> impl Iterator<Item = Range<usize>> + Clone {
        let (first, is_consecutive) = (first % self.count(), self.is_consecutive());
        let parts = [first..self.count().min(first + count), 0..(first + count).saturating_sub(self.count())];
        let whole = parts.clone().into_iter().filter(move |_| is_consecutive);
        let each = parts.into_iter().filter(move |_| !is_consecutive).flatten();
        let each = each.flat_map(move |host| (0..self.width(host)).map(move |place| self.rank(host, place)));
        whole
            .map(|hosts| self.start(hosts.start)..self.start(hosts.end))
            .chain(each.map(|rank| rank..rank + 1))
    }

    /// How many ranks those [`runs`](Self::runs) have.
    pub(super) fn ranks_on(&self, first: usize, count: usize) -> usize {
        self.runs(first, count).map(|run| run.len()).sum()
    }
}

#[cfg(test)]
#[test]
fn every_placement_groups_the_ranks_by_their_names_and_the_usual_ones_take_no_table() {
    type Name = fn(usize) -> u32;
    let placements: [(Name, bool); 5] = [
        (|rank| (rank as u32 + 3) / 5, false),
        (|rank| 9 - (rank as u32 + 1).ilog2(), false),
        (|rank| (rank as u32 + 1) % 4, false),
        (|rank| rank as u32 / 2 % 3, true),
        (|rank| u32::from(rank == 21), true),
    ];
    assert!(Hosts::new(23, |_| 4).is_none());
    for (name, is_listed) in placements {
        let hosts = Hosts::new(23, name).unwrap();
        assert_eq!(matches!(hosts.placement, Placement::Listed(..)), is_listed);
        for rank in 0..23 {
            let (host, mates) =
                (hosts.host_of(rank), Vec::from_iter((0..23).filter(|&it| name(it) == name(rank))));
            assert_eq!(Vec::from_iter(hosts.runs(host, 1).flatten()), mates);
            assert_eq!((hosts.rank(host, hosts.place(rank)), hosts.width(host)), (rank, mates.len()));
            assert_eq!(hosts.ranks_on(host, hosts.count()), 23);
        }
    }
}
