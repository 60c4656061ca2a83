//! One rank's part of a window, as the ranks that share memory with it see it.

use std::ptr::NonNull;

use crossbeam_utils::CachePadded;
use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};
use headway_sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use headway_transport::Key;

use super::guard::{Guard, Held};
use super::lock_word::LockWord;

/// What those ranks share about a part. Zeroed memory is a valid header.
#[derive(Default)]
#[repr(C)]
pub struct Header {
    pub lock: CachePadded<LockWord>,
    /// How many shared locks this header's rank holds or wants on its neighbours. The words do not name their
    /// shared holders, so this tells whether its death can have left one held.
    pub shared_locks: CachePadded<AtomicU32>,
    pub guard: Guard,
    /// Whether network adapters may be applying atomics, which are not atomic against a processor's. It is set
    /// under the whole guard.
    is_leased: AtomicBool,
    is_dead: AtomicBool,
    /// In the first of a host's headers: whether any of them is dead.
    pub has_dead: AtomicBool,
    /// For single copies, if the part is not mapped.
    key: [AtomicU64; 2],
}

/// Why a processor may not accumulate just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// This rank has the guard.
    Holder(u32),
    /// Adapters have the part.
    Lease,
}

impl Header {
    /// Lets `rank` run one instruction, or if `is_wide` any code.
    pub fn admit(&self, rank: u32, is_wide: bool) -> Result<Held<'_>, Obstacle> {
        let held = if is_wide { self.guard.all(rank) } else { self.guard.one(rank) };
        held.map_err(Obstacle::Holder).and_then(|held| self.unless_leased(held).ok_or(Obstacle::Lease))
    }

    #[inline(always)]
    pub fn unless_leased<'a>(&self, held: Held<'a>) -> Option<Held<'a>> {
        (!self.is_leased.load(Acquire)).then_some(held)
    }

    /// Keeps processors from accumulating until [`end_lease`](Self::end_lease), unless one is busy at it.
    pub fn lease(&self, rank: u32) -> bool {
        self.guard.all(rank).map(|_held| self.is_leased.store(true, Relaxed)).is_ok()
    }

    pub fn end_lease(&self) {
        self.is_leased.store(false, Release);
    }

    /// Whether any neighbour has found that the part's rank is lost.
    #[inline(always)]
    pub fn is_dead(&self) -> bool {
        self.is_dead.load(Relaxed)
    }

    pub fn mark_dead(&self) {
        self.is_dead.store(true, Relaxed);
    }

    /// The barrier that ends a window's making orders this with [`key`](Self::key).
    pub fn set_key(&self, Key(key): Key) {
        self.key.iter().zip(key).for_each(|(word, value)| word.store(value, Relaxed));
    }

    pub fn key(&self) -> Key {
        Key(self.key.each_ref().map(|word| word.load(Relaxed)))
    }
}

/// The part of this rank, or of a *neighbour*: a rank whose header is mapped here.
pub struct Part {
    /// Whose it is.
    pub rank: u32,
    /// Whether its memory is in this address space.
    pub is_mapped: bool,
    /// Whether an epoch on this part alone is open.
    pub(super) is_open: AtomicBool,
    /// The first byte, if it is mapped. In a dynamic window it is null, and offsets are addresses.
    pub base: *mut u8,
    /// The number of bytes.
    pub len: usize,
    /// The bytes in one step of a displacement.
    pub unit: usize,
    header: NonNull<Header>,
}

// SAFETY: a part only describes memory that belongs to no thread.
unsafe impl Send for Part {}
// SAFETY: as above.
unsafe impl Sync for Part {}

impl Part {
    /// The size of a header, which is a multiple of its alignment.
    pub const HEADER: usize = size_of::<Header>();

    /// The part of `rank`, whose memory is `mapped` at an address here or is not.
    ///
    /// # Safety
    /// `header` must be aligned memory for a header that began as zeros. It and the mapped bytes must stay valid
    /// for as long as the part is used.
    pub unsafe fn new(
        rank: u32,
        header: NonNull<u8>,
        mapped: Option<*mut u8>,
        len: usize,
        unit: usize,
    ) -> Self {
        let (base, is_open) = (mapped.unwrap_or_default(), AtomicBool::new(false));
        Self { rank, is_mapped: mapped.is_some(), is_open, base, len, unit, header: header.cast() }
    }

    #[inline(always)]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: the promise made to `new`.
        unsafe { self.header.as_ref() }
    }

    /// The byte at `offset`.
    #[inline(always)]
    pub(super) fn at(&self, offset: usize) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.base.expose_provenance().wrapping_add(offset))
    }
}
