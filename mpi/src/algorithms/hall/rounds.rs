//! One call's rounds in a hall: filling a cell, arriving, and seeing what the others have brought.

use std::sync::atomic::Ordering::Relaxed;

use headway_engine::{Buffer, Engine};

use super::memory::{Cell, DEPTH, Event, Owner, filled, room};
use super::shape::Branch;
use super::sleep::note;
use super::state::Hall;
use crate::algorithms::call::{Waits, boxed};
use crate::algorithms::limits::{CELL_BYTES, HALL_RANKS};
use crate::algorithms::link::Link;
use crate::error::error;
use crate::lock;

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
pub(super) const UNPOLLED: u32 = 256;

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

impl Header {
    #[inline(always)]
    pub fn new(tag: u32, kind: Kind, root: Option<usize>, len: usize, lengths: Lengths) -> Self {
        const { assert!(HALL_RANKS < 1 << 13) };
        let root = root.map_or(0, |root| root as u32 + 1);
        Self { purpose: tag << 16 | root << 3 | kind as u32, len, lengths }
    }

    /// Publishes `cell`, whose bytes are in place.
    #[inline(always)]
    pub fn stamp(self, cell: &Cell, round: u32) {
        cell.purpose.store(self.purpose, Relaxed);
        cell.len.store(self.len, Relaxed);
        cell.stamp.set(round);
    }

    /// Whether a stamped `cell` goes with this.
    #[inline(always)]
    pub fn fits(self, cell: &Cell) -> bool {
        cell.purpose.load(Relaxed) == self.purpose
            && (self.lengths != Lengths::Equal || cell.len.load(Relaxed) == self.len)
    }
}

impl Hall {
    /// Waits a moment for `is_over`. On a crowded host that takes the others' turns, which no sleeper is to wait for.
    #[inline(always)]
    pub(super) fn glance(&self, engine: &Engine, is_over: impl Fn() -> bool) -> bool {
        if engine.yields_at_once() && self.memory.has_sleepers() { is_over() } else { engine.glance(is_over) }
    }

    /// This rank has done its share of `round`.
    #[inline(always)]
    pub(super) fn note_arrival(&self, round: u32) {
        let memory = &self.memory;
        memory.part(memory.rank).arrived.set(round);
        self.round.store(round, Relaxed);
        // Nobody looks at the next cell yet, so its line can be taken back from the ranks that last read it.
        headway_sync::prepare_write(memory.cell(Owner::rank(memory.rank), round.wrapping_add(1)));
    }
}

impl<'a> Visit<'a> {
    #[inline(always)]
    pub(super) fn header(self, kind: Kind, root: Option<usize>, len: usize, lengths: Lengths) -> Header {
        Header::new(self.link.call.tag, kind, root, len, lengths)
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
        let ahead = DEPTH - u32::from(round.wrapping_sub(DEPTH) == self.hall.held.load(Relaxed));
        if round.wrapping_sub(self.hall.known.load(Relaxed)) >= ahead {
            self.complete(round.wrapping_sub(ahead - 1), self.link.rank).await?;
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

    /// Copies `len` bytes of `buffer`, from `offset` on, to `start`, with the kind of store that has measured best.
    ///
    /// # Safety
    /// As for [`room`], and those bytes must be readable.
    #[inline(always)]
    pub(super) unsafe fn put(self, buffer: &Buffer, offset: usize, start: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if len <= CELL_BYTES {
                buffer.read(offset, room(start, len));
            } else {
                lock(&self.hall.stores).fill(buffer, offset, room(start, len));
            }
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
        self.hall.note_arrival(round);
    }

    #[inline(always)]
    fn stamp(self, cell: &Cell, round: u32, header: Header) {
        let purpose = if self.link.call.has_failed() { self.spoil(cell) } else { header.purpose };
        Header { purpose, ..header }.stamp(cell, round);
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
        if header.fits(cell) {
            return Some(cell.len.load(Relaxed));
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
        let is_soon =
            if link.call.waits == Waits::Block { self.hall.glance(engine, &is_over) } else { is_over() };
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
