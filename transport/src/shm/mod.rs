//! Shared memory between the ranks of one host.
//!
//! Each rank has a *home* in one segment: an inbox that every peer can write to, and rings that it lends
//! to its busiest peers. So a poll looks at a bounded number of places, however many peers there are.
//!
//! `lines`, `ring`, `inbox`, `bell` and `waiters` are the lock-free protocols. `segment`, `home` and `socket`
//! are the kernel's part. `endpoint` sends, `receive` receives, this file joins them, and `transport`
//! keeps the contract with them. `bulk` moves long payloads, in the ways that `plan` and `stores` have measured
//! as best. `hello` and `guests` add the ranks of other jobs.
//! `block` is more memory for some ranks to share, as much as `spare` says there is.

mod bell;
mod block;
mod bulk;
mod describe;
mod endpoint;
mod guests;
mod handout;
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
mod transport;
mod waiters;

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

pub(crate) use bell::Sleep;
pub use block::{Block, Mailbox, Mapping};
pub(crate) use bulk::IN_PIECES;
pub(crate) use describe::describe;
use endpoint::ShmEndpoint;
pub use endpoint::{Line, ONE_LINE};
pub(crate) use handout::Handout;
use headway_settings::SingleCopy;
use headway_sync::atomic::Ordering::{Relaxed, Release};
use home::{Circle, life};
pub(crate) use home::{Home, MAX_FRAME};
use inbox::{InboxLines, Kind};
pub(crate) use plan::Planner;
use segment::Segment;
pub(crate) use socket::Socket;
pub(crate) use waiters::MAX_WRITERS;

use crate::single_copy::Witness;
use crate::{Error, Key, NoRoom, Peer};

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

impl Drop for Shm {
    fn drop(&mut self) {
        self.shut();
    }
}
