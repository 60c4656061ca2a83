//! What a rank knows of a window: its threads and its lane share this.

use std::any::Any;

use headway_sync::atomic::Ordering::{Acquire, Release};
use headway_sync::{Mutex, lock};
use headway_transport::Peer;

use super::epoch::Epochs;
use super::operator::Operator;
use super::part::Part;

/// What a window is made of.
pub struct Description {
    /// The same on all its ranks, and no other window's.
    pub id: u64,
    /// This rank.
    pub rank: u32,
    /// The number of ranks.
    pub size: u32,
    /// The peer that has each rank.
    pub peer_of: Box<dyn Fn(u32) -> Peer + Send + Sync>,
    /// The parts of this rank and its neighbours, by rising rank.
    pub parts: Box<[Part]>,
    /// Keeps those valid.
    pub memory: Box<dyn Any + Send + Sync>,
    /// Whether memory is attached later, so that offsets are addresses.
    pub is_dynamic: bool,
    /// The operator with each [`code`](Operator::code).
    pub operators: fn(u16) -> Option<&'static Operator>,
    /// What the status of a failed request gives as its context.
    pub context: u32,
    /// The most ranks for which locking all takes every lock at once.
    pub eager_locks: u32,
}

pub struct Common {
    pub it: Description,
    pub epochs: Epochs,
    pub name: Mutex<String>,
    first: u32,
    own: usize,
}

impl Common {
    pub fn new(it: Description) -> Self {
        let own = it.parts.iter().position(|part| part.rank == it.rank).expect("a rank has its own part");
        Self { first: it.parts[0].rank, own, it, epochs: Epochs::default(), name: Mutex::default() }
    }

    #[inline(always)]
    pub fn own(&self) -> &Part {
        &self.it.parts[self.own]
    }

    /// The part of `rank`, if it is a neighbour and the neighbours up to it are an unbroken run.
    #[inline(always)]
    pub fn part_in_run(&self, rank: u32) -> Option<&Part> {
        self.it.parts.get(rank.wrapping_sub(self.first) as usize).filter(|part| part.rank == rank)
    }

    /// The part of `rank`, if it is a neighbour.
    #[inline]
    pub fn part(&self, rank: u32) -> Option<&Part> {
        let parts = &self.it.parts;
        self.part_in_run(rank).or_else(|| Some(&parts[parts.binary_search_by_key(&rank, |it| it.rank).ok()?]))
    }

    #[inline]
    pub fn peer(&self, rank: u32) -> Peer {
        (self.it.peer_of)(rank)
    }

    /// Tells all neighbours that the rank of `part` is lost.
    pub fn mark_dead(&self, part: &Part) {
        part.header().mark_dead();
        self.it.parts[0].header().has_dead.store(true, Release);
    }

    #[inline]
    pub fn has_dead(&self) -> bool {
        self.it.parts[0].header().has_dead.load(Acquire)
    }

    /// The living neighbour whose death this rank is to notice, for all of them.
    pub fn ward(&self) -> Option<&Part> {
        let (before, after) = self.it.parts.split_at(self.own);
        after[1..].iter().chain(before).find(|part| !part.header().is_dead())
    }

    /// Frees what `holder` has of the guard of `part` if it has died, and tells whether it has.
    pub fn evict_if_dead(&self, part: &Part, holder: u32) -> bool {
        let is_dead = self.part(holder).is_some_and(|it| it.header().is_dead());
        if is_dead {
            part.header().guard.evict(holder);
        }
        is_dead
    }

    /// The window as a message names it.
    pub fn title(&self) -> String {
        match &*lock(&self.name) {
            name if name.is_empty() => "an unnamed window".to_owned(),
            name => format!("the window {}", name.escape_debug()),
        }
    }
}
