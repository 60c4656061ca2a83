//! The RDMA transport, for InfiniBand and RoCE.
//!
//! Each pair of peers that talk has one reliable connection. Frames travel as sends into a receive queue
//! that all peers share; when it is empty the sender's card tries again for as long as it takes.
//!
//! Large messages are *read* by the receiver's card. That takes one control frame fewer than a write, needs
//! nothing more of the sender once it has named its buffer, and means that peers may write only to windows.
//!
//! Read this file, then `sender` and `progress` (the paths of a frame), `registry` (the program's memory),
//! `operation` and `one_sided` (a peer's memory),
//! and `endpoint`, `connect`, `liveness` and `ending` (a connection's life). `choice`, `budget` and `adapter` set up;
//! `ibv` wraps the library.

mod adapter;
mod break_even;
mod budget;
mod choice;
mod connect;
mod describe;
mod ending;
mod endpoint;
mod event_pace;
mod ibv;
mod inbox;
mod liveness;
mod memory_windows;
mod on_demand;
mod one_sided;
mod operation;
mod outbox;
mod partition;
mod progress;
mod registry;
mod sender;
mod slots;
#[cfg(all(test, not(loom)))]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Instant;

use headway_settings::Settings;
use slab::Slab;

use self::adapter::Adapter;
use self::connect::Address;
pub use self::connect::joins;
pub use self::describe::describe;
use self::endpoint::{Phase, VerbsEndpoint};
use self::event_pace::EventPace;
use self::ibv::{Batch, Domain};
use self::inbox::Inbox;
use self::liveness::Liveness;
use self::operation::{Kind, Operation, Report};
use self::outbox::Outbox;
use self::registry::Registry;
use self::sender::Shortage;
use crate::connector::Connector;
use crate::poller::{Interest, Poller, Timer};
use crate::{
    Access, Arm, Blank, Buffer, Card, Committed, Directory, Eager, Error, HEADER, Key, Limits, NoRoom, Peer,
    PeerTable, Rdma, Region, Remote, Sink, Started, Transfer, Transport,
};

/// How things stand with a peer.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Route {
    Unused,
    Dialling,
    /// The endpoint of this number, which is not halted.
    Connected(u32),
    /// Leave has been taken. That is no loss, so frames for the peer are accepted and dropped.
    Departed,
    Lost,
}

// SAFETY: zeros are the first variant, which has no fields.
unsafe impl Blank for Route {
    fn is_blank(&self) -> bool {
        *self == Self::Unused
    }
}

/// The transport. Its fields drop in order: queue pairs, then the memory that they use, then the device.
struct Verbs {
    endpoints: Slab<VerbsEndpoint>,
    /// Each peer's route, by its number.
    routes: PeerTable<Route>,
    /// Endpoints by their queue pairs' numbers, which is how completions name them.
    by_pair: BTreeMap<u32, usize>,
    /// The endpoints that have sent since the last flush.
    bursting: Vec<usize>,
    /// The endpoints with signals or operations that wait for room.
    operating: Vec<usize>,
    /// The operations for peers that are being dialled.
    early: BTreeMap<Peer, Vec<Operation>>,
    halted: Vec<usize>,
    /// Losses that the next poll reports.
    losses: Vec<(Peer, Error)>,
    /// What the next poll reports of links that have been tried.
    verdicts: Vec<(Peer, Result<(), Error>)>,
    /// The LIDs and GIDs that have not answered, where tcp can take over. Their other ranks need not wait for that.
    silent_ports: Option<BTreeSet<(u16, [u8; 16])>>,
    liveness: Liveness,
    registry: Registry,
    inbox: Inbox,
    outbox: Outbox,
    batch: Batch,
    /// Where frames for a departed peer are written.
    nowhere: Vec<u8>,
    connector: Connector,
    /// The descriptor: the connector, the endpoints' sockets, the completion channel, the device's events and the bell.
    poller: Poller,
    bell: Timer,
    event_pace: EventPace,
    /// Whether something has changed since the last poll that no completion shows.
    news: bool,
    armed: bool,
    closing: bool,
    /// Why the device is of no more use.
    broken: Option<Error>,
    adapter: Adapter,
}

/// Opens the best port that `settings` allow, and listens for peers.
pub fn open(
    directory: &Arc<Directory>,
    settings: &Settings,
    loopback_only: bool,
) -> Result<Box<dyn Transport>, Error> {
    Ok(Box::new(Verbs::new(directory.clone(), settings, loopback_only)?))
}

impl Verbs {
    fn new(directory: Arc<Directory>, settings: &Settings, loopback_only: bool) -> Result<Self, Error> {
        // This must come before the first registration.
        let safe_from_fork = Domain::protect_from_fork().is_ok();
        let (adapter, inbox, outbox) = Adapter::open(settings, directory.me().rank, directory.job_size())?;
        let fabric = adapter.choice.fabric();
        let find_address =
            move |card: &Card| Address::reachable(&card.verbs, fabric).map(|address| address.connector);
        let connector = Connector::new(directory, settings, loopback_only, Box::new(find_address))?;
        let (poller, bell) = (Poller::new()?, Timer::new()?);
        poller.add(connector.descriptor(), progress::CONNECTOR, Interest::IN)?;
        poller.add(adapter.completions.descriptor(), progress::CHANNEL, Interest::IN)?;
        poller.add(adapter.domain.device.events(), progress::EVENTS, Interest::IN)?;
        poller.add(&bell, progress::BELL, Interest::IN)?;
        Ok(Self {
            endpoints: Slab::new(),
            routes: PeerTable::default(),
            by_pair: BTreeMap::new(),
            bursting: Vec::new(),
            operating: Vec::new(),
            early: BTreeMap::new(),
            halted: Vec::new(),
            losses: Vec::new(),
            verdicts: Vec::new(),
            silent_ports: settings.transport.is_none().then(BTreeSet::new),
            liveness: Liveness::default(),
            registry: Registry::new(&adapter, settings, safe_from_fork),
            inbox,
            outbox,
            batch: Batch::new(),
            nowhere: Vec::new(),
            connector,
            poller,
            bell,
            event_pace: EventPace::default(),
            news: false,
            armed: false,
            closing: false,
            broken: None,
            adapter,
        })
    }

    #[inline(always)]
    fn route(&self, peer: Peer) -> Route {
        self.routes.get(peer).copied().unwrap_or(Route::Unused)
    }

    fn set_route(&mut self, peer: Peer, route: Route) {
        *self.routes.entry(peer) = route;
    }

    /// The number of the endpoint to `peer`, if it can send.
    #[inline(always)]
    fn open_endpoint(&self, peer: Peer) -> Option<usize> {
        let Route::Connected(id) = self.route(peer) else { return None };
        (self.endpoints[id as usize].phase == Phase::Open).then_some(id as usize)
    }

    fn endpoint_ids(&self) -> Vec<usize> {
        self.endpoints.iter().map(|(id, _)| id).collect()
    }

    #[cold]
    fn reserve_unconnected(&mut self, peer: Peer, len: usize) -> Result<&mut [MaybeUninit<u8>], NoRoom> {
        self.dial(peer);
        match self.route(peer) {
            Route::Lost => Err(NoRoom::Lost),
            Route::Departed => {
                self.nowhere.reserve(len);
                Ok(&mut self.nowhere.spare_capacity_mut()[..len])
            }
            _ => Err(NoRoom::Connecting),
        }
    }

    /// Makes sure that a completion will end a shortage that endpoint `id` has met.
    #[cold]
    fn relieve(&mut self, id: usize, shortage: Shortage) {
        self.mind_refusal(id);
        if shortage == Shortage::Shared {
            for id in 0..self.endpoints.capacity() {
                if let Some(endpoint) =
                    self.endpoints.get_mut(id).filter(|endpoint| endpoint.phase == Phase::Open)
                {
                    endpoint.sender.hasten(&mut self.outbox);
                    self.mind_refusal(id);
                }
            }
        }
    }

    #[inline]
    fn end_bursts(&mut self) {
        while let Some(id) = self.bursting.pop() {
            let sender = &mut self.endpoints[id].sender;
            sender.bursting = false;
            sender.post_open(&mut self.outbox);
            self.mind_refusal(id);
        }
    }
}

impl Transport for Verbs {
    fn limits(&self) -> Limits {
        Limits { frame: slots::FRAME, remote: Remote::Read }
    }

    fn address(&self) -> Vec<u8> {
        let address = Address { fabric: self.adapter.choice.fabric(), connector: self.connector.address() };
        postcard::to_stdvec(&address).expect("an address can be written to memory")
    }

    fn listen_everywhere(&mut self, settings: &Settings) -> Result<(), Error> {
        self.connector.listen(settings, false)
    }

    fn reserve(&mut self, peer: Peer, len: usize) -> Result<&mut [MaybeUninit<u8>], NoRoom> {
        let Some(id) = self.open_endpoint(peer) else { return self.reserve_unconnected(peer, len) };
        if let Err(shortage) = self.endpoints[id].sender.make_room(&mut self.outbox, len) {
            self.relieve(id, shortage);
            return Err(NoRoom::Full);
        }
        Ok(self.endpoints[id].sender.room(&mut self.outbox, len))
    }

    unsafe fn commit(&mut self, peer: Peer, len: usize) -> Committed {
        let Some(id) = self.open_endpoint(peer) else { return Committed::Gone };
        let sender = &mut self.endpoints[id].sender;
        let committed = sender.commit(&mut self.outbox, len);
        if !std::mem::replace(&mut sender.bursting, true) {
            self.bursting.push(id);
        }
        self.mind_refusal(id);
        committed
    }

    fn eager(&mut self, peer: Peer, buffer: &Buffer) -> Eager {
        /// A second frame still costs less than an announcement and a read.
        const ENDS: [usize; 2] = [slots::FRAME - HEADER, 2 * (slots::FRAME - HEADER)];
        let has_room = |id: usize| self.endpoints[id].sender.has_room_for(&self.outbox, ENDS.len());
        match buffer.len() {
            len if len <= ENDS[0] => Eager::Whole,
            len if len <= ENDS[1] && self.open_endpoint(peer).is_some_and(has_room) => Eager::Pieces(&ENDS),
            _ => Eager::Declined,
        }
    }

    fn flush(&mut self) {
        self.end_bursts();
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.advance(sink)
    }

    unsafe fn expose(&mut self, _peer: Peer, region: Region, access: Access, _token: u64) -> Option<Key> {
        // SAFETY: the caller keeps the region readable until it conceals it or the peer's queue pair is gone.
        (access == Access::Read).then(|| unsafe { self.registry.expose(&self.adapter, region) })?
    }

    fn conceal(&mut self, key: Key) {
        self.registry.conceal(key);
    }

    unsafe fn transfer(&mut self, transfer: Transfer) -> Started {
        let Transfer { peer, access, key, offset, local, token } = transfer;
        let memory =
            (access == Access::Read).then(|| self.registry.destination(&self.adapter, local)).flatten();
        if memory.is_none() {
            return Started::Refused;
        }
        let (remote, report) = (registry::decode(key, offset), Report::Transferred(token));
        // SAFETY: the caller's promise.
        unsafe { self.start(peer, Operation { kind: Kind::Read, local, memory, remote, report }) }
    }

    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        Some(self)
    }

    unsafe fn pin(&mut self, region: Region) {
        self.registry.pin(region);
    }

    fn unpin(&mut self, region: Region) {
        self.registry.unpin(region);
    }

    fn arm(&mut self) -> Arm {
        self.prepare_sleep()
    }

    fn disarm(&mut self) {
        self.armed = false;
        self.look();
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.poller.as_fd())
    }

    fn check(&mut self, now: Instant, sink: &mut dyn Sink) {
        self.registry.tidy();
        self.look();
        self.check_peers(now);
        if self.report(sink) {
            self.announce();
        }
    }

    fn monitor(&mut self, peer: Peer) {
        self.dial(peer);
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        // The last frames of a halted endpoint may still be in the completion queue.
        self.route(peer) == Route::Departed
            && self.halted.iter().all(|&id| self.endpoints[id].peer != Some(peer))
    }

    fn forget(&mut self, peer: Peer) {
        self.release(peer);
    }

    fn close(&mut self) -> bool {
        self.leave_all()
    }
}
