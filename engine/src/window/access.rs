//! Puts, gets and accumulates: the checks, and the choice of a way.

use std::ops::Range;
use std::ptr::null_mut;

use headway_sync::atomic::Ordering::Relaxed;
use headway_transport::{Atomic, Buffer, Key, Region, Remote, Started, Verb, Work};
use zerocopy::IntoBytes;

use super::frame::{Extent, Kind};
use super::handle::Window;
use super::operator::{Action, Operator};
use super::origin::{Lease, outside};
use super::outlet::{Access, room};
use super::place::Place;
use super::protocol::token;
use crate::core::Driver;
use crate::error::{Error, ErrorKind, Result};

/// From this length a single copy beats frames. A shorter one is made only for the first `BURST` operations
/// after a flush, so that a few need no help from the target and many are cheap.
const LONG: usize = 8 << 10;
const BURST: u32 = 8;
/// The most operations that wait for room before a call does.
const BACKLOG: usize = 4096;

impl Window {
    /// Starts an operation on `rank`. Its place counts from `displacement`, and lies within `span` from there.
    ///
    /// # Safety
    /// The buffers must be as long as the place and the operator call for, and stay valid until a flush or the
    /// end of the epoch. An operand of up to 32 bytes is free at once if there is an operator.
    pub unsafe fn access(
        &self,
        rank: u32,
        displacement: isize,
        span: Range<isize>,
        mut access: Access,
    ) -> Result<()> {
        self.check_rank(rank)?;
        let part = self.common.part(rank);
        if !part.is_some_and(|part| part.is_open.load(Relaxed)) && self.common.epochs.admit(rank)? {
            self.lock_on_use(rank)?;
        }
        if access.place.len == 0 {
            return Ok(());
        }
        let mut extent = match part {
            _ if self.common.it.is_dynamic => Extent { len: usize::MAX, unit: 1, ..Extent::default() },
            Some(part) => {
                Extent { len: part.len, unit: part.unit, key: part.header().key(), ..Extent::default() }
            }
            None => self.describe(rank)?,
        };
        let offset = usize::try_from(displacement).ok().and_then(|steps| steps.checked_mul(extent.unit));
        let is_inside = |offset: &usize| {
            let [start, end] = [span.start, span.end].map(|by| offset.checked_add_signed(by));
            start.is_some() && end.is_some_and(|end| end <= extent.len)
        };
        let offset =
            offset.filter(is_inside).ok_or_else(|| self.out_of_range(rank, displacement, &span, &extent))?;
        access.place.offset = access.place.offset.wrapping_add(offset);
        // SAFETY: the caller's promise, and the place is in the window as far as this rank can tell.
        unsafe {
            if let Some(part) = part.filter(|part| part.is_mapped) {
                return self.by_hand(part, &access);
            }
            if self.common.it.is_dynamic {
                extent = self.check_attached(rank, &access)?;
            }
            if extent.key != Key::default() && self.by_transport(rank, &extent, &access)? {
                return Ok(());
            }
            self.by_frames(rank, access)
        }
    }

    #[cold]
    fn out_of_range(&self, rank: u32, displacement: isize, span: &Range<isize>, extent: &Extent) -> Error {
        let [start, end] =
            [span.start, span.end].map(|by| displacement as i128 * extent.unit as i128 + by as i128);
        let has = if self.common.it.is_dynamic {
            String::new()
        } else {
            format!(", which has {} bytes", extent.len)
        };
        let title = self.common.title();
        let why = format_args!(
            "the displacement {displacement} leads to the bytes from {start} to {end}, outside rank {rank}'s part of {title}{has}"
        );
        Error::new(ErrorKind::Range, why)
    }

    /// The extent of a rank that is no neighbour, which is fetched on first use.
    fn describe(&self, rank: u32) -> Result<Extent> {
        if let Some(extent) = self.with_origin(Driver::Starter, rank, |origin, _, _| origin.extent)? {
            return Ok(extent);
        }
        let extent = self.inquire(rank, Kind::Describe, Place::contiguous(0, 0))?;
        self.with_origin(Driver::Starter, rank, |origin, _, _| *origin.extent.insert(extent))
    }

    fn inquire(&self, rank: u32, kind: Kind, place: Place) -> Result<Extent> {
        let mut extent = Extent::default();
        let result = Some(Buffer::contiguous(extent.as_mut_bytes().as_mut_ptr(), size_of::<Extent>()));
        self.finish(self.start(Some(&[rank]), |origin, request| {
            let (place, result) = (place.clone(), result.clone());
            // SAFETY: `extent` outlives the flush.
            unsafe { origin.push(kind, Access { place, operator: None, operand: Buffer::empty(), result }) };
            origin.flush(request, false);
        })?)?;
        Ok(extent)
    }

    /// A target serves a request whole or not at all. Of an operation that takes several, or that the transport
    /// may carry out, it is asked beforehand. Gives the region that holds all of it, if that is known.
    fn check_attached(&self, rank: u32, Access { place, operator, .. }: &Access) -> Result<Extent> {
        let (peer, unit) = (self.common.peer(rank), operator.map_or(1, Operator::size));
        let is_one_request = place.len < 2 * LONG
            && self.in_lane(Driver::Starter, |it| {
                place.cut(0, unit, room(it.network, peer), true, &mut it.windows.blocks) == place.len
            });
        if is_one_request {
            return Ok(Extent::default());
        }
        match self.inquire(rank, Kind::Check, place.clone())? {
            // Another thread's flush has taken the error.
            Extent { len: 0, .. } => Err(outside(self.engine.directory.name(peer))),
            extent if place.offset.wrapping_sub(extent.start).saturating_add(place.len) <= extent.len => {
                Ok(extent)
            }
            _ => Ok(Extent::default()),
        }
    }

    unsafe fn by_frames(&self, rank: u32, access: Access) -> Result<()> {
        let kind = match (access.operator, &access.result) {
            (None, None) => Kind::Put,
            (None, Some(_)) => Kind::Get,
            (Some(_), None) => Kind::Accumulate,
            (Some(_), Some(_)) => Kind::Fetch,
        };
        let backlog = self.with_origin(Driver::Starter, rank, |origin, _, _| {
            // SAFETY: the promise made to `access`.
            unsafe { origin.push(kind, access) };
            origin.backlog()
        })?;
        if backlog < BACKLOG { Ok(()) } else { self.settle(Some(rank), false) }
    }

    /// Has the transport do it, and tells whether it will.
    unsafe fn by_transport(&self, rank: u32, extent: &Extent, access: &Access) -> Result<bool> {
        let Access { place: Place { offset, len, shape: None }, operator, operand, result } = access else {
            return Ok(false);
        };
        let (key, offset, len) = (extent.key, offset.wrapping_sub(extent.start), *len);
        let Some(start) = result.as_ref().unwrap_or(operand).start() else { return Ok(false) };
        if let Some(operator) = operator {
            let is_word = len == 8
                && operator.is_on_words()
                && extent.atomics != 0
                && extent.atomics.wrapping_add(offset).is_multiple_of(8);
            let old = if result.is_some() { start } else { null_mut() };
            return if is_word {
                // SAFETY: the promise made to `access`.
                unsafe { self.by_adapter(rank, key, offset, operator, operand, old) }
            } else {
                Ok(false)
            };
        }
        let verb = if result.is_some() { Verb::Get } else { Verb::Put }(Region { start, len });
        let peer = self.common.peer(rank);
        let started = self.with_origin(Driver::Starter, rank, |origin, network, channel| {
            origin.burst = origin.burst.saturating_add(1);
            if len < LONG && origin.burst > BURST && network.limits(peer).remote == Remote::Copy {
                return Started::Refused;
            }
            // SAFETY: the promise made to `access`.
            let started = unsafe { network.post(peer, Work { key, offset, verb, token: token(channel) }) };
            if matches!(started, Started::Queued) {
                origin.on_posted(false);
            }
            started
        })?;
        Ok(match started {
            Started::Queued => true,
            // SAFETY: as above.
            Started::ByCaller(copy) => unsafe { copy.run() },
            Started::Refused => false,
        })
    }

    /// Has the adapter change a word, and tells whether it will. What it has no verb for takes a loop of
    /// compare-and-swaps, which is worth a lease only if the caller will wait for an answer anyway.
    unsafe fn by_adapter(
        &self,
        rank: u32,
        key: Key,
        offset: usize,
        operator: &Operator,
        operand: &Buffer,
        old: *mut u8,
    ) -> Result<bool> {
        let mut words = [0_u64; 2];
        // SAFETY: the operand is at most two words.
        unsafe {
            operand.copy_to(&Buffer::contiguous(words.as_mut_ptr().cast(), 16), operator.operand_len(8))
        };
        let change = match operator.action {
            Action::Read => Some(Atomic::Add(0)),
            Action::Add(_) => Some(Atomic::Add(words[0])),
            Action::CompareSwap => Some(Atomic::CompareSwap { new: words[0], expected: words[1] }),
            Action::Replace | Action::AddReal(_) | Action::Combine(_) => None,
        };
        let peer = self.common.peer(rank);
        let post = |change, old| {
            self.with_origin(Driver::Starter, rank, |origin, network, channel| {
                let work = Work { key, offset, verb: Verb::Atomic { change, old }, token: token(channel) };
                // SAFETY: `old` is the caller's, or is waited for below.
                let is_posted = origin.lease == Lease::Held
                    && matches!(unsafe { network.post(peer, work) }, Started::Queued);
                if is_posted {
                    origin.on_posted(true);
                }
                is_posted
            })
        };
        if change.is_some() || !old.is_null() {
            self.seek_lease(rank)?;
        }
        if let Some(change) = change {
            return post(change, old);
        }
        let (mut expected, mut found) = (0, 0_u64);
        loop {
            if !post(
                Atomic::CompareSwap { expected, new: operator.next(expected, words) },
                (&raw mut found).cast(),
            )? {
                return Ok(false);
            }
            self.settle(Some(rank), false)?;
            if std::mem::replace(&mut expected, found) == found {
                break;
            }
        }
        if !old.is_null() {
            // SAFETY: the caller's promise.
            unsafe { old.cast::<u64>().write_unaligned(found) };
        }
        Ok(true)
    }

    /// Asks for a lease and waits for the answer, unless this rank has one or has lately lost one.
    fn seek_lease(&self, rank: u32) -> Result<()> {
        let has_asked = self.with_origin(Driver::Starter, rank, |origin, network, _| {
            origin.patience = origin.patience.saturating_sub(1);
            let asks = origin.lease == Lease::None
                && origin.patience == 0
                && network.has_atomics(self.common.peer(rank));
            if asks {
                origin.lease = Lease::Asked;
                origin.notify(self.head(Kind::Lease, 0, 0), true);
            }
            asks
        })?;
        if has_asked { self.settle(Some(rank), true) } else { Ok(()) }
    }
}
