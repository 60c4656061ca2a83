//! Shared memory between the ranks of one host.
//!
//! Each rank has a *home* in one segment: an inbox that every peer can write to, and rings that it lends
//! to its busiest peers. So a poll looks at a bounded number of places, however many peers there are.
//!
//! `lines`, `ring`, `inbox`, `bell` and `waiters` are the lock-free protocols. `segment`, `home` and `socket`
//! are the kernel's part. `endpoint` sends, `receive` receives, and this file joins them. `bulk` moves long
//! payloads, in the ways that `plan` and `stores` have measured as best. `guests` adds the ranks of other jobs.
//! `block` is more memory for some ranks to share, as much as `spare` says there is.

mod bell;
mod block;
mod bulk;
mod describe;
mod endpoint;
mod guests;
mod hello;
mod home;
mod inbox;
mod lending;
mod lines;
#[cfg(all(test, loom))]
mod loom_tests;
mod plan;
mod receive;
mod ring;
mod segment;
mod socket;
mod spare;
mod start;
mod stores;
mod waiters;

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

pub(crate) use bell::Sleep;
pub use block::{Block, Mailbox, Mapping};
pub(crate) use bulk::IN_PIECES;
pub(crate) use describe::describe;
use endpoint::ShmEndpoint;
pub use endpoint::{Line, ONE_LINE};
use headway_settings::SingleCopy;
use headway_sync::atomic::Ordering::{Relaxed, Release};
use home::{Circle, life};
pub(crate) use home::{Home, MAX_FRAME};
use inbox::{InboxLines, Kind};
pub(crate) use plan::Planner;
use segment::Segment;
pub(crate) use socket::{Socket, Ticket};
pub(crate) use waiters::MAX_WRITERS;

use crate::single_copy::Witness;
use crate::{
    Access, Arm, Buffer, Bulk, Committed, Copy, Eager, Effort, Error, Key, Limits, NoRoom, Peer, Plan,
    Presence, Rdma, Region, Remote, Sink, Started, Transfer, Transport, Verb, Work,
};

/// A random number for this process. Record locks say nothing about a process's own endpoints.
fn process_mark() -> u64 {
    static MARK: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));
    *MARK
}

/// What a rank has once its home is in a segment.
struct Shared {
    segment: Arc<Segment>,
    socket: Arc<Socket>,
    /// The job's ranks in the segment, in order. A rank's place is also its writer number.
    ranks: Vec<Peer>,
    /// This rank's place.
    index: u16,
}

/// The shared-memory transport.
pub(crate) struct Shm {
    /// By peer, opened on first use.
    endpoints: Vec<Option<Box<ShmEndpoint>>>,
    rings: Vec<receive::Lent>,
    inbox: inbox::Reader<Circle>,
    /// Whether `to_answer` or `failed` has entries.
    unfinished: bool,
    /// By writer number; `None` once that peer is lost.
    writers: Vec<Option<Peer>>,
    lending: lending::Lending,
    to_answer: Vec<(Peer, Kind)>,
    /// Peers to report as lost, once the inbox is read up to `report_at`.
    failed: Vec<(Peer, Error)>,
    report_at: u64,
    /// Those of them that will write no more.
    ended: Vec<Peer>,
    lost: HashSet<Peer>,
    /// Peers that had no room, and for how many bytes.
    blocked: Vec<(Peer, usize)>,
    armed: bool,
    /// Quarters of a circle read since the last sleep.
    calm: u32,
    has_heavy_fences: bool,
    /// How this rank sleeps.
    pub sleep: Sleep,
    pub planner: Planner,
    /// Made for the first exposure.
    witness: Option<Witness>,
    shared: Option<Shared>,
    guests: Option<guests::Guests>,
    /// The inbox and the rings point into it.
    pub home: Arc<Home>,
}

impl Shm {
    fn new(home: Home, shared: Option<Shared>, has_heavy_fences: bool) -> Self {
        Self {
            endpoints: Vec::new(),
            rings: Vec::new(),
            // SAFETY: `home` is kept as long.
            inbox: inbox::Reader::new(unsafe { home.inbox() }),
            unfinished: false,
            writers: shared.iter().flat_map(|shared| &shared.ranks).copied().map(Some).collect(),
            lending: lending::Lending::default(),
            to_answer: Vec::new(),
            failed: Vec::new(),
            report_at: 0,
            ended: Vec::new(),
            lost: HashSet::new(),
            blocked: Vec::new(),
            armed: false,
            calm: 0,
            has_heavy_fences,
            sleep: Sleep::OnFutex,
            planner: Planner::new(SingleCopy::Auto, false),
            witness: None,
            shared,
            guests: None,
            home: Arc::new(home),
        }
    }

    /// A transport with no peers, which only gives its rank a bell.
    pub fn private() -> Result<Self, Error> {
        Ok(Self::new(Home::private()?, None, false))
    }

    /// Whether `peer` has a home beside this rank's.
    pub fn reaches(&self, peer: Peer) -> bool {
        self.shared.as_ref().is_some_and(|shared| shared.ranks.binary_search(&peer).is_ok())
            || self.guests.as_ref().is_some_and(|guests| guests.contains(peer))
    }

    /// The socket that peers wake this rank through.
    pub fn socket(&self) -> Option<Arc<Socket>> {
        self.shared.as_ref().map(|shared| shared.socket.clone())
    }

    /// Whether any peer has been sent to.
    pub fn is_in_use(&self) -> bool {
        !self.endpoints.is_empty()
    }

    /// The endpoint to `peer`, if it is open.
    #[inline(always)]
    pub fn open_endpoint(&mut self, peer: Peer) -> Option<&mut ShmEndpoint> {
        self.endpoints.get_mut(peer.index())?.as_deref_mut()
    }

    #[inline]
    pub fn endpoint(&mut self, peer: Peer) -> Result<&mut ShmEndpoint, NoRoom> {
        if self.open_endpoint(peer).is_none() {
            self.connect(peer);
        }
        self.open_endpoint(peer).ok_or(NoRoom::Lost)
    }

    #[cold]
    fn connect(&mut self, peer: Peer) {
        let Some(shared) = self.shared.as_ref().filter(|_| !self.lost.contains(&peer)) else { return };
        let endpoint = match shared.ranks.binary_search(&peer) {
            Ok(index) => Some(ShmEndpoint::open(
                shared.segment.clone(),
                index,
                |_| Ok(shared.index),
                None,
                shared.socket.clone(),
            )),
            Err(_) => self.guests.as_mut().and_then(|guests| guests.endpoint(peer, shared)),
        };
        let Some(endpoint) = endpoint else { return };
        match endpoint {
            Ok(endpoint) => {
                self.endpoints.resize_with(self.endpoints.len().max(peer.index() + 1), || None);
                self.endpoints[peer.index()] = Some(Box::new(endpoint));
            }
            Err(why) => {
                // It may have died within a frame, which must then be passed over.
                self.ended
                    .extend(self.guests.as_ref().is_some_and(|guests| guests.has_gone(peer)).then_some(peer));
                self.note_unreached(peer);
                self.fail(peer, why);
            }
        }
    }

    /// Lets go of every peer. Unless this rank has closed, they will find it lost. None of
    /// their copies that ends later counts.
    pub fn shut(&mut self) {
        self.witness = None;
        let _ = self.home.header().life.compare_exchange(life::RUNNING, life::ABANDONED, Release, Relaxed);
        (self.endpoints, self.rings, self.failed, self.blocked, self.shared, self.guests) =
            Default::default();
        self.writers.fill(None);
    }

    /// The key for single copies at `start`, which is good until this rank shuts.
    pub fn key(&mut self, start: *mut u8) -> Option<Key> {
        self.witness = self.witness.take().or_else(Witness::new);
        Some(self.witness.as_ref()?.key(start))
    }

    /// Stops sending to `peer`, and has a later poll report it as lost.
    fn fail(&mut self, peer: Peer, why: Error) {
        if self.lost.insert(peer) {
            self.endpoints.get_mut(peer.index()).map(Option::take);
            self.failed.push((peer, why));
            self.report_at = self.inbox.lines().head().load(Relaxed);
            self.unfinished = true;
        }
    }

    /// Notes that `peer` has no room, and tells whether it has after all.
    #[cold]
    fn note_blocked(&mut self, peer: Peer, len: usize) -> bool {
        match self.blocked.iter_mut().find(|(blocked, _)| *blocked == peer) {
            Some(entry) => entry.1 = len,
            None => self.blocked.push((peer, len)),
        }
        self.armed && self.open_endpoint(peer).is_some_and(|endpoint| endpoint.want_room(len))
    }
}

impl Transport for Shm {
    fn limits(&self) -> Limits {
        Limits { frame: MAX_FRAME, remote: Remote::Copy }
    }

    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    #[inline]
    fn reserve(&mut self, peer: Peer, len: usize) -> Result<&mut [MaybeUninit<u8>], NoRoom> {
        assert!(len <= MAX_FRAME);
        loop {
            if let Some(room) = self.endpoint(peer)?.reserve(len) {
                // SAFETY: the same borrow, which the compiler cannot yet see end on the other branch.
                return Ok(unsafe { &mut *std::ptr::from_mut(room) });
            }
            if !self.note_blocked(peer, len) {
                return Err(NoRoom::Full);
            }
        }
    }

    #[inline]
    unsafe fn commit(&mut self, peer: Peer, len: usize) -> Committed {
        self.open_endpoint(peer).expect("the reservation opened it").commit(len);
        Committed::Gone
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.drain(sink)
    }

    unsafe fn expose(&mut self, peer: Peer, region: Region, _: Access, _: u64) -> Option<Key> {
        (self.planner.setting != SingleCopy::Never && self.endpoint(peer).ok()?.allows_copies())
            .then_some(())?;
        self.key(region.start)
    }

    fn conceal(&mut self, _: Key) {}

    unsafe fn transfer(&mut self, transfer: Transfer) -> Started {
        let Transfer { peer, access, key, offset, local, .. } = transfer;
        let Ok(endpoint) = self.endpoint(peer) else { return Started::Refused };
        let forbidden = endpoint.copies_forbidden.clone();
        match endpoint.pid() {
            Some(pid) if !forbidden.load(Relaxed) => {
                Started::ByCaller(Copy { pid, access, local, key, offset, forbidden })
            }
            _ => Started::Refused,
        }
    }

    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        Some(self)
    }

    fn eager(&mut self, peer: Peer, buffer: &Buffer) -> Eager {
        // Without an endpoint the first frame fails, whatever it is.
        let _ = self.endpoint(peer);
        let endpoint = self.endpoints.get_mut(peer.index()).and_then(Option::as_deref_mut);
        endpoint.map_or(Eager::Declined, |endpoint| bulk::eager(&self.planner, endpoint, buffer))
    }

    fn waited_for(&mut self, peer: Peer) {
        self.open_endpoint(peer).into_iter().for_each(|endpoint| endpoint.stores.note_late_copy());
    }

    fn plan(&mut self, peer: Peer, bulk: &mut Bulk) -> Option<Plan> {
        if self.shared.as_ref().is_some_and(|shared| shared.ranks[usize::from(shared.index)] == peer) {
            let plan = Plan { read: if bulk.is_readable { bulk.len } else { 0 }, ..Plan::default() };
            return (bulk.effort != Effort::None).then_some(plan);
        }
        let _ = self.endpoint(peer);
        let endpoint = self.endpoints.get(peer.index()).and_then(Option::as_deref);
        endpoint.map_or(Some(Plan::default()), |endpoint| bulk::plan(&mut self.planner, endpoint, bulk))
    }

    fn stream_piece(&mut self, peer: Peer, len: usize) -> usize {
        self.open_endpoint(peer).map_or(1, |endpoint| bulk::stream_piece(endpoint, len))
    }

    fn arrived(&mut self, plan: Plan, len: usize) {
        self.planner.record(plan.trial, len);
    }

    fn prod(&mut self, peer: Peer) {
        if let Ok(endpoint) = self.endpoint(peer)
            && endpoint.presence() == Presence::Away
        {
            endpoint.header().helper.unpark();
        }
    }

    fn arm(&mut self) -> Arm {
        (self.armed, self.calm) = (true, 0);
        self.home.header().bell.arm(self.sleep, !self.rings.is_empty());
        let mut blocked = std::mem::take(&mut self.blocked);
        let waiting = blocked.len();
        blocked
            .retain(|&(peer, len)| self.open_endpoint(peer).is_some_and(|endpoint| !endpoint.want_room(len)));
        let busy = blocked.len() < waiting || !self.failed.is_empty() || self.has_frames();
        let is_unknown = blocked
            .iter()
            .any(|&(peer, _)| self.open_endpoint(peer).is_some_and(|endpoint| !endpoint.is_known()));
        self.blocked = blocked;
        if busy { Arm::Busy } else { Arm::Armed(is_unknown.then_some(Duration::from_millis(1))) }
    }

    fn disarm(&mut self) {
        (self.armed, self.calm) = (false, 0);
        self.home.header().bell.disarm();
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn check(&mut self, _: Instant, sink: &mut dyn Sink) {
        let endpoints = (0..).map(Peer).zip(&self.endpoints);
        let ended: Vec<_> =
            endpoints.filter_map(|(peer, endpoint)| Some((peer, endpoint.as_ref()?.ending()?))).collect();
        for (peer, why) in ended {
            if self.open_endpoint(peer).is_some_and(|endpoint| endpoint.refusal().is_some()) {
                self.note_unreached(peer);
            }
            self.ended.push(peer);
            self.fail(peer, Error(why.into()));
        }
        if self.unfinished {
            self.drain(sink);
        }
    }

    fn monitor(&mut self, peer: Peer) {
        // A failure is reported by the next poll. A guest is greeted, since only then can it refuse.
        if let Ok(endpoint) = self.endpoint(peer)
            && !endpoint.is_known()
            && endpoint.greet().is_some()
        {
            endpoint.wake();
        }
    }

    fn forget(&mut self, peer: Peer) {
        self.lost.remove(&peer);
        self.guests.iter_mut().for_each(|guests| guests.forget(peer));
    }

    fn close(&mut self) -> bool {
        self.home.header().life.store(life::CLOSED, Release);
        true
    }
}

impl Rdma for Shm {
    unsafe fn register(&mut self, region: Region) -> Option<Key> {
        (self.planner.setting != SingleCopy::Never).then(|| self.key(region.start))?
    }

    fn deregister(&mut self, _: Key) {}

    unsafe fn post(&mut self, peer: Peer, Work { key, offset, verb, token }: Work) -> Started {
        let (access, local) = match verb {
            Verb::Put(local) => (Access::Write, local),
            Verb::Get(local) => (Access::Read, local),
            Verb::Atomic { .. } => return Started::Refused,
        };
        // A peer that spins answers a short frame sooner than the kernel makes a copy.
        let is_spinning = |endpoint: &mut ShmEndpoint| endpoint.presence() == Presence::Free;
        if self.planner.setting == SingleCopy::Never
            || local.len < 8 << 10 && self.endpoint(peer).is_ok_and(is_spinning)
        {
            return Started::Refused;
        }
        // SAFETY: the caller's promise.
        unsafe { self.transfer(Transfer { peer, access, key, offset, local, token }) }
    }
}

impl Drop for Shm {
    fn drop(&mut self) {
        self.shut();
    }
}
