//! All of an engine's request slots. They never move, so any thread finds one from its id with no lock.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use headway_sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use headway_sync::atomic::{AtomicPtr, AtomicU64};

use super::request::{INDEX, Request, RequestId, Slot};
use crate::error::{Error, ErrorKind, Result};

#[cfg(not(loom))]
const CHUNK: usize = 1 << 12;
#[cfg(not(loom))]
const CHUNKS: usize = (INDEX as usize + 1) / CHUNK;
#[cfg(loom)]
const CHUNK: usize = 4;
#[cfg(loom)]
const CHUNKS: usize = 1;

const CHUNK_LAYOUT: Layout = Layout::new::<[Slot; CHUNK]>();

/// The slots, and a lock-free pool of free ones for threads that do not hold the lane.
pub struct Table {
    /// Each is set once, by a release that publishes its zeroed memory.
    chunks: [AtomicPtr<Slot>; CHUNKS],
    /// How many slots have ever been used.
    used: AtomicU64,
    /// Bits 0..32: one more than the top slot's index. Bits 32..64 count changes, against ABA.
    pool: AtomicU64,
}

impl Table {
    pub fn new() -> Arc<Self> {
        #[cfg(loom)]
        return Arc::new(Self {
            chunks: [AtomicPtr::new(null_mut())],
            used: AtomicU64::new(0),
            pool: AtomicU64::new(0),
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

    /// A pending request from the shared pool.
    pub fn begin(&self, reports: u64) -> Result<(Request, RequestId)> {
        let request = self.pop().map_or_else(|| self.unused(), Ok)?;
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

    /// A free slot that has never been used.
    #[cold]
    pub(super) fn unused(&self) -> Result<Request> {
        let index = self.used.fetch_add(1, Relaxed);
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
#[derive(Default)]
pub struct FreeList {
    top: Option<Request>,
}

impl FreeList {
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
            self.push(table.unused()?);
        }
        Ok(())
    }

    /// A pending request.
    #[inline]
    pub fn begin(&mut self, table: &Table, reports: u64) -> Result<(Request, RequestId)> {
        let request = self.pop().map_or_else(|| table.unused(), Ok)?;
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
