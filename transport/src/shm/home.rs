//! A rank's part of the shared segment: its header, its inbox and the rings that it lends.

use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;

use crossbeam_utils::CachePadded;
use headway_sync::Parker;
use headway_sync::atomic::Ordering::{Relaxed, Release};
use headway_sync::atomic::{AtomicU32, AtomicU64};
use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, fallocate};

use super::bell::Bell;
use super::inbox::{Claim, InboxLines};
use super::lines::{Lines, STAMP};
use super::waiters::{MAX_WRITERS, Waiters};
use crate::Error;

/// The longest frame: 64 KiB of payload and a header.
pub const MAX_FRAME: usize = (64 << 10) + crate::HEADER;
/// How many ordinary rings a rank lends. The wide ones have the indices after theirs.
pub const RINGS: usize = 16;
/// How many wide rings it lends, to peers whose frames are long.
pub const WIDE_RINGS: usize = 2;

const CIRCLE: usize = 256 << 10;
/// Larger than a core's own cache. The lines that a writer comes to have then left the reader's core, and
/// need not be taken from it.
const WIDE_CIRCLE: usize = 2 << 20;
/// A circle's cursors lie before it.
const CURSORS: usize = 4096;
/// What a circle uses besides itself: its cursors, and room for a frame that runs past its end.
const MARGINS: usize = CURSORS + STAMP + MAX_FRAME;
/// The same, in whole pages of any size.
const SPARE: usize = 128 << 10;
const HEADER: usize = 64 << 10;
const FIRST_WIDE: usize = HEADER + (1 + RINGS) * (CIRCLE + SPARE);
/// The size of one rank's part.
pub const HOME: usize = FIRST_WIDE + WIDE_RINGS * (WIDE_CIRCLE + SPARE);

const _: () = assert!(MARGINS <= SPARE && 3 * MAX_FRAME < CIRCLE);
const _: () = assert!(size_of::<Header>() <= HEADER && size_of::<Cursors>() <= CURSORS);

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
    /// Two bits for each of those: 0, or the [`Refusal`] that it has met.
    refusals: [AtomicU64; MAX_WRITERS / 32],
    pub waiters: CachePadded<Waiters>,
    /// By writer number.
    pub claims: [Claim; MAX_WRITERS],
}

/// Why a rank reads nothing of a guest's. It takes no descriptor and no memory to say so.
#[derive(Clone, Copy)]
pub enum Refusal {
    /// It is out of descriptors.
    Full = 1,
    Failed = 2,
}

impl Header {
    fn refusal_bits(&self, writer: u16) -> (&AtomicU64, u16) {
        (&self.refusals[usize::from(writer / 32)], writer % 32 * 2)
    }

    /// The number then stays taken until the guest itself [frees](Self::free_number) it.
    pub fn refuse(&self, writer: u16, refusal: Refusal) {
        let (word, shift) = self.refusal_bits(writer);
        word.fetch_or((refusal as u64) << shift, Relaxed);
    }

    pub fn refusal(&self, writer: u16) -> Option<Refusal> {
        let (word, shift) = self.refusal_bits(writer);
        [None, Some(Refusal::Full), Some(Refusal::Failed), None][(word.load(Relaxed) >> shift & 3) as usize]
    }

    /// Lets another guest take the number of a writer that will write no more.
    pub fn free_number(&self, writer: u16) {
        let (word, shift) = self.refusal_bits(writer);
        word.fetch_and(!(3 << shift), Relaxed);
        self.guests[usize::from(writer / 64)].fetch_and(!(1 << (writer % 64)), Release);
    }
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
        allocate(segment, offset, size_of::<Header>())?;
        allocate(segment, offset + HEADER as u64, CIRCLE + MARGINS)?;
        // Peers' frames are no use in a core dump, and dumping would give every hole a page.
        let _ = home.map.advise(Advice::DontDump);
        Ok(home)
    }

    /// A part that no other process sees.
    pub fn private() -> Result<Self, Error> {
        let map = MmapOptions::new().len(HEADER + CIRCLE + SPARE).map_anon();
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
        self.circle(HEADER, CIRCLE)
    }

    /// One of the rings, with memory behind it and mapped in, so that no frame meets a page fault.
    ///
    /// # Safety
    /// The circle must not outlive this mapping.
    pub unsafe fn ring(&self, segment: BorrowedFd<'_>, index: u8) -> Result<Circle, Error> {
        let (from, size) = match usize::from(index).checked_sub(RINGS) {
            None => (HEADER + (1 + usize::from(index)) * (CIRCLE + SPARE), CIRCLE),
            Some(wide) => (FIRST_WIDE + wide * (WIDE_CIRCLE + SPARE), WIDE_CIRCLE),
        };
        let circle = self.circle(from, size);
        allocate(segment, self.offset + from as u64, size + MARGINS)?;
        // Older kernels lack it, and fault the pages in one by one.
        let _ = self.map.advise_range(Advice::PopulateWrite, from, size + MARGINS);
        Ok(circle)
    }

    fn circle(&self, from: usize, size: usize) -> Circle {
        assert!(from + size + SPARE <= self.map.len());
        // SAFETY: just checked to lie within the mapping.
        let start = unsafe { NonNull::new_unchecked(self.map.as_mut_ptr().add(from + CURSORS)) };
        Circle { start, mask: size - 1 }
    }
}

/// Asks for memory now, so that its lack is an error here and not SIGBUS later.
fn allocate(segment: BorrowedFd<'_>, offset: u64, len: usize) -> Result<(), Error> {
    rustix::io::retry_on_intr(|| fallocate(segment, FallocateFlags::empty(), offset, len as u64))
        .map_err(Error::while_trying("allocate shared memory"))
}

/// A ring or an inbox in a [`Home`].
#[derive(Clone, Copy)]
pub struct Circle {
    start: NonNull<u8>,
    mask: usize,
}

// SAFETY: it points into shared memory that belongs to no thread.
unsafe impl Send for Circle {}

impl Circle {
    #[inline(always)]
    fn line(&self, position: u64) -> *mut u8 {
        // SAFETY: the offset is within the circle.
        unsafe { self.start.as_ptr().add(position as usize & self.mask) }
    }

    #[inline(always)]
    fn cursors(&self) -> &Cursors {
        // SAFETY: they lie before the circle, aligned, and are only atomics.
        unsafe { self.start.sub(CURSORS).cast().as_ref() }
    }

    /// Asks for the line at `position` now, so that a later write to it need not wait. It is only a hint.
    #[inline(always)]
    pub fn prepare_write(&self, position: u64) {
        let _line = self.line(position);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch changes nothing that a program can see.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) _line, options(nostack, preserves_flags, readonly));
        }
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
    #[inline(always)]
    fn size(&self) -> u64 {
        self.mask as u64 + 1
    }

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
