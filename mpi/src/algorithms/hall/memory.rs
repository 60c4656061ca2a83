//! A hall's memory: a part for each rank, which that rank allocates, so that it lies on the rank's own NUMA node.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;
use headway_engine::{Block, Mapping};
use headway_sync::rounds::{Arrivals, Quorum, Sleepers, Stamp};
use rustix::mm::{Advice, madvise};
use rustix::param::page_size;

use super::locality::Locality;
use crate::algorithms::failure::NOTICE_BYTES;
use crate::algorithms::limits::{CELL_BYTES, HALL_RANKS, HALL_SEGMENT_BYTES};

/// A cell serves every so many rounds, so a rank that need not wait can be a few ahead of the others.
pub(super) const DEPTH: u32 = 4;

/// How far into a page the segments begin. Some processors copy several times slower to a place just after the source's
/// within a page, and `malloc` gives large blocks just after the start of one.
const SKEW: usize = 33 * 64;

/// What a rank or a group contributes to a round. A few bytes share the stamp's cache line.
#[repr(C, align(128))]
pub(super) struct Cell {
    pub stamp: Stamp,
    /// What the round is for.
    pub purpose: AtomicU32,
    /// The bytes of the whole contribution, which may take many rounds.
    pub len: AtomicUsize,
    bytes: [AtomicU64; CELL_BYTES / 8],
}

impl Cell {
    /// Its own [`CELL_BYTES`].
    #[inline(always)]
    pub fn bytes(&self) -> *mut u8 {
        self.bytes.as_ptr().cast_mut().cast()
    }
}

/// What a rank may be asked to wake others for.
#[derive(Clone, Copy)]
pub(super) enum Event {
    /// It has done its share of a round.
    Arrival,
    /// It has seen what they wait for.
    Release,
}

/// The start of a part. [`DEPTH`] segments follow it, which have no memory behind them until they are needed.
#[repr(C)]
pub(super) struct Part {
    /// The latest round of which the rank has done its share, that of any group included.
    pub arrived: CachePadded<Stamp>,
    /// Those of one [`Event`], and straight after them those of the other.
    sleepers: [AtomicU64; 2 * HALL_RANKS / 64],
    locality: [AtomicU32; 2],
    /// In the first part: whether all ranks have the memory.
    quorum: Quorum,
    /// In the first part: one more than a rank that has given the hall up.
    broken_by: AtomicU32,
    /// Why this rank has given it up.
    notice: [AtomicU64; NOTICE_BYTES / 8],
    /// For the one group that the part holds.
    arrivals: [CachePadded<Arrivals>; DEPTH as usize],
    /// The rank's own, and the group's.
    cells: [[Cell; DEPTH as usize]; 2],
}

const _: () = assert!(NOTICE_BYTES <= CELL_BYTES && DEPTH.is_power_of_two());

/// Whose cells are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Owner {
    pub part: u32,
    pub is_group: bool,
}

impl Owner {
    #[inline(always)]
    pub fn rank(rank: usize) -> Self {
        Self { part: rank as u32, is_group: false }
    }
}

pub(super) struct Memory {
    _mapping: Mapping,
    start: usize,
    /// The bytes of a [`Part`] in whole pages, and those from one to the next.
    head: usize,
    stride: usize,
    pub ranks: usize,
    pub rank: usize,
    /// How much of each of this rank's segments has memory behind it.
    allocated: AtomicUsize,
}

fn head() -> usize {
    size_of::<Part>().next_multiple_of(page_size())
}

fn stride() -> usize {
    head() + (SKEW + DEPTH as usize * HALL_SEGMENT_BYTES).next_multiple_of(page_size())
}

impl Memory {
    /// The block for so many `ranks`, with the first one's part allocated, since all ranks use that from the start.
    pub fn create(ranks: usize) -> Option<Block> {
        Block::create(ranks * stride()).ok().filter(|block| block.reserve(0..head()).is_ok())
    }

    /// Maps `block`, and makes the part of `rank` ready.
    pub fn join(block: &Block, ranks: usize, rank: usize, locality: Locality) -> Option<Self> {
        let (head, stride) = (head(), stride());
        block.reserve(rank * stride..rank * stride + head).ok()?;
        let mapping = block.map(ranks * stride, page_size()).ok()?;
        // SAFETY: the advice changes no byte. Dumping the mapping would give every hole a page.
        let _ = unsafe { madvise(mapping.start().as_ptr().cast(), ranks * stride, Advice::LinuxDontDump) };
        let start = mapping.start().as_ptr().expose_provenance();
        let memory = Self { _mapping: mapping, start, head, stride, ranks, rank, allocated: 0.into() };
        let [node, cache] = &memory.part(rank).locality;
        node.store(locality.node, Relaxed);
        cache.store(locality.cache, Relaxed);
        memory.part(0).quorum.join();
        Some(memory)
    }

    /// Whether all ranks have joined. All that ask get the same answer.
    pub fn is_complete(&self) -> bool {
        self.part(0).quorum.is_met(self.ranks)
    }

    #[inline(always)]
    fn at(&self, rank: usize, offset: usize) -> *mut u8 {
        assert!(rank < self.ranks);
        std::ptr::with_exposed_provenance_mut(self.start + rank * self.stride + offset)
    }

    #[inline(always)]
    pub fn part(&self, rank: usize) -> &Part {
        // SAFETY: it lies in the mapping, on a page boundary, and is only atomics, for which zeros are valid.
        unsafe { &*self.at(rank, 0).cast() }
    }

    pub fn locality(&self, rank: usize) -> Locality {
        let [node, cache] = self.part(rank).locality.each_ref().map(|word| word.load(Relaxed));
        Locality { node, cache }
    }

    #[inline(always)]
    pub fn cell(&self, owner: Owner, round: u32) -> &Cell {
        &self.part(owner.part as usize).cells[usize::from(owner.is_group)][(round % DEPTH) as usize]
    }

    #[inline(always)]
    pub fn arrivals(&self, group: Owner, round: u32) -> &Arrivals {
        &self.part(group.part as usize).arrivals[(round % DEPTH) as usize]
    }

    /// Where `len` bytes of `owner` lie in `round`: in its cell, or if they are too many for that, in a rank's segment.
    #[inline(always)]
    pub fn bytes(&self, owner: Owner, round: u32, len: usize) -> *mut u8 {
        if len <= CELL_BYTES {
            return self.cell(owner, round).bytes();
        }
        assert!(len <= HALL_SEGMENT_BYTES && !owner.is_group);
        self.at(owner.part as usize, self.head + SKEW + (round % DEPTH) as usize * HALL_SEGMENT_BYTES)
    }

    /// Puts memory behind this rank's [`bytes`](Self::bytes) of all rounds, so that its lack is no SIGBUS later.
    #[inline(always)]
    pub fn allocate(&self, len: usize) -> bool {
        len <= CELL_BYTES || len <= self.allocated.load(Relaxed) || self.allocate_more(len)
    }

    #[cold]
    fn allocate_more(&self, len: usize) -> bool {
        let populate = |round| {
            let start = self.bytes(Owner::rank(self.rank), round, len);
            let skew = start.addr() % page_size();
            // SAFETY: the advice changes no byte.
            let advise =
                || unsafe { madvise(start.sub(skew).cast(), skew + len, Advice::LinuxPopulateWrite) };
            // Kernels before 5.14 lack it, and allocate the pages as they are written.
            matches!(rustix::io::retry_on_intr(advise), Ok(()) | Err(rustix::io::Errno::INVAL))
        };
        let is_allocated = (0..DEPTH).all(populate);
        self.allocated.fetch_max(if is_allocated { len } else { 0 }, Relaxed);
        is_allocated
    }

    /// Those that `rank` is to wake at `event`.
    #[inline(always)]
    pub fn sleepers(&self, rank: usize, event: Event) -> Sleepers<'_> {
        let words = self.ranks.div_ceil(64);
        Sleepers(&self.part(rank).sleepers[event as usize * words..][..words])
    }

    /// Whether this rank is to wake any, at either event.
    #[inline(always)]
    pub fn has_sleepers(&self) -> bool {
        Sleepers(&self.part(self.rank).sleepers[..2 * self.ranks.div_ceil(64)]).are_any()
    }

    /// Tells all ranks that this one will arrive in no more rounds, unless another has said so.
    pub fn give_up(&self, notice: &[u8]) {
        if self.notice().is_none() {
            for (word, bytes) in self.part(self.rank).notice.iter().zip(notice.chunks(8)) {
                word.store(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)), Relaxed);
            }
            self.part(0).broken_by.store(self.rank as u32 + 1, Release);
        }
    }

    /// What a rank has said when it [gave up](Self::give_up), if any has.
    pub fn notice(&self) -> Option<Vec<u8>> {
        let rank = self.part(0).broken_by.load(Acquire).checked_sub(1)?;
        Some(
            self.part(rank as usize)
                .notice
                .iter()
                .flat_map(|word| word.load(Relaxed).to_le_bytes())
                .collect(),
        )
    }
}

/// # Safety
/// `start` must come from [`Memory::bytes`], for `len` bytes that this rank alone uses until it stamps them.
#[inline(always)]
pub(super) unsafe fn room<'a>(start: *mut u8, len: usize) -> &'a mut [MaybeUninit<u8>] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(start.cast(), len) }
}

/// # Safety
/// `start` must come from [`Memory::bytes`], for `len` bytes of a round that is stamped, and that this rank is still in.
#[inline(always)]
pub(super) unsafe fn filled<'a>(start: *const u8, len: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(start, len) }
}
