//! A segment's memory, mapped once, and a rank's part of it: its header, its inbox, its rings and its parcels.
//!
//! Only a rank itself puts memory behind its part, so the kernel takes that from the rank's own NUMA node.

use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use headway_sync::Parker;
use headway_sync::atomic::Ordering::{Relaxed, Release};
use headway_sync::atomic::{AtomicU32, AtomicU64};
use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, fallocate};

use super::bell::Bell;
use super::circle::Circle;
use super::inbox::Claim;
use super::layout::{HEADER, Layout, STATUS, Site, Size};
use super::parcels::{Parcel, Returns};
use super::status::{Preamble, Status};
use super::waiters::MAX_WRITERS;
use crate::Error;

const _: () = assert!(size_of::<Header>() <= HEADER);

/// What peers read and write of a rank, besides frames. Zeroed memory is a valid header.
#[repr(C)]
pub struct Header {
    pub bell: CachePadded<Bell>,
    /// A [`Presence`](crate::Presence). Only the owner writes it, and it is only a hint.
    pub presence: CachePadded<AtomicU32>,
    /// Where the owner's helper thread rests between looks.
    pub helper: CachePadded<Parker>,
    pub returns: CachePadded<Returns>,
    /// The name of the owner's socket.
    pub socket: AtomicU64,
    /// A bit for each writer number that a guest has taken.
    pub guests: [AtomicU64; MAX_WRITERS / 64],
    /// Two bits for each of those: 0, or the [`Refusal`] that it has met.
    refusals: [AtomicU64; MAX_WRITERS / 32],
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

/// The statuses, homes and arenas of one lane of a host's ranks.
pub struct Homes {
    map: MmapRaw,
    pub layout: Layout,
    /// Where they begin in the segment.
    offset: usize,
}

impl Homes {
    /// Their table of statuses must have memory behind it.
    pub fn map(segment: BorrowedFd<'_>, layout: Layout, offset: usize) -> Result<Arc<Self>, Error> {
        let map = MmapOptions::new().offset(offset as u64).len(layout.len()).map_raw(&segment);
        let map = map.map_err(|why| {
            let (mib, ranks) = (layout.len().div_ceil(1 << 20), layout.ranks);
            Error(format!("cannot map shared memory, {mib} MiB for {ranks} ranks; see `ulimit -v`: {why}"))
        })?;
        // Peers' frames are no use in a core dump, and dumping would give every hole a page.
        let _ = map.advise(Advice::DontDump);
        Ok(Arc::new(Self { map, layout, offset }))
    }

    fn start(&self, range: Range<usize>) -> NonNull<u8> {
        assert!(range.start <= range.end && range.end <= self.map.len());
        // SAFETY: just checked to lie within the mapping.
        unsafe { NonNull::new_unchecked(self.map.as_mut_ptr().add(range.start)) }
    }

    pub fn preamble(&self) -> &Preamble {
        // SAFETY: it is aligned, zeros are valid for it, and all that changes in it is atomic.
        unsafe { self.start(0..STATUS).cast().as_ref() }
    }

    /// The status of the rank with this `index`.
    pub fn status(&self, index: usize) -> &Status {
        assert!(index < self.layout.ranks);
        // SAFETY: as above.
        unsafe { self.start(STATUS * (1 + index)..STATUS * (2 + index)).cast().as_ref() }
    }

    /// Where the frame in `parcel` begins, so that the payload after a whole header is aligned.
    pub fn parcel(&self, parcel: Parcel) -> *mut u8 {
        self.start(self.layout.parcel(parcel).expect("it has been made")).as_ptr()
    }

    /// Returns `parcel` to its pool.
    pub fn give_back(&self, parcel: Parcel) {
        // SAFETY: its owner has allocated its header, which is aligned and only atomics.
        let header: &Header = unsafe { self.start(self.layout.home(parcel.owner.into())).cast().as_ref() };
        header.returns.add(parcel.number);
    }
}

/// One rank's part. Only its status may be touched until the rank has [allocated](Self::allocate) it.
pub struct Home {
    header: NonNull<Header>,
    pub homes: Arc<Homes>,
    /// The rank's place in the segment.
    pub index: usize,
}

// SAFETY: it points into shared memory that belongs to no thread, and a header is only atomics.
unsafe impl Send for Home {}
// SAFETY: as above.
unsafe impl Sync for Home {}

impl Home {
    pub fn new(homes: Arc<Homes>, index: usize) -> Self {
        Self { header: homes.start(homes.layout.home(index)).cast(), homes, index }
    }

    /// A part that no other process sees.
    pub fn private() -> Result<Self, Error> {
        let layout = Layout::new(1, 0);
        let map =
            MmapOptions::new().len(layout.len()).map_anon().map_err(Error::while_trying("map memory"))?;
        Ok(Self::new(Arc::new(Homes { map: map.into(), layout, offset: 0 }), 0))
    }

    /// Puts memory behind the header and the inbox now, so that its lack is an error here and not SIGBUS later.
    pub fn allocate(&self, segment: BorrowedFd<'_>) -> Result<(), Error> {
        self.fallocate(segment, FallocateFlags::empty(), self.homes.layout.home(self.index))
    }

    fn fallocate(
        &self,
        segment: BorrowedFd<'_>,
        how: FallocateFlags,
        part: Range<usize>,
    ) -> Result<(), Error> {
        let from = (self.homes.offset + part.start) as u64;
        rustix::io::retry_on_intr(|| fallocate(segment, how, from, part.len() as u64))
            .map_err(Error::while_trying("allocate shared memory"))
    }

    /// Allocates `part`, and maps its pages.
    fn populate(&self, segment: BorrowedFd<'_>, part: Range<usize>) -> Result<(), Error> {
        self.fallocate(segment, FallocateFlags::empty(), part.clone())?;
        // Older kernels lack it, and fault the pages in one by one.
        let _ = self.homes.map.advise_range(Advice::PopulateWrite, part.start, part.len());
        Ok(())
    }

    pub fn status(&self) -> &Status {
        self.homes.status(self.index)
    }

    #[inline(always)]
    pub fn header(&self) -> &Header {
        // SAFETY: it is aligned and within the mapping, and a header is only atomics.
        unsafe { self.header.as_ref() }
    }

    /// The inbox.
    ///
    /// # Safety
    /// The circle must not outlive this home.
    pub unsafe fn inbox(&self) -> Circle {
        // SAFETY: the caller's promise; it follows the header.
        unsafe { Circle::new(self.header.cast().add(HEADER), Size::FULL) }
    }

    /// Makes an empty ring at `site`, which nobody uses.
    pub fn make_ring(&self, segment: BorrowedFd<'_>, site: Site) -> Result<(), Error> {
        let part = self.homes.layout.in_arena(self.index, site.range());
        self.populate(segment, part.clone())?;
        // SAFETY: it is within the mapping, and the last writer of an earlier ring there has left.
        unsafe { self.homes.start(part.clone()).write_bytes(0, part.len()) };
        Ok(())
    }

    /// Maps the pages of a ring that has been made, so that no frame meets a page fault.
    pub fn map_ring(&self, site: Site) {
        self.map(self.homes.layout.in_arena(self.index, site.range()));
    }

    /// The same for the inbox.
    #[cold]
    pub fn map_inbox(&self) {
        let start = self.homes.layout.home(self.index).start + HEADER;
        self.map(start..start + Size::FULL.bytes());
    }

    fn map(&self, part: Range<usize>) {
        // For shared memory this makes the pages writable too, and it takes several at a time.
        let _ = self.homes.map.advise_range(Advice::PopulateRead, part.start, part.len());
    }

    /// The ring that has been made at `site`.
    ///
    /// # Safety
    /// The circle must not outlive this home.
    pub unsafe fn ring(&self, site: Site) -> Circle {
        let start = self.homes.start(self.homes.layout.in_arena(self.index, site.range()));
        // SAFETY: the caller's promise.
        unsafe { Circle::new(start, site.size) }
    }

    /// Puts memory behind this rank's parcel with this `number`, and tells whether it could.
    pub fn make_parcel(&self, segment: BorrowedFd<'_>, number: u8) -> bool {
        let part = self.homes.layout.parcel(Parcel { owner: self.index as u16, number });
        part.is_some_and(|part| self.populate(segment, part).is_ok())
    }

    /// Gives the whole pages within `unused`, a part of the arena, back to the system.
    pub fn release(&self, segment: BorrowedFd<'_>, unused: Range<usize>) {
        self.punch(segment, self.homes.layout.in_arena(self.index, unused));
    }

    /// The same for this rank's parcels, which nobody uses.
    pub fn release_parcels(&self, segment: BorrowedFd<'_>) {
        self.punch(segment, self.homes.layout.pool(self.index));
    }

    fn punch(&self, segment: BorrowedFd<'_>, part: Range<usize>) {
        // If not, they serve the next use.
        let _ = self.fallocate(segment, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, part);
    }
}
