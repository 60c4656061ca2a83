//! All of a rank's request slots. They never move, so any thread finds one from its id with no lock.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ops::Range;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use headway_sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use headway_sync::atomic::{AtomicPtr, AtomicU64};

use super::request::{INDEX, LaneId, Request, RequestId, Slot};
use crate::error::{Error, ErrorKind, Result};

#[cfg(not(loom))]
const CHUNK: usize = 1 << 12;
#[cfg(not(loom))]
const CHUNKS: usize = (INDEX as usize + 1) / CHUNK;
#[cfg(loom)]
const CHUNK: usize = 4;
#[cfg(loom)]
const CHUNKS: usize = 1;

/// How many new slots a lane takes at once. Processors fetch ahead as far as the end of a page.
const RUN: u64 = 64;

const CHUNK_LAYOUT: Layout = match Layout::new::<[Slot; CHUNK]>().align_to(64 * RUN as usize) {
    Ok(layout) => layout,
    Err(_) => panic!("a run is a power of two"),
};

/// The slots, and a lock-free pool of free ones for threads that do not hold the lane.
pub struct Table {
    /// Each is set once, by a release that publishes its zeroed memory.
    chunks: [AtomicPtr<Slot>; CHUNKS],
    /// How many slots have ever been used.
    used: CachePadded<AtomicU64>,
    /// Bits 0..32: one more than the top slot's index. Bits 32..64 count changes, against ABA.
    pool: CachePadded<AtomicU64>,
}

impl Table {
    pub fn new() -> Arc<Self> {
        #[cfg(loom)]
        return Arc::new(Self {
            chunks: [AtomicPtr::new(null_mut())],
            used: CachePadded::default(),
            pool: CachePadded::default(),
        });
        #[cfg(not(loom))]
        // SAFETY: zeros are an empty table. It is made in place, being larger than a small thread's stack.
        unsafe {
            Arc::new_zeroed().assume_init()
        }
    }

    /// The slot with this `index`, whatever it holds.
    #[inline(always)]
    pub fn at(&self, index: u32) -> Option<Request> {
        let chunk = NonNull::new(self.chunks[index as usize / CHUNK % CHUNKS].load(Acquire))?;
        // SAFETY: within the chunk.
        Some(Request(unsafe { chunk.add(index as usize % CHUNK) }))
    }

    /// The live request `id`.
    #[inline(always)]
    pub fn find(&self, id: RequestId) -> Result<Request> {
        self.at(id.index()).filter(|request| request.has_id(id)).ok_or_else(stale)
    }

    /// Every live request.
    pub fn live(&self) -> impl Iterator<Item = Request> {
        let slots = (0..self.used.load(Relaxed).min(INDEX + 1) as u32).filter_map(|index| self.at(index));
        slots.filter(|request| request.has_id(request.id()))
    }

    /// A pending request of `lane`, from the shared pool.
    pub fn begin(&self, lane: LaneId, reports: u64) -> Result<(Request, RequestId)> {
        let request = self.pop().map_or_else(|| self.unused(self.used.fetch_add(1, Relaxed)), Ok)?;
        request.assign(lane);
        Ok((request, request.begin(reports, true)))
    }

    fn pop(&self) -> Option<Request> {
        let mut top = self.pool.load(Acquire);
        loop {
            let request = self.at((top as u32).checked_sub(1)?)?;
            let next = (top >> 32).wrapping_add(1) << 32 | request.slot().next_pooled.load(Relaxed);
            match self.pool.compare_exchange(top, next, Acquire, Acquire) {
                Ok(_) => return Some(request),
                Err(changed) => top = changed,
            }
        }
    }

    /// Frees the request `id` into the shared pool.
    pub fn end(&self, request: Request, id: RequestId) {
        request.end(id);
        let _ = self.pool.fetch_update(Release, Relaxed, |top| {
            request.slot().next_pooled.store(u64::from(top as u32), Relaxed);
            Some((top >> 32).wrapping_add(1) << 32 | u64::from(id.index() + 1))
        });
    }

    /// The slot with an `index` that the caller has counted as used.
    #[cold]
    fn unused(&self, index: u64) -> Result<Request> {
        if index >= (CHUNK * CHUNKS) as u64 {
            let limit = CHUNK * CHUNKS;
            let message =
                format_args!("{limit} requests are alive, which is the limit: wait for some or free them");
            return Err(Error::new(ErrorKind::NoMemory, message));
        }
        let chunk = &self.chunks[index as usize / CHUNK];
        if chunk.load(Acquire).is_null() {
            let fresh = new_chunk().ok_or_else(|| Error::no_memory("more requests"))?;
            if chunk.compare_exchange(null_mut(), fresh.as_ptr(), AcqRel, Acquire).is_err() {
                // SAFETY: allocated just above with this layout, and never shared.
                unsafe { dealloc(fresh.as_ptr().cast(), CHUNK_LAYOUT) };
            }
        }
        let request = self.at(index as u32).expect("its chunk has just been set");
        request.initialise(index as u32);
        Ok(request)
    }
}

fn new_chunk() -> Option<NonNull<Slot>> {
    // SAFETY: the layout is not empty.
    let chunk = NonNull::new(unsafe { alloc_zeroed(CHUNK_LAYOUT) })?.cast::<Slot>();
    #[cfg(loom)]
    // SAFETY: within the chunk. Loom's atomics are not valid when zeroed.
    (0..CHUNK).for_each(|at| unsafe { Slot::construct(chunk.add(at)) });
    Some(chunk)
}

#[cold]
fn stale() -> Error {
    Error::new(ErrorKind::Request, "this is not a request, or it has been completed or freed already")
}

impl Drop for Table {
    fn drop(&mut self) {
        self.live().for_each(|request| drop(request.take_extra()));
        for chunk in self.chunks.iter().map(|chunk| chunk.load(Acquire)).filter(|chunk| !chunk.is_null()) {
            // SAFETY: allocated by `new_chunk`.
            unsafe { dealloc(chunk.cast(), CHUNK_LAYOUT) };
        }
    }
}

/// The lane's own free slots, which cost no locked instruction.
pub struct FreeList {
    top: Option<Request>,
    lane: LaneId,
    /// The indices of its slots that have never been used.
    fresh: Range<u64>,
}

impl FreeList {
    pub fn new(lane: LaneId) -> Self {
        Self { top: None, lane, fresh: 0..0 }
    }

    #[cold]
    fn unused(&mut self, table: &Table) -> Result<Request> {
        if self.fresh.is_empty() {
            let first = table.used.fetch_add(RUN, Relaxed);
            self.fresh = first..first + RUN;
        }
        let request = table.unused(self.fresh.start)?;
        self.fresh.start += 1;
        request.assign(self.lane);
        Ok(request)
    }

    /// Lends `act` a copy, which its stores cannot be taken to change. It may only free requests.
    #[inline(always)]
    pub fn in_registers<R>(&mut self, act: impl FnOnce(&mut Self) -> R) -> R {
        let mut copy = Self { top: self.top, ..Self::new(self.lane) };
        let result = act(&mut copy);
        self.top = copy.top;
        result
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Request> {
        self.pop_if(|_| true)
    }

    #[inline(always)]
    fn pop_if(&mut self, wanted: impl FnOnce(Request) -> bool) -> Option<Request> {
        let request = self.top?;
        // SAFETY: `push` wrote it.
        wanted(request).then(|| self.top = unsafe { Request::from_token(request.body().link.get()) })?;
        Some(request)
    }

    #[inline(always)]
    fn push(&mut self, request: Request) {
        request.body().link.set(self.top.map_or(0, Request::token));
        self.top = Some(request);
    }

    /// A pending request, unless the list is empty or `place`, which must leave its link alone, cannot use it.
    #[inline(always)]
    pub fn begin_if(
        &mut self,
        reports: u64,
        place: impl FnOnce(Request) -> bool,
    ) -> Option<(Request, RequestId)> {
        self.pop_if(place).map(|request| (request, request.begin(reports, false)))
    }

    /// A complete request that reports no message, unless the list is empty.
    #[inline(always)]
    pub fn try_begin_complete(&mut self) -> Option<RequestId> {
        self.pop().map(Request::begin_complete)
    }

    /// Makes sure that the list is not empty.
    #[inline(always)]
    pub fn refill(&mut self, table: &Table) -> Result<()> {
        if self.top.is_none() {
            let request = self.unused(table)?;
            self.push(request);
        }
        Ok(())
    }

    /// A pending request.
    #[inline]
    pub fn begin(&mut self, table: &Table, reports: u64) -> Result<(Request, RequestId)> {
        let request = self.pop().map_or_else(|| self.unused(table), Ok)?;
        Ok((request, request.begin(reports, false)))
    }

    /// Frees the request `id`, which is not from the shared pool and has no extra.
    #[inline(always)]
    pub fn end_plain(&mut self, request: Request, id: RequestId) {
        request.end(id);
        self.push(request);
    }

    /// Frees the request `id`, which has no extra, to where it came from.
    pub fn end(&mut self, table: &Table, request: Request, id: RequestId) {
        if request.is_pooled() { table.end(request, id) } else { self.end_plain(request, id) }
    }
}
