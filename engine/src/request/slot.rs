//! One request's memory.
//!
//! While a request is pending its body belongs to the lane. Once complete it belongs to whoever holds
//! its id, who may read it with no lock. The store that sets `COMPLETE` passes it on.

use std::any::Any;
use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::Waker;

use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::protocol::Arrival;
use crate::{Buffer, Error, Layout, Status};

/// Bits 0..24 of an id: the slot's index.
pub const INDEX: u64 = (1 << 24) - 1;
/// In an id: the request reports a message.
pub const REPORTS: u64 = 1 << 24;
/// In a state: the operation has ended.
const COMPLETE: u64 = 1 << 25;
/// In a state: the body has an [`Extra`].
const EXTRA: u64 = 1 << 26;
/// In a state: the slot goes back to the pool that all threads share, not to the lane's.
const POOLED: u64 = 1 << 27;
/// In a state: no request.
const FREE: u64 = 1 << 28;
const FLAGS: u64 = COMPLETE | EXTRA | POOLED | FREE;
/// Bits 32..62 of an id count the slot's uses.
const GENERATION: u64 = 1 << 32;
/// Set in every id, so that none is a small number.
const MARK: u64 = 1 << 62;

/// Names a request until it is released. Any other value is recognised as stale or false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct RequestId(pub u64);

impl RequestId {
    /// A number below 2^24 that no other live request has.
    #[inline(always)]
    pub fn index(self) -> u32 {
        (self.0 & INDEX) as u32
    }
}

/// Where a pending request waits, so that it can be cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Stage {
    /// Where nothing can call it back.
    Elsewhere = 0,
    /// In its context's matcher, under the pattern `key`.
    Posted,
    /// Among its context's probes; it will leave the message.
    Probing,
    /// Among its context's probes; it will take the message.
    Claiming,
    /// In the operation `link`.
    Operating,
}

/// What few requests need.
#[derive(Default)]
pub struct Extra {
    pub layout: Option<Arc<dyn Layout>>,
    pub waker: Option<Waker>,
    /// Nobody holds the id. This is dropped, and the slot freed, on completion.
    pub detached: Option<Box<dyn Any + Send>>,
    pub on_cancel: Option<Box<dyn FnOnce() + Send>>,
    pub claimed: Option<Arrival>,
    pub cancelled: bool,
    pub error: Option<Error>,
}

#[repr(C)]
pub struct Body {
    /// A receive's buffer.
    pub base: *mut u8,
    /// The room in it; once complete, the bytes received.
    pub len: usize,
    /// A receive's pattern; once matched, the message's key.
    pub key: u64,
    pub context: u32,
    pub stage: Stage,
    /// The operation's id, or in the lane's free list the next slot's address.
    pub link: u64,
    extra: Option<Box<Extra>>,
}

/// Zeroed memory is a slot that has never been used.
#[repr(C, align(64))]
pub struct Slot {
    /// The id and the flags above.
    state: AtomicU64,
    body: UnsafeCell<Body>,
    /// In the shared pool: one more than the next slot's index.
    pub next_pooled: AtomicU64,
}

#[cfg(not(loom))]
const _: () = assert!(size_of::<Slot>() == 64);

/// A slot of a living engine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Request(pub(super) NonNull<Slot>);

// SAFETY: slots belong to no thread; the rule in this module's documentation orders all access.
unsafe impl Send for Request {}
// SAFETY: as above.
unsafe impl Sync for Request {}

impl Request {
    /// The request as a word, for the lock-free table.
    #[inline(always)]
    pub fn token(self) -> u64 {
        self.0.as_ptr().expose_provenance() as u64
    }

    /// # Safety
    /// `token` must come from [`token`](Self::token), or be 0.
    #[inline(always)]
    pub unsafe fn from_token(token: u64) -> Option<Self> {
        NonNull::new(std::ptr::with_exposed_provenance_mut(token as usize)).map(Self)
    }

    #[inline(always)]
    pub(super) fn slot(&self) -> &Slot {
        // SAFETY: slots live as long as their engine, and requests never leave it.
        unsafe { self.0.as_ref() }
    }

    /// The body. The caller must be its owner under the module's rule, and must not keep two at once.
    #[inline(always)]
    pub fn body<'a>(self) -> &'a mut Body {
        // SAFETY: the engine keeps that rule.
        unsafe { &mut *self.slot().body.get() }
    }

    #[inline(always)]
    fn state(self) -> u64 {
        self.slot().state.load(Relaxed)
    }

    /// Makes a never-used slot free.
    pub(super) fn initialise(self, index: u32) {
        self.slot().state.store(MARK | FREE | u64::from(index), Relaxed);
    }

    /// Makes a free slot a pending request. `reports` is [`REPORTS`] or 0.
    #[inline(always)]
    pub(super) fn begin(self, reports: u64, pooled: bool) -> RequestId {
        let id = self.state() ^ (FREE | reports);
        self.slot().state.store(if pooled { id | POOLED } else { id }, Relaxed);
        RequestId(id)
    }

    /// Makes a free slot a complete request that reports no message.
    #[inline(always)]
    pub(super) fn begin_complete(self) -> RequestId {
        let id = self.state() - FREE;
        self.slot().state.store(id + COMPLETE, Relaxed);
        RequestId(id)
    }

    /// Makes the slot free, with no extra, and its `id` stale.
    #[inline(always)]
    pub(super) fn end(self, id: RequestId) {
        // A carry out of the generation clears the mark and sets the top bit.
        self.slot().state.store((id.0 + GENERATION) & !(REPORTS | 1 << 63) | MARK | FREE, Relaxed);
    }

    #[inline(always)]
    pub fn id(self) -> RequestId {
        RequestId(self.state() & !FLAGS)
    }

    #[inline(always)]
    pub(super) fn has_id(self, id: RequestId) -> bool {
        let state = self.state();
        state & !(COMPLETE | EXTRA | POOLED) == id.0 && state & (MARK | FREE) == MARK
    }

    #[inline(always)]
    pub fn is_complete(self) -> bool {
        self.slot().state.load(Acquire) & (COMPLETE | FREE) != 0
    }

    /// Whether this is `id`, complete, the lane's own and with nothing more to tell than its body.
    #[inline(always)]
    pub fn is_plainly_complete(self, id: RequestId) -> bool {
        self.slot().state.load(Acquire) == id.0 | COMPLETE && id.0 & FLAGS == 0
    }

    #[inline(always)]
    pub fn is_pooled(self) -> bool {
        self.state() & POOLED != 0
    }

    #[inline(always)]
    pub fn has_extra(self) -> bool {
        self.state() & EXTRA != 0
    }

    /// Hands the body to whoever holds the id.
    #[inline(always)]
    pub fn mark_complete(self) {
        self.slot().state.store(self.state() | COMPLETE, Release);
    }

    /// The extra, made if there is none.
    pub fn extra<'a>(self) -> &'a mut Extra {
        if !self.has_extra() {
            self.slot().state.store(self.state() | EXTRA, Release);
        }
        self.body().extra.get_or_insert_default()
    }

    pub fn take_extra(self) -> Option<Box<Extra>> {
        self.body().extra.take()
    }

    /// Notes where a receive puts its message.
    #[inline(always)]
    pub fn set_buffer(self, buffer: Buffer) {
        let body = self.body();
        (body.base, body.len) = (buffer.base, buffer.len);
        if buffer.layout.is_some() {
            self.extra().layout = buffer.layout;
        }
    }

    /// Takes back what [`set_buffer`](Self::set_buffer) noted.
    #[inline]
    pub fn take_buffer(self) -> Buffer {
        let body = self.body();
        Buffer {
            base: body.base,
            len: body.len,
            layout: body.extra.as_mut().and_then(|extra| extra.layout.take()),
        }
    }

    /// Records how the request ended.
    pub fn set_status(self, status: Status) {
        let body = self.body();
        (body.key, body.len) = (u64::from(status.source) << 32 | u64::from(status.tag), status.bytes);
        if status.cancelled || status.error.is_some() {
            let extra = self.extra();
            (extra.cancelled, extra.error) = (status.cancelled, status.error);
        }
    }

    /// The status of the complete request `id`, as far as the body tells it.
    #[inline(always)]
    pub fn plain_status(self, id: RequestId) -> Status {
        let body = self.body();
        if id.0 & REPORTS == 0 { Status::empty() } else { Status::of(body.key, body.len, body.context) }
    }

    /// The status of the complete request `id`.
    pub fn status(self, id: RequestId) -> Status {
        let (status, body) = (self.plain_status(id), self.body());
        let Some(extra) = &body.extra else { return status };
        Status { cancelled: extra.cancelled, error: extra.error.clone(), context: body.context, ..status }
    }
}

#[cfg(loom)]
impl Slot {
    /// # Safety
    /// `slot` must be zeroed memory for a slot.
    pub(super) unsafe fn construct(slot: NonNull<Self>) {
        // SAFETY: the caller's promise.
        unsafe {
            (&raw mut (*slot.as_ptr()).state).write(AtomicU64::new(0));
            (&raw mut (*slot.as_ptr()).next_pooled).write(AtomicU64::new(0));
        }
    }
}
