//! A rank's part of the shared segment: its header, its inbox and the rings that it lends.

use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;

use crossbeam_utils::CachePadded;
use headway_sync::Parker;
use headway_sync::atomic::{AtomicU32, AtomicU64};
use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, fallocate};

use super::bell::Bell;
use super::inbox::InboxLines;
use super::lines::{Lines, STAMP};
use super::wants::{MAX_WRITERS, Wants};
use crate::Error;

/// The longest frame: 64 KiB of payload and a header.
pub const MAX_FRAME: usize = (64 << 10) + 56;
/// How many rings a rank lends.
pub const RINGS: usize = 16;

const CIRCLE: usize = 256 << 10;
/// Room for a circle, its cursors and a frame that runs past its end; whole pages of any size.
const STRIDE: usize = CIRCLE + (128 << 10);
const HEADER: usize = 64 << 10;
/// The size of one rank's part.
pub const HOME: usize = HEADER + (1 + RINGS) * STRIDE;
/// The header's first page is followed by a mailbox for each later rank, while there is room.
const MAILBOXES: usize = 4096;
/// How much of a stride is used.
const CIRCLE_USED: usize = CURSORS + size_of::<Cursors>();
const CURSORS: usize = (CIRCLE + STAMP + MAX_FRAME).next_multiple_of(256);

const _: () = assert!(CIRCLE_USED <= STRIDE && 3 * MAX_FRAME < CIRCLE && size_of::<Header>() <= MAILBOXES);

/// The values of [`Header::life`].
pub mod life {
    /// The rank holds its byte's lock. Before this (0) it is still starting.
    pub const RUNNING: u32 = 1;
    pub const CLOSED: u32 = 2;
    /// It left without closing.
    pub const ABANDONED: u32 = 3;
}

/// What peers read and write of a rank, besides frames. Zeroed memory is a valid header.
#[repr(C)]
pub struct Header {
    pub bell: CachePadded<Bell>,
    /// A [`Presence`](crate::Presence). Only the owner writes it, and it is only a hint.
    pub presence: CachePadded<AtomicU32>,
    /// Where the owner's helper thread rests between looks.
    pub helper: CachePadded<Parker>,
    /// See [`life`]. The owner's release store publishes the two fields after it.
    pub life: AtomicU32,
    /// The name of the owner's socket.
    pub socket: AtomicU64,
    /// A number that the owner shares only with endpoints in its own process.
    pub process: AtomicU64,
    /// A bit for each writer number that a guest has taken.
    pub guests: [AtomicU64; MAX_WRITERS / 64],
    pub wants: CachePadded<Wants>,
}

#[repr(C)]
struct Cursors {
    head: CachePadded<AtomicU64>,
    tail: CachePadded<AtomicU64>,
}

/// One rank's part, mapped.
pub struct Home {
    map: MmapRaw,
    offset: u64,
}

impl Home {
    /// Maps the part with this `index`, and makes sure that its header and inbox have memory behind them.
    pub fn open(segment: BorrowedFd<'_>, index: usize) -> Result<Self, Error> {
        let offset = (index * HOME) as u64;
        let map = MmapOptions::new().offset(offset).len(HOME).map_raw(&segment);
        let home = Self { map: map.map_err(Error::while_trying("map shared memory"))?, offset };
        allocate(segment, offset, MAILBOXES)?;
        allocate(segment, offset + HEADER as u64, CIRCLE_USED)?;
        // Peers' frames are no use in a core dump, and dumping would give every hole a page.
        let _ = home.map.advise(Advice::DontDump);
        Ok(home)
    }

    /// A part that no other process sees.
    pub fn private() -> Result<Self, Error> {
        let map = MmapOptions::new().len(HEADER + STRIDE).map_anon();
        Ok(Self { map: map.map_err(Error::while_trying("map memory"))?.into(), offset: 0 })
    }

    #[inline(always)]
    pub fn header(&self) -> &Header {
        // SAFETY: the mapping is page-aligned, starts with a header, and a header is only atomics.
        unsafe { &*self.map.as_ptr().cast() }
    }

    /// The inbox.
    ///
    /// # Safety
    /// The circle must not outlive this mapping.
    pub unsafe fn inbox(&self) -> Circle {
        self.circle(HEADER)
    }

    /// One of the rings, with memory behind it and mapped in, so that no frame meets a page fault.
    ///
    /// # Safety
    /// The circle must not outlive this mapping.
    pub unsafe fn ring(&self, segment: BorrowedFd<'_>, index: u8) -> Result<Circle, Error> {
        let from = HEADER + (1 + usize::from(index)) * STRIDE;
        allocate(segment, self.offset + from as u64, CIRCLE_USED)?;
        let circle = self.circle(from);
        // Older kernels lack it, and fault the pages in one by one.
        let _ = self.map.advise_range(Advice::PopulateWrite, from, CIRCLE_USED);
        Ok(circle)
    }

    fn circle(&self, from: usize) -> Circle {
        assert!(from + STRIDE <= self.map.len());
        // SAFETY: just checked to lie within the mapping.
        Circle(unsafe { NonNull::new_unchecked(self.map.as_mut_ptr().add(from)) })
    }
}

/// The line of a pair's mailbox, in a mapping of its own, since either rank's home may be unmapped first.
pub struct MailboxLine(MmapRaw);

impl MailboxLine {
    /// The line of the ranks with these two indices, if they have one.
    pub fn open(segment: BorrowedFd<'_>, one: usize, other: usize) -> Result<Option<Self>, Error> {
        let from = MAILBOXES + one.abs_diff(other) * 128;
        if one == other || from >= HEADER {
            return Ok(None);
        }
        let offset = (one.min(other) * HOME + from) as u64;
        allocate(segment, offset, 64)?;
        let map = MmapOptions::new().offset(offset).len(64).map_raw(&segment);
        Ok(Some(Self(map.map_err(Error::while_trying("map shared memory"))?)))
    }

    /// Where the frame lies.
    #[inline(always)]
    pub fn frame(&self) -> *mut u8 {
        self.0.as_mut_ptr().wrapping_add(STAMP)
    }
}

impl AsRef<AtomicU64> for MailboxLine {
    #[inline(always)]
    fn as_ref(&self) -> &AtomicU64 {
        // SAFETY: the line is mapped and aligned.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

/// Asks for memory now, so that its lack is an error here and not SIGBUS later.
fn allocate(segment: BorrowedFd<'_>, offset: u64, len: usize) -> Result<(), Error> {
    rustix::io::retry_on_intr(|| fallocate(segment, FallocateFlags::empty(), offset, len as u64))
        .map_err(Error::while_trying("allocate shared memory"))
}

/// A ring or an inbox in a [`Home`].
#[derive(Clone, Copy)]
pub struct Circle(NonNull<u8>);

// SAFETY: it points into shared memory that belongs to no thread.
unsafe impl Send for Circle {}

impl Circle {
    #[inline(always)]
    fn line(&self, position: u64) -> *mut u8 {
        // SAFETY: the offset is within the circle.
        unsafe { self.0.as_ptr().add(position as usize & (CIRCLE - 1)) }
    }

    #[inline(always)]
    fn cursors(&self) -> &Cursors {
        // SAFETY: they lie within the stride, aligned, and are only atomics.
        unsafe { self.0.add(CURSORS).cast().as_ref() }
    }

    /// The frame at `position`, to write.
    ///
    /// # Safety
    /// The caller must have reserved it, with this `len` of at most [`MAX_FRAME`].
    #[inline(always)]
    pub unsafe fn room<'a>(&self, position: u64, len: usize) -> &'a mut [MaybeUninit<u8>] {
        // SAFETY: the caller's promise; spare room follows the circle.
        unsafe { std::slice::from_raw_parts_mut(self.line(position).add(STAMP).cast(), len) }
    }

    /// The frame at `position`, to read.
    ///
    /// # Safety
    /// Its stamp must say that it is ready with this `len`, and its room must not be given back meanwhile.
    #[inline(always)]
    pub unsafe fn frame<'a>(&self, position: u64, len: usize) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.line(position).add(STAMP), len) }
    }
}

impl Lines for Circle {
    const SIZE: u64 = CIRCLE as u64;

    #[inline(always)]
    fn stamp(&self, position: u64) -> &AtomicU64 {
        // SAFETY: a position is a multiple of a line, so the word is aligned.
        unsafe { &*self.line(position).cast() }
    }

    #[inline(always)]
    fn tail(&self) -> &AtomicU64 {
        &self.cursors().tail
    }
}

impl InboxLines for Circle {
    #[inline(always)]
    fn head(&self) -> &AtomicU64 {
        &self.cursors().head
    }
}
