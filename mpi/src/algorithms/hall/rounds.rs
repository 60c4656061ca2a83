//! One call's rounds in a hall: filling a cell, arriving, and seeing what the others have brought.

use std::sync::atomic::Ordering::Relaxed;

use super::memory::{Cell, DEPTH, Event, Owner, filled, room};
use super::shape::Branch;
use super::sleep::note;
use super::state::Hall;
use crate::algorithms::call::{Waits, boxed};
use crate::algorithms::limits::{CELL_BYTES, HALL_RANKS};
use crate::algorithms::link::Link;
use crate::error::error;

/// Which collective a round belongs to.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Barrier = 1,
    Broadcast,
    Allgather,
    Alltoall,
    Reduce,
}

/// Rounds between two polls. Ranks that never wait long must still serve their other messages.
const UNPOLLED: u32 = 256;

/// In place of a purpose: the cell holds the notice of a failure.
const FAILED: u32 = 0;

/// What must hold of the lengths in a round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lengths {
    /// Nobody looks at a group's cell, beyond its stamp.
    Unread,
    /// A group's cell gives the longest.
    Any,
    Equal,
}

/// A call in a hall.
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct Visit<'a> {
    pub(super) hall: &'a Hall,
    /// The hall's ranks.
    pub(super) link: &'a Link<'a>,
}

impl Link<'_> {
    /// The hall of just these ranks, if the call may use one.
    #[inline(always)]
    pub fn hall(&self) -> Option<Visit<'_>> {
        let hall = self
            .call
            .team
            .door
            .hall
            .get()
            .filter(|_| self.call.is_in_hall.load(Relaxed) && self.is_host())?;
        Some(Visit { hall, link: self })
    }
}

/// What a rank says of its cell.
#[derive(Clone, Copy)]
pub(super) struct Header {
    /// The kind, the root and some of the call's number, so that ranks that are out of step take nothing for data.
    purpose: u32,
    pub len: usize,
    lengths: Lengths,
}

impl<'a> Visit<'a> {
    #[inline(always)]
    pub(super) fn header(self, kind: Kind, root: Option<usize>, len: usize, lengths: Lengths) -> Header {
        const { assert!(HALL_RANKS < 1 << 13) };
        let root = root.map_or(0, |root| root as u32 + 1);
        Header { purpose: self.link.call.tag << 16 | root << 3 | kind as u32, len, lengths }
    }

    /// The number of the next round.
    #[inline(always)]
    pub(super) async fn next(self) -> Option<u32> {
        let (round, call) = (self.hall.round.load(Relaxed).wrapping_add(1), self.link.call);
        if self.hall.is_broken.load(Relaxed) || call.team.engine.check_running().is_err() {
            headway_sync::cold_path();
            boxed(|| self.hall.give_up(self.link)).await;
            return None;
        }
        if round.is_multiple_of(UNPOLLED) && call.waits == Waits::Block {
            call.team.engine.progress();
        }
        Some(round)
    }

    /// The same, once its cells are free. A rank that has arrived in a round has done with the one before.
    #[inline(always)]
    pub(super) async fn begin(self) -> Option<u32> {
        let round = self.next().await?;
        if round.wrapping_sub(self.hall.known.load(Relaxed)) >= DEPTH {
            self.complete(round.wrapping_sub(DEPTH - 1), self.link.rank).await?;
        }
        Some(round)
    }

    /// Makes sure of memory for `len` bytes in each round, or else fails the call.
    #[inline(always)]
    pub(super) fn allocate(self, len: usize) {
        if !self.hall.memory.allocate(len) {
            self.link.call.starve(len);
        }
    }

    /// Stamps this rank's cell, and that of each group in which it is the last, which `combine` fills first.
    /// [`leave`](Self::leave) or a wait must follow.
    #[inline(always)]
    pub(super) fn arrive(self, round: u32, header: Header, mut combine: impl FnMut(&[Branch], &Cell)) {
        let Hall { memory, shape, .. } = self.hall;
        self.stamp(memory.cell(Owner::rank(self.link.rank), round), round, header);
        for (group, members) in &shape.below {
            if !memory.arrivals(*group, round).arrive(members.len()) {
                break;
            }
            let cell = memory.cell(*group, round);
            let longest =
                (header.lengths != Lengths::Unread).then(|| self.survey(members, round, header)).flatten();
            if longest.is_some() {
                combine(members, cell);
            }
            self.stamp(cell, round, Header { len: longest.unwrap_or(0), ..header });
        }
        memory.part(self.link.rank).arrived.set(round);
        self.hall.round.store(round, Relaxed);
    }

    #[inline(always)]
    fn stamp(self, cell: &Cell, round: u32, header: Header) {
        let purpose = if self.link.call.has_failed() { self.spoil(cell) } else { header.purpose };
        cell.purpose.store(purpose, Relaxed);
        cell.len.store(header.len, Relaxed);
        cell.stamp.set(round);
    }

    #[cold]
    fn spoil(self, cell: &Cell) -> u32 {
        let notice = self.link.call.failure.get().map(|failure| failure.encode()).unwrap_or_default();
        // SAFETY: this rank is filling the cell, and a notice fits one.
        unsafe { room(cell.bytes(), notice.len()) }.write_copy_of_slice(&notice);
        FAILED
    }

    /// The length in a stamped `cell`, unless it does not go with `header`. The call has failed then.
    #[inline(always)]
    pub(super) fn check(self, cell: &Cell, header: Header) -> Option<usize> {
        let len = cell.len.load(Relaxed);
        if cell.purpose.load(Relaxed) == header.purpose
            && (header.lengths != Lengths::Equal || len == header.len)
        {
            return Some(len);
        }
        self.object(cell, header);
        None
    }

    #[cold]
    fn object(self, cell: &Cell, header: Header) {
        let call = self.link.call;
        match cell.purpose.load(Relaxed) {
            // SAFETY: the cell is stamped.
            FAILED => note(call, unsafe { filled(cell.bytes(), CELL_BYTES) }),
            purpose if purpose == header.purpose => self.mismatch(cell.len.load(Relaxed), header.len),
            _ => call.fail(error!(
                NotSame,
                "rank {} has met another that is in a different collective, or has a different root",
                call.team.rank
            )),
        }
    }

    /// Fails the call because another rank has `sent` so many bytes.
    #[cold]
    pub(super) fn mismatch(self, sent: usize, expected: usize) {
        let rank = self.link.call.team.rank;
        let why = format_args!(
            "rank {rank} expected {expected} bytes and got {sent}: the ranks' counts or types differ"
        );
        self.link.call.fail(if sent > expected {
            error!(Truncated, "{why}")
        } else {
            error!(NotSame, "{why}")
        });
    }

    /// The longest length of `members`, unless one of their cells does not go with `header`.
    #[inline(always)]
    fn survey(self, members: &[Branch], round: u32, header: Header) -> Option<usize> {
        let len = |member: &Branch| self.check(self.hall.memory.cell(member.owner, round), header);
        members.iter().try_fold(0, |longest, member| Some(len(member)?.max(longest)))
    }

    /// Waits for all ranks to arrive in `round`, and gives their longest length. If any has failed or does not fit the
    /// others, all that ask get nothing. `leader` is one of those.
    #[inline(always)]
    pub(super) async fn meet(self, round: u32, header: Header, leader: usize) -> Option<usize> {
        self.complete(round, leader).await?;
        self.survey(&self.hall.shape.top, round, header)
    }

    #[inline(always)]
    async fn complete(self, round: u32, leader: usize) -> Option<()> {
        let Hall { memory, shape, known, .. } = self.hall;
        let is_stamped = |member: &Branch| memory.cell(member.owner, round).stamp.has_reached(round);
        self.wait(round, leader, || shape.top.iter().all(is_stamped)).await?;
        known.store(round, Relaxed);
        Some(())
    }

    /// Waits for the cell of `root`, before this rank arrives in `round` itself. The round's cells are free then.
    #[inline(always)]
    pub(super) async fn follow(self, root: usize, round: u32) -> Option<&'a Cell> {
        let cell = self.hall.memory.cell(Owner::rank(root), round);
        self.wait(round, root, || cell.stamp.has_reached(round)).await?;
        self.hall.known.store(round.wrapping_sub(DEPTH - 1), Relaxed);
        Some(cell)
    }

    #[inline(always)]
    async fn wait(self, round: u32, leader: usize, is_over: impl Fn() -> bool + Sync) -> Option<()> {
        let (link, engine) = (self.link, &self.link.call.team.engine);
        let is_soon = if link.call.waits == Waits::Block { engine.glance(&is_over) } else { is_over() };
        if !is_soon && !boxed(|| self.hall.wait(link, round, leader, &is_over)).await {
            return None;
        }
        self.leave().await;
        Some(())
    }

    /// Wakes those that wait for this rank.
    #[inline(always)]
    pub(super) async fn leave(self) {
        if self.hall.memory.has_sleepers() {
            headway_sync::cold_path();
            boxed(|| async {
                self.hall.wake(self.link, Event::Arrival).await;
                self.hall.wake(self.link, Event::Release).await;
            })
            .await;
        }
    }
}
