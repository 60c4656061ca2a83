//! One request's memory.
//!
//! While a request is pending its body belongs to the lane. Once complete it belongs to whoever holds
//! its id, who may read it with no lock. The store that sets `COMPLETE` passes it on. The body is made of
//! cells, so no reference to it is ever exclusive.

use std::any::Any;
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::Waker;

use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};
use headway_transport::{Buffer, Layout};

use crate::error::Error;
use crate::status::Status;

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
/// Set in every id, so that its low half is negative as an `i32`.
const SIGN: u64 = 1 << 31;
/// Bits 32..55 of an id count the slot's uses.
const GENERATION: u64 = 1 << 32;
/// What the generation carries into. It is never set.
const CARRY: u64 = 1 << 55;
/// Bits 56..62 of an id: the lane that the request belongs to.
const LANE: u32 = 56;
/// Set in every id, so that none is a small number.
const MARK: u64 = 1 << 62;
const LANE_AND_MARK: u64 = u64::MAX << LANE;

/// The most lanes of a rank.
pub const LANES: usize = 64;

/// A lane's number, in the form in which the ids of its requests have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneId(u64);

impl LaneId {
    pub const FIRST: Self = Self(MARK);

    pub fn new(number: usize) -> Self {
        assert!(number < LANES);
        Self(MARK | (number as u64) << LANE)
    }

    /// It is [`LANES`] or more if it is from something that is no id.
    #[inline(always)]
    pub fn number(self) -> usize {
        ((self.0 ^ MARK) >> LANE) as usize
    }
}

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

    #[inline(always)]
    pub(crate) fn lane(self) -> LaneId {
        LaneId(self.0 & LANE_AND_MARK)
    }
}

/// The form in which a caller keeps a request's id.
pub trait RequestName: Copy + Eq {
    /// The name of `id`.
    fn of(id: RequestId) -> Self;

    /// The [`index`](RequestId::index) of the request that it names.
    fn slot(self) -> u32;

    /// Whether it is the name of `id`.
    #[inline(always)]
    fn names(self, id: RequestId) -> bool {
        Self::of(id) == self
    }
}

impl RequestName for RequestId {
    #[inline(always)]
    fn of(id: RequestId) -> Self {
        id
    }

    #[inline(always)]
    fn slot(self) -> u32 {
        self.index()
    }
}

/// The low half of an id, which is negative. Once stale, it names the next request of its kind in the slot.
impl RequestName for i32 {
    #[inline(always)]
    fn of(id: RequestId) -> Self {
        id.0 as i32
    }

    #[inline(always)]
    fn slot(self) -> u32 {
        self as u32 & INDEX as u32
    }
}

/// Where a pending request waits, so that it can be cancelled: its protocol, and a number of that one's choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage(pub u32);

impl Stage {
    /// Where no protocol can call it back.
    pub const ELSEWHERE: Self = Self(0);

    pub const fn new(protocol: u8, number: u8) -> Self {
        Self((protocol as u32 + 1) << 8 | number as u32)
    }

    pub fn protocol(self) -> Option<u8> {
        (self.0 >> 8).checked_sub(1).map(|protocol| protocol as u8)
    }
}

/// What few requests need.
#[derive(Default)]
pub struct Extra {
    pub layout: Option<Arc<dyn Layout>>,
    pub waker: Option<Waker>,
    /// Nobody holds the id. This is dropped, and the slot freed, on completion.
    pub detached: Option<Box<dyn Any + Send>>,
    pub on_cancel: Option<Box<dyn FnOnce() + Send>>,
    /// What the operation has made, for whoever releases the request.
    pub result: Option<Box<dyn Any + Send>>,
    pub cancelled: bool,
    pub error: Option<Error>,
}

#[repr(C)]
pub struct Body {
    /// The buffer that it fills.
    pub base: Cell<*mut u8>,
    /// The room in that; once complete, the bytes of its status.
    pub len: Cell<usize>,
    /// Its protocol's word; once complete, the source and the tag of its status.
    pub key: Cell<u64>,
    pub context: Cell<u32>,
    pub stage: Cell<Stage>,
    /// Another word of its protocol's, or in the lane's free list the next slot's address.
    pub link: Cell<u64>,
    extra: Cell<Option<Box<Extra>>>,
}

/// Zeroed memory is a slot that has never been used.
#[repr(C, align(64))]
pub struct Slot {
    /// The id and the flags above.
    state: AtomicU64,
    body: Body,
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

    #[inline(always)]
    pub fn body(&self) -> &Body {
        &self.slot().body
    }

    /// Notes where it waits.
    #[inline(always)]
    pub fn place(self, stage: Stage, link: u64) {
        self.body().stage.set(stage);
        self.body().link.set(link);
    }

    #[inline(always)]
    fn state(self) -> u64 {
        self.slot().state.load(Relaxed)
    }

    /// Makes a never-used slot free.
    pub(super) fn initialise(self, index: u32) {
        self.slot().state.store(MARK | SIGN | FREE | u64::from(index), Relaxed);
    }

    /// Makes the next requests in a free slot those of `lane`.
    pub(super) fn assign(self, lane: LaneId) {
        self.slot().state.store(self.state() & !LANE_AND_MARK | lane.0, Relaxed);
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
        self.slot().state.store((id.0 + GENERATION + FREE) & !(REPORTS | CARRY), Relaxed);
    }

    #[inline(always)]
    pub fn id(self) -> RequestId {
        RequestId(self.state() & !FLAGS)
    }

    #[inline(always)]
    pub fn has_id(self, name: impl RequestName) -> bool {
        let state = self.state();
        name.names(RequestId(state & !(COMPLETE | EXTRA | POOLED))) && state & (MARK | FREE) == MARK
    }

    #[inline(always)]
    pub fn is_complete(self) -> bool {
        self.slot().state.load(Acquire) & (COMPLETE | FREE) != 0
    }

    /// Whether this is `id`, complete, from the own slots of `lane` and with nothing more to tell than its body.
    #[inline(always)]
    pub fn is_plainly_complete(self, id: RequestId, lane: LaneId) -> bool {
        self.plainly_complete(id, lane).is_some()
    }

    /// The same for any name, and gives the whole id.
    #[inline(always)]
    pub fn plainly_complete(self, name: impl RequestName, lane: LaneId) -> Option<RequestId> {
        let id = RequestId(self.slot().state.load(Acquire) ^ COMPLETE);
        (name.names(id) && id.0 & (FLAGS | LANE_AND_MARK) == lane.0).then_some(id)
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

    /// Lends the extra to `act`, made if there is none.
    pub fn with_extra<R>(self, act: impl FnOnce(&mut Extra) -> R) -> R {
        if !self.has_extra() {
            self.slot().state.store(self.state() | EXTRA, Release);
        }
        let mut extra = self.take_extra().unwrap_or_default();
        let result = act(&mut extra);
        self.body().extra.set(Some(extra));
        result
    }

    pub fn take_extra(self) -> Option<Box<Extra>> {
        self.body().extra.take()
    }

    /// Notes the buffer that it fills.
    #[inline(always)]
    pub fn set_buffer(self, buffer: Buffer) {
        self.body().base.set(buffer.base());
        self.body().len.set(buffer.len());
        if let Some(layout) = buffer.into_layout() {
            self.with_extra(|extra| extra.layout = Some(layout));
        }
    }

    /// Takes back what [`set_buffer`](Self::set_buffer) noted.
    #[inline]
    pub fn take_buffer(self) -> Buffer {
        let (base, len) = (self.body().base.get(), self.body().len.get());
        match self.has_extra().then(|| self.with_extra(|extra| extra.layout.take())).flatten() {
            Some(layout) => Buffer::scattered(base, len, layout),
            None => Buffer::contiguous(base, len),
        }
    }

    /// Notes why it fails.
    #[cold]
    pub fn set_error(self, why: Error) {
        self.with_extra(|extra| extra.error = Some(why));
    }

    /// Records how the request ended.
    pub fn set_status(self, status: Status) {
        self.body().key.set(u64::from(status.source) << 32 | u64::from(status.tag));
        self.body().len.set(status.bytes);
        if status.cancelled || status.error.is_some() {
            self.with_extra(|extra| (extra.cancelled, extra.error) = (status.cancelled, status.error));
        }
    }

    /// The status of the complete request `id`, as far as the body tells it.
    #[inline(always)]
    pub fn plain_status(self, id: RequestId) -> Status {
        let Body { key, len, context, .. } = self.body();
        if id.0 & REPORTS == 0 { Status::empty() } else { Status::of(key.get(), len.get(), context.get()) }
    }

    /// The status of the complete request `id`. It changes nothing, so several threads may ask at once.
    pub fn status(self, id: RequestId) -> Status {
        let (status, body) = (self.plain_status(id), self.body());
        // SAFETY: nothing below writes to the cell, and the reference ends here.
        let Some(extra) = (unsafe { &*body.extra.as_ptr() }) else { return status };
        Status {
            cancelled: extra.cancelled,
            error: extra.error.clone(),
            context: body.context.get(),
            ..status
        }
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
