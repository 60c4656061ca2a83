//! A target's side of the frames: serves the requests for this rank's part of one window.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::MaybeUninit;
use std::ptr::{self, null_mut};
use std::sync::Arc;

use headway_transport::{Network, NoRoom, Peer, Region, Registration};
use zerocopy::{IntoBytes, TryFromBytes};

use super::bounds::Bounds;
use super::common::Common;
use super::frame::{Extent, HEAD, Head, Kind, MOST};
use super::keeper::{Grant, Keeper};
use super::part::Obstacle;
use super::place::Blocks;

/// How often a guard that is busy is tried again at once. After that its holder is stopped or dead, and it is
/// tried at each check.
const RETRIES: u32 = 4096;

/// A frame for an origin.
pub enum Reply {
    Notice(Kind, u32),
    /// `refuses` goes into the [`Kind::Answer`].
    Answer {
        refuses: bool,
        with: Contents,
    },
}

pub enum Contents {
    Bytes(Vec<u8>),
    /// They are read when there is room for them.
    Blocks(Vec<Blocks>),
    /// That around this offset.
    Extent(usize),
}

/// What became of a request.
#[derive(PartialEq, Eq)]
enum Served {
    Done,
    Later,
}

pub struct Target {
    pub window: Arc<Common>,
    pub bounds: Bounds,
    pub keeper: Keeper,
    /// What it has to send, for the protocol to pass on.
    pub replies: Vec<(Peer, Reply)>,
    /// By the offset at which the memory begins. They are made when an origin first asks.
    registrations: BTreeMap<usize, Registration>,
    /// The origins that have yet to hear of a request outside the window.
    refused: BTreeSet<Peer>,
    /// The origins whose adapters may apply atomics, and whether each has been told to stop.
    pub lessees: BTreeMap<Peer, bool>,
    /// Requests behind an accumulate that waits for the guard or for leases.
    held_back: VecDeque<(Peer, Head, Vec<u8>)>,
    retries: u32,
}

impl Target {
    pub fn new(window: Arc<Common>) -> Self {
        let bounds = if window.it.is_dynamic { Bounds::dynamic() } else { Bounds::Fixed(window.own().len) };
        let (keeper, replies, registrations, refused, lessees, held_back) = Default::default();
        Self { window, bounds, keeper, replies, registrations, refused, lessees, held_back, retries: 0 }
    }

    /// The straight line: serves a fetch of one value by an instruction and gives the former value, unless
    /// anything is unusual.
    #[inline(always)]
    pub fn try_fetch(&self, head: Head, operand: &[u8]) -> Option<u64> {
        let (window, offset, len) = (&self.window, head.word as usize, head.small as usize);
        let (operator, part) = ((window.it.operators)(head.operator)?, window.own());
        let is_usual = len == operator.size()
            && operand.len() == operator.operand_len(len)
            && operator.is_dense
            && operator.fits_an_instruction(part.at(offset))
            && self.held_back.is_empty()
            && self.refused.is_empty()
            && self.bounds.contains(offset..offset.checked_add(len)?);
        is_usual.then_some(())?;
        let _held = part.header().unless_leased(part.header().guard.try_one(window.it.rank)?)?;
        let mut old = 0_u64;
        // SAFETY: the value is in the window and no longer than `old`, and the operand is as long as it must be.
        unsafe { operator.instruction(part.at(offset), operand.as_ptr(), (&raw mut old).cast()) };
        Some(old)
    }

    /// Acts on a request, or returns `None` if it is malformed.
    #[inline]
    pub fn on_request(&mut self, peer: Peer, head: Head, rest: &[u8]) -> Option<()> {
        match head.kind {
            Kind::Return => _ = self.lessees.remove(&peer)?,
            Kind::Retry => {}
            _ => {
                if !self.held_back.is_empty() || self.serve(peer, head, rest)? == Served::Later {
                    self.held_back.push_back((peer, head, rest.to_vec()));
                }
                return Some(());
            }
        }
        self.retry();
        Some(())
    }

    pub fn retry(&mut self) {
        while let Some((peer, head, rest)) = self.held_back.pop_front() {
            match self.serve(peer, head, &rest) {
                Some(Served::Later) => return self.held_back.push_front((peer, head, rest)),
                Some(Served::Done) => self.retries = 0,
                // It is too late to close the connection, but the origin must not wait for an answer.
                None => self.replies.push((peer, Reply::Notice(Kind::Unknown, 0))),
            }
        }
    }

    /// Lends the keeper a way to answer.
    pub fn keep<R>(&mut self, act: impl FnOnce(&mut Keeper, &Common, Grant<'_>) -> R) -> R {
        act(&mut self.keeper, &self.window, &mut |peer, dead| {
            self.replies.push((peer, Reply::Notice(Kind::Granted, dead.map_or(0, |rank| rank + 1))));
        })
    }

    #[inline]
    fn serve(&mut self, peer: Peer, head: Head, rest: &[u8]) -> Option<Served> {
        match head.kind {
            Kind::Put | Kind::Get | Kind::Accumulate | Kind::Fetch | Kind::Check => {
                return self.access(peer, head, rest);
            }
            Kind::Describe => self.answer(peer, Contents::Extent(0)),
            Kind::Flush => self.answer(peer, Contents::Bytes(Vec::new())),
            Kind::Lock => {
                let (rank, claim) =
                    (head.small, TryFromBytes::try_read_from_bytes(head.word.as_bytes()).ok()?);
                (rank < self.window.it.size && self.window.peer(rank) == peer).then_some(())?;
                self.keep(|keeper, window, grant| keeper.on_lock(window, peer, rank, claim, grant));
            }
            Kind::Unlock => self.keep(|keeper, window, grant| keeper.on_unlock(window, peer, grant))?,
            Kind::Released => self.keep(Keeper::advance),
            Kind::Lease => {
                let is_given = self.window.own().header().lease(self.window.it.rank);
                self.lessees.extend(is_given.then_some((peer, false)));
                self.replies.push((peer, Reply::Notice(Kind::Leased, is_given.into())));
            }
            Kind::Seize if !self.recall_leases() => return Some(Served::Later),
            Kind::Seize => {}
            _ => return None,
        }
        Some(Served::Done)
    }

    #[inline]
    fn answer(&mut self, peer: Peer, with: Contents) {
        let refuses = !self.refused.is_empty() && self.refused.remove(&peer);
        self.replies.push((peer, Reply::Answer { refuses, with }));
    }

    #[inline]
    fn access(&mut self, peer: Peer, head: Head, rest: &[u8]) -> Option<Served> {
        let mut one = None;
        let (blocks, operand) = head.place(rest, &mut one)?;
        let len = blocks.iter().try_fold(0_usize, |len, it| len.checked_add(it.bytes()))?;
        let accumulates = matches!(head.kind, Kind::Accumulate | Kind::Fetch);
        let operator = if accumulates { Some((self.window.it.operators)(head.operator)?) } else { None };
        let carried = operator.map_or(if head.kind == Kind::Put { len } else { 0 }, |it| it.operand_len(len));
        let is_regular = operator.is_none_or(|it| blocks.iter().all(|blocks| it.takes(blocks.len as usize)));
        (is_regular && operand.len() == carried && (len <= MOST || head.kind == Kind::Check)).then_some(())?;
        let fetches = !matches!(head.kind, Kind::Put | Kind::Accumulate);
        if !self.bounds.cover(blocks, operator.map_or(0, |it| it.gap.into())) {
            self.refused.insert(peer);
            if fetches {
                self.answer(peer, Contents::Bytes(Vec::new()));
            }
            return Some(Served::Done);
        }
        let part = self.window.own();
        let runs = blocks.iter().flat_map(|it| it.offsets().map(|offset| (part.at(offset), it.len as usize)));
        let contents = match (operator, head.kind) {
            (_, Kind::Get) => Contents::Blocks(blocks.to_vec()),
            (_, Kind::Check) => Contents::Extent(blocks[0].offset),
            (None, _) => {
                runs.fold(operand.as_ptr(), |from, (to, len)| {
                    // SAFETY: the run is in the window, and the operand is as long as all runs together.
                    unsafe { ptr::copy(from, to, len) };
                    from.wrapping_add(len)
                });
                return Some(Served::Done);
            }
            (Some(operator), _) => {
                let first = part.at(blocks[0].offset);
                let is_wide = len > operator.size() || !operator.fits_an_instruction(first);
                let held = part.header().admit(self.window.it.rank, is_wide);
                if let Some(&obstacle) = held.as_ref().err() {
                    drop(held);
                    return if self.remove(obstacle) {
                        self.access(peer, head, rest)
                    } else {
                        Some(Served::Later)
                    };
                }
                let mut old = Vec::<u8>::with_capacity(if fetches { len } else { 0 });
                let old_start = old.as_mut_ptr();
                let old_at = |done| if fetches { old_start.wrapping_add(done) } else { null_mut() };
                // SAFETY: the runs are in the window and the operator takes them. The operand and `old` are as
                // long as they call for, and the guard is held.
                unsafe {
                    if is_wide {
                        runs.fold(0, |done, (target, len)| {
                            let from = operand.as_ptr().add(operator.operand_len(done));
                            operator.apply(target, len, from, old_at(done));
                            done + len
                        });
                    } else {
                        operator.instruction(first, operand.as_ptr(), old_at(0));
                    }
                    old.set_len(if fetches { len } else { 0 });
                }
                Contents::Bytes(old)
            }
        };
        if fetches {
            self.answer(peer, contents);
        }
        Some(Served::Done)
    }

    /// Tells whether `obstacle` is gone. If not, the requests that are held back will be tried again.
    #[cold]
    fn remove(&mut self, obstacle: Obstacle) -> bool {
        let Obstacle::Holder(holder) = obstacle else { return self.recall_leases() };
        let is_gone = self.window.evict_if_dead(self.window.own(), holder);
        if !is_gone && self.retries < RETRIES {
            self.retries += 1;
            self.replies.push((self.window.peer(self.window.it.rank), Reply::Notice(Kind::Retry, 0)));
        }
        is_gone
    }

    /// Gives the part back to processors if no adapter has it any more, and tells whether none has.
    fn recall_leases(&mut self) -> bool {
        for (&peer, is_told) in self.lessees.iter_mut().filter(|(_, is_told)| !**is_told) {
            *is_told = true;
            self.replies.push((peer, Reply::Notice(Kind::Recall, 0)));
        }
        if self.lessees.is_empty() {
            self.window.own().header().end_lease();
        }
        self.lessees.is_empty()
    }

    pub fn on_lost(&mut self, peer: Peer) {
        self.lessees.remove(&peer);
        self.held_back.retain(|(from, ..)| *from != peer);
        self.keep(|keeper, window, grant| keeper.on_lost(window, peer, grant));
        self.retry();
    }

    pub fn is_holding_back(&self) -> bool {
        !self.held_back.is_empty()
    }

    /// The extent around `offset`, registered for the transport that reaches `peer`.
    pub fn extent(&mut self, network: &mut Network, peer: Peer, offset: usize) -> Extent {
        let (range, part) = (self.bounds.region(offset).unwrap_or_default(), self.window.own());
        let mut extent =
            Extent { start: range.start, len: range.len(), unit: part.unit, ..Extent::default() };
        if !range.is_empty() {
            let region = Region { start: part.at(range.start), len: range.len() };
            let registration =
                self.registrations.entry(range.start).or_insert_with(|| Registration::new(region));
            // SAFETY: it is deregistered before the memory leaves the window.
            extent.key = unsafe { network.register(peer, registration) }.unwrap_or_default();
            extent.atomics = if network.has_atomics(peer) { 8 + region.start.addr() % 8 } else { 0 };
        }
        extent
    }

    /// Ends the registration of the memory at `offset`, or else all.
    pub fn deregister(&mut self, network: &mut Network, offset: Option<usize>) {
        let range = offset.map_or(0..=usize::MAX, |offset| offset..=offset);
        self.registrations.extract_if(range, |_, _| true).for_each(|(_, it)| network.deregister(it));
    }

    /// Sends `reply` to `peer`.
    #[inline]
    pub fn write(&mut self, network: &mut Network, peer: Peer, reply: &Reply) -> Result<(), NoRoom> {
        let id = self.window.it.id;
        let (refuses, contents) = match reply {
            &Reply::Notice(kind, small) => {
                return network.send_bytes(peer, Head::new(id, kind, small, 0).as_bytes()).map(drop);
            }
            Reply::Answer { refuses, with } => (*refuses, with),
        };
        let extent;
        let (bytes, blocks) = match contents {
            Contents::Bytes(bytes) => (&bytes[..], &[][..]),
            Contents::Blocks(blocks) => (&[][..], &blocks[..]),
            &Contents::Extent(offset) => {
                extent = self.extent(network, peer, offset);
                (extent.as_bytes(), &[][..])
            }
        };
        let len = bytes.len() + blocks.iter().map(|it| it.bytes()).sum::<usize>();
        // The memory may have been detached since the request came.
        if HEAD + len > network.limits(peer).frame || !self.bounds.cover(blocks, 0) {
            return network.send_bytes(peer, Head::new(id, Kind::Answer, 1, 0).as_bytes()).map(drop);
        }
        let (head, part) = (Head::new(id, Kind::Answer, refuses.into(), 0), self.window.own());
        let fill = |frame: &mut [MaybeUninit<u8>]| {
            frame[..HEAD].write_copy_of_slice(head.as_bytes());
            frame[HEAD..HEAD + bytes.len()].write_copy_of_slice(bytes);
            let runs = blocks.iter().flat_map(|it| it.offsets().map(|offset| (offset, it.len as usize)));
            runs.fold(HEAD, |at, (offset, len)| {
                // SAFETY: the run is in the window, and the slice is as long.
                unsafe { ptr::copy(part.at(offset), frame[at..at + len].as_mut_ptr().cast(), len) };
                at + len
            });
        };
        // SAFETY: the head and either the bytes or the blocks fill the frame.
        unsafe { network.send(peer, HEAD + len, fill) }.map(drop)
    }
}
