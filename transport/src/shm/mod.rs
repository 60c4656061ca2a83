//! Shared memory between the ranks of one host.
//!
//! Each rank has a *home* in one segment: an inbox that every peer can write to, and rings that it lends
//! to its busiest peers. So a poll looks at a bounded number of places, however many peers there are.
//!
//! `lines`, `ring`, `records`, `inbox`, `parcels`, `bell` and `waiters` are the lock-free protocols. `layout`, `segment`, `home`,
//! `circle` and `socket` are the memory and the kernel's part, and `status` says who is alive. `endpoint` and `quick` send, `receive`
//! and `run` receive as `lending` and `calm` advise, this file joins them, and `transport` keeps the contract with them.
//! `long` puts long frames in parcels. `bulk` moves long payloads, in the ways that `plan` and `stores` have measured as best. `hello` and `guests` add
//! the ranks of other jobs. `block` is more memory for some ranks to share, as much as `spare` says there is.

mod bell;
mod block;
mod bulk;
mod calm;
mod circle;
mod describe;
mod endpoint;
mod guests;
mod handout;
mod hello;
mod home;
mod inbox;
mod layout;
mod lending;
mod lines;
mod long;
#[cfg(all(test, loom))]
mod loom_tests;
mod parcels;
mod plan;
mod quick;
mod receive;
mod records;
mod ring;
mod run;
mod segment;
mod socket;
mod spare;
mod start;
mod status;
mod stores;
mod transport;
mod waiters;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub(crate) use bell::Sleep;
pub use block::{Block, Mailbox, Mapping};
pub(crate) use bulk::IN_PIECES;
use circle::Circle;
pub(crate) use describe::describe;
pub use endpoint::ONE_LINE;
use endpoint::{DIED, ShmEndpoint};
pub(crate) use handout::Handout;
use headway_settings::SingleCopy;
use headway_sync::atomic::Ordering::Relaxed;
pub(crate) use home::Home;
use inbox::{InboxLines, Kind};
pub(crate) use layout::{LONG, MAX_FRAME};
pub(crate) use plan::Planner;
pub use quick::{Line, Record};
pub use records::RECORDS;
pub use run::Records;
use segment::Segment;
pub(crate) use socket::Socket;
use status::Life;
pub use stores::Stores;
pub(crate) use waiters::MAX_WRITERS;

use crate::single_copy::Witness;
use crate::{Error, Key, NoRoom, Peer, PeerTable};

/// What a rank has once its home is in a segment.
#[derive(Clone)]
struct Shared {
    segment: Arc<Segment>,
    socket: Arc<Socket>,
    /// The job's ranks in the segment, in order. A rank's place is also its writer number.
    ranks: Arc<[Peer]>,
    /// This rank's place.
    index: u16,
}

/// The shared-memory transport.
pub(crate) struct Shm {
    /// By peer, opened on first use.
    endpoints: PeerTable<Option<Box<ShmEndpoint>>>,
    is_in_use: bool,
    rings: Vec<receive::Lent>,
    inbox: inbox::Reader<Circle>,
    /// Whether `to_answer` or `failed` has entries.
    unfinished: bool,
    /// By writer number; `None` once that peer is lost.
    writers: Vec<Option<Peer>>,
    lending: lending::Lending,
    /// How many have ever been read, and at what count the loans are next reviewed.
    frames: u64,
    next_review: u64,
    /// The peer that was last sent a message on the general path.
    pub last_written: Peer,
    to_answer: Vec<(Peer, Kind)>,
    /// Peers to report as lost, once the inbox is read up to `report_at`.
    failed: Vec<(Peer, Error)>,
    report_at: u64,
    /// Those of them that will write no more.
    ended: Vec<Peer>,
    lost: HashSet<Peer>,
    /// The segment's count of endings, as last seen.
    endings: u32,
    /// Peers that had no room or had not started, and for how many bytes.
    blocked: HashMap<Peer, usize>,
    armed: bool,
    calm: calm::Calm,
    has_heavy_fences: bool,
    /// Whether the job's other ranks in the segment are reached this way.
    pub is_wanted: bool,
    /// How this rank sleeps.
    pub sleep: Sleep,
    pub planner: Planner,
    pool: parcels::Pool,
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
            endpoints: PeerTable::new(
                shared.as_ref().and_then(|it| it.ranks.last()).map_or(0, |last| last.0 + 1),
            ),
            is_in_use: false,
            rings: Vec::new(),
            // SAFETY: `home` is kept as long.
            inbox: inbox::Reader::new(unsafe { home.inbox() }),
            unfinished: false,
            writers: shared.iter().flat_map(|shared| &*shared.ranks).copied().map(Some).collect(),
            lending: lending::Lending::new(home.homes.layout),
            frames: 0,
            last_written: Peer(0),
            next_review: lending::REVIEW,
            to_answer: Vec::new(),
            failed: Vec::new(),
            report_at: 0,
            ended: Vec::new(),
            lost: HashSet::new(),
            endings: 0,
            blocked: HashMap::new(),
            armed: false,
            calm: calm::Calm::default(),
            has_heavy_fences,
            is_wanted: true,
            sleep: Sleep::OnFutex,
            planner: Planner::new(SingleCopy::Auto, false),
            pool: parcels::Pool::default(),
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
        self.is_in_use
    }

    /// The endpoint to `peer`, if it is open.
    #[inline(always)]
    pub fn open_endpoint(&mut self, peer: Peer) -> Option<&mut ShmEndpoint> {
        self.endpoints.get_mut(peer)?.as_deref_mut()
    }

    #[inline]
    pub fn endpoint(&mut self, peer: Peer) -> Result<&mut ShmEndpoint, NoRoom> {
        if self.open_endpoint(peer).is_none() {
            self.connect(peer)?;
        }
        self.open_endpoint(peer).ok_or(NoRoom::Lost)
    }

    #[cold]
    fn connect(&mut self, peer: Peer) -> Result<(), NoRoom> {
        let shared = self.shared.as_ref().filter(|_| !self.lost.contains(&peer)).ok_or(NoRoom::Lost)?;
        let endpoint = match shared.ranks.binary_search(&peer) {
            Ok(index) => {
                let home = Home::new(self.home.homes.clone(), index);
                if home.status().life() == Life::Starting {
                    return Err(NoRoom::Connecting);
                }
                let (segment, socket) = (shared.segment.clone(), shared.socket.clone());
                ShmEndpoint::open(segment, home, |_| Ok(shared.index), None, socket)
            }
            Err(_) => self.guests.as_mut().and_then(|it| it.endpoint(peer, shared)).ok_or(NoRoom::Lost)?,
        };
        match endpoint {
            Ok(endpoint) => {
                *self.endpoints.entry(peer) = Some(Box::new(endpoint));
                self.is_in_use = true;
            }
            Err(why) => {
                // It may have died within a frame, which must then be passed over.
                self.ended
                    .extend(self.guests.as_ref().is_some_and(|guests| guests.has_gone(peer)).then_some(peer));
                self.note_unreached(peer);
                self.fail(peer, why);
            }
        }
        Ok(())
    }

    /// Lets go of every peer. Unless this rank has closed, they will find it lost. None of
    /// their copies that ends later counts.
    pub fn shut(&mut self) {
        self.witness = None;
        self.end(Life::Abandoned);
        (self.endpoints, self.rings, self.failed, self.blocked, self.shared, self.guests) =
            Default::default();
        self.writers.fill(None);
    }

    fn end(&self, life: Life) {
        self.home.homes.preamble().end(self.home.status(), life);
    }

    /// Has a later poll report the job's ranks that have died. For them, closing is no end.
    fn look_for_the_dead(&mut self) {
        let Some(Shared { segment, ranks, index, .. }) = self.shared.as_ref().filter(|_| self.is_wanted)
        else {
            return;
        };
        let me = usize::from(*index);
        segment.homes.status(me).note_look(status::now());
        if segment.look_for_endings(me + 1, &mut self.endings) {
            let is_dead = |&at: &usize| at != me && segment.life(at) == Life::Abandoned;
            let dead = (0..ranks.len()).filter(is_dead).map(|at| ranks[at]);
            let new: Vec<_> = dead.filter(|peer| !self.lost.contains(peer)).collect();
            new.into_iter().for_each(|peer| self.bury(peer, DIED));
        }
    }

    /// [Fails](Self::fail) a peer that will write no more.
    fn bury(&mut self, peer: Peer, why: &str) {
        self.ended.push(peer);
        self.fail(peer, Error(why.into()));
    }

    /// The key for single copies at `start`, which is good until this rank shuts.
    pub fn key(&mut self, start: *mut u8) -> Option<Key> {
        self.witness = self.witness.take().or_else(Witness::new);
        Some(self.witness.as_ref()?.key(start))
    }

    /// Stops sending to `peer`, and has a later poll report it as lost.
    fn fail(&mut self, peer: Peer, why: Error) {
        if self.lost.insert(peer) {
            self.return_parcels(peer, true);
            self.endpoints.get_mut(peer).map(Option::take);
            self.failed.push((peer, why));
            self.report_at = self.inbox.lines().head().load(Relaxed);
            self.unfinished = true;
        }
    }

    /// Notes that `peer` has no room, and tells whether it has after all.
    #[cold]
    fn note_blocked(&mut self, peer: Peer, len: usize) -> bool {
        self.blocked.insert(peer, len);
        self.armed && self.want_room(peer, len)
    }

    /// Asks to be woken when `peer` has started and has room for `len` bytes. Tells whether it has, or is lost.
    fn want_room(&mut self, peer: Peer, len: usize) -> bool {
        if self.endpoint(peer).err() == Some(NoRoom::Connecting)
            && let Some(Shared { ranks, index: me, .. }) = &self.shared
            && let Ok(index) = ranks.binary_search(&peer)
        {
            self.home.homes.status(index).waiters.add(*me);
        }
        self.endpoint(peer).map_or_else(|why| why == NoRoom::Lost, |endpoint| endpoint.want_room(len))
    }

    /// Wakes the writers that sleep until this rank starts or makes room.
    fn wake_waiters(&mut self) {
        let home = self.home.clone();
        for writer in home.status().waiters.take() {
            if let Some(peer) = self.writer(writer)
                && let Ok(endpoint) = self.endpoint(peer)
            {
                endpoint.wake();
            }
        }
    }

    fn writer(&self, number: u16) -> Option<Peer> {
        *self.writers.get(usize::from(number))?
    }
}

impl Drop for Shm {
    fn drop(&mut self) {
        self.shut();
    }
}
