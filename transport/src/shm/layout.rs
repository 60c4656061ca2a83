//! Where things lie in a segment, and the sizes of rings.
//!
//! First comes a table with a status for each rank, then each rank's home, then each rank's *arena*, in which its
//! rings are made, and then each rank's parcels. The homes lie close together, so that a rank with many peers needs few page tables.

use std::ops::Range;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::lines::{self, STAMP};
use super::parcels::{PARCELS, Parcel};

/// The longest frame: 64 KiB of payload and a header.
pub const MAX_FRAME: usize = (64 << 10) + crate::HEADER;
/// The longest frame in a parcel: 32 KiB of payload and a header.
pub const PARCEL_FRAME: usize = (32 << 10) + crate::HEADER;
/// The least payload that goes in a parcel. The lines of a shorter frame are fetched before they are needed.
pub const LONG: usize = 4 << 10;
/// A circle's cursors lie before it. Rings are placed in units of this size.
pub const CURSORS: usize = 256;
/// The room for a home's header, which its inbox follows.
pub const HEADER: usize = 40 << 10;
/// The room for one rank's status, and for what comes before the first.
pub const STATUS: usize = 640;

const FORMAT: [u8; 8] = *b"headway3";
/// The largest page of any machine. No two ranks share one, so each can have its own on its NUMA node.
const PAGE: usize = 64 << 10;
const HOME: usize = (HEADER + Size::FULL.span()).next_multiple_of(PAGE);
/// The room for a parcel. Its payload is whole pages of the smallest kind, since a prefetcher starts afresh in each.
const PARCEL: usize = PARCEL_FRAME.next_multiple_of(4 << 10);
const POOL: usize = (PARCELS * PARCEL).next_multiple_of(PAGE);
/// What the arenas of a host add up to, and the least and the most for one.
const ARENAS: (usize, usize, usize) = (512 << 20, 3 << 20, 10 << 20);

const _: () = assert!(3 * MAX_FRAME < Size::FULL.bytes() && MAX_FRAME <= Size::FULL.longest());
const _: () = assert!(MAX_FRAME < super::ring::MARK);
// The stamps of records lie between those of frames and those with a mark.
const _: () =
    assert!(Size::FULL.longest() < Size::FULL.bytes() / 8 * 3 && Size::FULL.bytes() / 2 <= super::ring::MARK);
const _: () = assert!(ARENAS.2 / CURSORS <= u16::MAX as usize);

/// The shape of a segment, with which its file begins.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Layout {
    format: [u8; 8],
    pub ranks: usize,
    /// The size of each arena.
    pub arena: usize,
    /// The size of each pool of parcels, or 0.
    pool: usize,
}

impl Layout {
    /// For `ranks` ranks. So that all fits in `limit` bytes, the parcels go, and the arenas shrink if need be to nothing.
    pub fn new(ranks: usize, limit: usize) -> Self {
        let spare = limit.saturating_sub(Self { format: FORMAT, ranks, arena: 0, pool: 0 }.len());
        let arena = (ARENAS.0 / ranks).clamp(ARENAS.1, ARENAS.2).min(spare / ranks);
        let pool = if arena + POOL <= spare / ranks { POOL } else { 0 };
        Self { format: FORMAT, ranks, arena: arena / PAGE * PAGE, pool }
    }

    /// Whether this version of Headway has made it.
    pub fn is_known(self) -> bool {
        self.format == FORMAT
    }

    /// The size of the table of statuses.
    pub fn table(self) -> usize {
        STATUS * (1 + self.ranks)
    }

    /// The header and the inbox of the rank with this `index`.
    pub fn home(self, index: usize) -> Range<usize> {
        let start = self.table().next_multiple_of(PAGE) + index * HOME;
        start..start + HEADER + Size::FULL.span()
    }

    /// `range` of the arena of the rank with this `index`.
    pub fn in_arena(self, index: usize, range: Range<usize>) -> Range<usize> {
        assert!(index < self.ranks && range.end <= self.arena);
        let start = self.home(self.ranks).start + index * self.arena;
        start + range.start..start + range.end
    }

    /// The parcels of the rank with this `index`.
    pub fn pool(self, index: usize) -> Range<usize> {
        let start = self.home(self.ranks).start + self.ranks * self.arena + index * self.pool;
        start..start + self.pool
    }

    /// Where `parcel` lies, if there is room for any.
    pub fn parcel(self, parcel: Parcel) -> Option<Range<usize>> {
        let start = self.pool(parcel.owner.into()).start + usize::from(parcel.number) * PARCEL;
        (self.pool > 0).then_some(start + PARCEL - PARCEL_FRAME..start + PARCEL)
    }

    /// The size of the whole, in whole pages.
    pub fn len(self) -> usize {
        self.pool(self.ranks).start
    }
}

/// The size of a circle, as its logarithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u8);

impl Size {
    pub const SMALLEST: Self = Self(14);
    /// That of an inbox. It takes any frame.
    pub const FULL: Self = Self(lines::FULL.ilog2() as u8);

    /// The smallest that takes frames of `len` bytes.
    pub fn for_frames(len: usize) -> Self {
        (Self::SMALLEST.0..Self::FULL.0).map(Self).find(|size| len <= size.longest()).unwrap_or(Self::FULL)
    }

    /// The size to ask for when a circle of this one has been full.
    pub fn larger(self) -> Self {
        Self(self.0 + 2).min(Self::FULL)
    }

    pub const fn bytes(self) -> usize {
        1 << self.0
    }

    /// The room after the circle, for a frame that runs past its end.
    const fn margin(self) -> usize {
        if self.0 < Self::FULL.0 { self.bytes() / 16 * 5 } else { MAX_FRAME.next_multiple_of(CURSORS) }
    }

    /// The longest frame that it takes.
    pub const fn longest(self) -> usize {
        self.margin() - STAMP
    }

    /// All that it takes up. That is no multiple of a page, so rings side by side use different sets of the cache.
    pub const fn span(self) -> usize {
        CURSORS + self.bytes() + self.margin()
    }
}

/// A ring's place in an arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// Where it begins, in units of [`CURSORS`].
    pub start: u16,
    pub size: Size,
}

impl Site {
    pub fn range(self) -> Range<usize> {
        let start = usize::from(self.start) * CURSORS;
        start..start + self.size.span()
    }
}

#[cfg(all(test, not(loom)))]
#[test]
fn no_two_ranks_share_a_page_and_a_limit_shrinks_the_arenas() {
    for (ranks, limit) in [(1, usize::MAX), (27, usize::MAX), (4096, usize::MAX), (256, 200 << 20)] {
        let layout = Layout::new(ranks, limit);
        let homes = (0..ranks).map(|index| layout.home(index));
        let arenas = (0..ranks).map(|index| layout.in_arena(index, 0..layout.arena));
        let pools = (0..ranks).map(|index| layout.pool(index)).filter(|pool| !pool.is_empty());
        let end = homes.chain(arenas).chain(pools).fold(layout.table(), |end, part| {
            assert!(end <= part.start && part.start.is_multiple_of(PAGE) && !part.is_empty());
            part.end
        });
        assert!(end == layout.len() && end <= limit);
    }
    assert_eq!(Layout::new(256, 0).arena, 0);
}
