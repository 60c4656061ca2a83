//! The queue for the lock of this rank's part.

use std::collections::VecDeque;

use headway_sync::atomic::Ordering::Relaxed;
use headway_transport::Peer;

use super::common::Common;
use super::frame::Claim;
use super::lock_word::Lock;

#[derive(Clone, Copy)]
struct Claimant {
    peer: Peer,
    rank: u32,
    lock: Lock,
}

/// Tells a peer that it has the lock, or else which rank's death has broken it.
pub type Grant<'a> = &'a mut dyn FnMut(Peer, Option<u32>);

#[derive(Default)]
pub struct Keeper {
    queue: VecDeque<Claimant>,
    /// The holders that are no neighbours, and so cannot release the word themselves.
    distant: Vec<Claimant>,
    /// A rank that has died while it may have held the lock.
    broken_by: Option<u32>,
}

impl Keeper {
    pub fn on_lock(&mut self, window: &Common, peer: Peer, rank: u32, claim: Claim, grant: Grant<'_>) {
        let lock = if claim == Claim::Exclusive { Lock::Exclusive } else { Lock::Shared };
        let claimant = Claimant { peer, rank, lock };
        match claim {
            Claim::Late if window.own().header().lock.overtake() => self.give(window, claimant, grant),
            Claim::Late => self.queue.push_front(claimant),
            _ => self.queue.push_back(claimant),
        }
        self.advance(window, grant);
    }

    /// Returns `None` if `peer` has no lock here.
    pub fn on_unlock(&mut self, window: &Common, peer: Peer, grant: Grant<'_>) -> Option<()> {
        let holder = self.distant.swap_remove(self.distant.iter().position(|it| it.peer == peer)?);
        let _ = window.own().header().lock.release(holder.lock, holder.rank);
        self.advance(window, grant);
        Some(())
    }

    fn give(&mut self, window: &Common, claimant: Claimant, grant: Grant<'_>) {
        self.distant.extend(window.part(claimant.rank).is_none().then_some(claimant));
        grant(claimant.peer, None);
    }

    /// Grants the lock to as many from the front of the queue as can have it.
    pub fn advance(&mut self, window: &Common, grant: Grant<'_>) {
        let word = &window.own().header().lock;
        while let Some(&first) = self.queue.front() {
            match self.broken_by {
                _ if word.take_for(first.lock, first.rank) => self.give(window, first, grant),
                Some(_) => grant(first.peer, self.broken_by),
                None => return,
            }
            self.queue.pop_front();
        }
        word.end_queue();
    }

    pub fn on_lost(&mut self, window: &Common, peer: Peer, grant: Grant<'_>) {
        self.queue.retain(|it| it.peer != peer);
        self.broken_by = self.broken_by.or(self.distant.iter().find(|it| it.peer == peer).map(|it| it.rank));
        self.look_for_the_dead(window, grant);
    }

    /// Turns the queue away if a neighbour that may hold the lock has died.
    pub fn look_for_the_dead(&mut self, window: &Common, grant: Grant<'_>) {
        let (owner, sharers) = window.own().header().lock.holders();
        let dead = window.it.parts.iter().filter(|part| part.header().is_dead());
        let mut holding = dead.filter(|part| {
            owner == Some(part.rank) || sharers > 0 && part.header().shared_locks.load(Relaxed) > 0
        });
        self.broken_by = self.broken_by.or_else(|| Some(holding.next()?.rank));
        self.advance(window, grant);
    }

    pub fn has_queue(&self) -> bool {
        !self.queue.is_empty()
    }

    /// The holders that it knows by name.
    pub fn holders<'a>(&'a self, window: &Common) -> impl Iterator<Item = Peer> + use<'a> {
        let owner = window.own().header().lock.holders().0.map(|rank| window.peer(rank));
        self.distant.iter().map(|it| it.peer).chain(owner)
    }

    /// Its line in the hang report.
    pub fn report(&self, window: &Common) -> Option<String> {
        let first = self.queue.front()?.rank;
        let holder = match window.own().header().lock.holders() {
            (Some(owner), _) => format!("exclusively by its rank {owner}"),
            (None, sharers) => format!("by {sharers} of its ranks"),
        };
        let (title, waiting) = (window.title(), self.queue.len());
        Some(format!(
            "has its part of {title} locked {holder}, with {waiting} waiting and rank {first} first"
        ))
    }
}
