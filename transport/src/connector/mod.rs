//! The connector makes authenticated TCP connections between peers, for the tcp and verbs transports.
//!
//! For each peer and purpose, both ends get the same one socket, whichever of them dialled. The connector
//! knows nothing of what then passes over it.
//!
//! Read `handshake` and `dial` (the rules, with no I/O), then `addresses` and `listeners`, this file,
//! `dialling` and `accept`.

mod accept;
mod addresses;
mod attempt;
mod call;
mod dial;
mod dialling;
mod handshake;
mod listeners;
pub(crate) mod socket;
#[cfg(all(test, not(loom)))]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use headway_settings::Settings;
use rustix::io::Errno;
use slab::Slab;

use self::addresses::Local;
use self::attempt::{Attempt, Ended, Origin};
pub(crate) use self::call::Call;
use self::dial::Dial;
pub(crate) use self::handshake::VERSION;
use self::handshake::{Handshake, Step};
use self::listeners::Listeners;
use crate::poller::{Event, Interest, Poller, Ready, Timer};
use crate::{Card, Directory, Error, Peer, Secret, random};

/// Tokens in the epoll set. Those below are the numbers of attempts.
const LISTENER: u64 = 1 << 62;
const TIMER: u64 = u64::MAX;
const LOOKED_UP: u64 = u64::MAX - 1;

/// Finds, on a peer's card, the [`Connector::address`] of the connector that this one is to dial.
pub(crate) type FindAddress = Box<dyn Fn(&Card) -> Result<Vec<u8>, Error> + Send>;

/// A nonblocking, authenticated socket, or why a dial failed. The error does not name the peer.
pub(crate) type Outcome = (Call, Result<OwnedFd, Error>);

/// Listens, dials and shakes hands, and never blocks.
pub(crate) struct Connector {
    directory: Arc<Directory>,
    link_timeout: Duration,
    locals: Vec<Local>,
    listeners: Listeners,
    paused_until: Option<Instant>,
    /// A descriptor to give up when there is no other.
    spare: Option<OwnedFd>,
    poller: Poller,
    timer: Timer,
    attempts: Slab<Attempt>,
    find_address: FindAddress,
    /// The calls whose peers' cards are being looked up, oldest first.
    looking_up: VecDeque<Call>,
    looked_up: Arc<Event>,
    dials: BTreeMap<Call, Dial>,
    /// The calls that have their outcome, and get no other until they are released.
    settled: BTreeSet<Call>,
    /// The address that last led to each host.
    proven: BTreeMap<u32, IpAddr>,
    outcomes: Vec<Outcome>,
}

impl Connector {
    /// Listens on the interface that `settings` names, else on loopback or on all interfaces.
    pub(crate) fn new(
        directory: Arc<Directory>,
        settings: &Settings,
        loopback_only: bool,
        find_address: FindAddress,
    ) -> Result<Self, Error> {
        let (poller, timer, looked_up) = (Poller::new()?, Timer::new()?, Arc::new(Event::new()?));
        poller.add(&timer, TIMER, Interest::IN)?;
        poller.add(&looked_up, LOOKED_UP, Interest::IN)?;
        let spare = timer.as_fd().try_clone_to_owned().map_err(Error::while_trying("open a descriptor"))?;
        let mut connector = Self {
            directory,
            link_timeout: settings.link_timeout,
            locals: Vec::new(),
            listeners: Listeners::default(),
            paused_until: None,
            spare: Some(spare),
            poller,
            timer,
            attempts: Slab::new(),
            find_address,
            looking_up: VecDeque::new(),
            looked_up,
            dials: BTreeMap::new(),
            settled: BTreeSet::new(),
            proven: BTreeMap::new(),
            outcomes: Vec::new(),
        };
        connector.listen(settings, loopback_only).map(|()| connector)
    }

    /// Listens as [`new`](Self::new) does, unless it listens wherever the settings allow already.
    pub(crate) fn listen(&mut self, settings: &Settings, loopback_only: bool) -> Result<(), Error> {
        if self.listeners.is_wide {
            return Ok(());
        }
        let before = self.listeners.sockets.len();
        self.locals = addresses::locals()?;
        self.listeners.open(&self.locals, settings, loopback_only)?;
        let mut new = (LISTENER..).zip(&self.listeners.sockets).skip(before);
        new.try_for_each(|(token, listener)| self.poller.add(listener, token, Interest::IN))
    }

    /// The addresses that a process of a many-host job would publish here.
    pub(crate) fn published(settings: &Settings) -> Result<Vec<IpAddr>, Error> {
        addresses::choose(&addresses::locals()?, settings.interface.as_deref(), false)
    }

    /// What a peer needs to dial this connector: under 300 bytes.
    pub(crate) fn address(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.listeners.address).expect("addresses can be written to memory")
    }

    /// Where this connector listens on the address that `connection` has at this end, if it does.
    pub(crate) fn listener_beside(&self, connection: &OwnedFd) -> Option<SocketAddr> {
        let ip = socket::address(connection).ok()?.ip();
        let mut bound = self.listeners.sockets.iter().filter_map(|listener| socket::address(listener).ok());
        let found =
            bound.find(|at| at.ip() == ip || at.ip().is_unspecified() && at.is_ipv4() == ip.is_ipv4())?;
        Some(SocketAddr::new(ip, found.port()))
    }

    /// Readable whenever [`poll`](Self::poll) has work, timers included.
    pub(crate) fn descriptor(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }

    /// Advances all connections, and gives those that are made or have failed.
    pub(crate) fn poll(&mut self) -> Vec<Outcome> {
        let now = Instant::now();
        let mut drained = true;
        for token in self.poller.look(&mut Ready::new()).filter(|&token| token != TIMER) {
            drained = false;
            match token {
                LOOKED_UP => self.take_cards(),
                LISTENER.. => self.accept((token - LISTENER) as usize, now),
                _ => self.advance(token as usize, now),
            }
        }
        let next = self.tend_dials(drained, now).into_iter().chain(self.tend_strangers(now)).min();
        self.timer.set(next.map(|next| next.saturating_duration_since(now)));
        std::mem::take(&mut self.outcomes)
    }

    /// Stops dialling `peer` and lets it connect anew. `farewell` goes to each unfinished connection
    /// that the peer may already take for open, and must not begin with `!`.
    pub(crate) fn release(&mut self, peer: Peer, farewell: &[u8]) {
        let calls = Call { peer, purpose: 0 }..=Call { peer, purpose: u8::MAX };
        self.settled.extract_if(calls, |_| true).for_each(drop);
        self.looking_up.retain(|call| call.peer != peer);
        self.dials.retain(|call, _| call.peer != peer);
        self.outcomes.retain(|(call, _)| call.peer != peer);
        self.abandon_all(farewell, |call| call.is_some_and(|call| call.peer == peer));
    }

    /// Stops listening and dialling for good, with `farewell` as in [`release`](Self::release).
    pub(crate) fn close(&mut self, farewell: &[u8]) {
        self.looking_up.clear();
        self.dials.clear();
        self.abandon_all(farewell, |_| true);
        for listener in self.listeners.sockets.drain(..) {
            self.poller.remove(&listener);
            socket::end(listener);
        }
    }

    fn begin(&mut self, socket: OwnedFd, origin: Origin) -> Result<usize, Errno> {
        let nonce = random().map_err(|_| Errno::NOSYS)?;
        let (target, secret, interest) = match origin {
            Origin::Dialled { call, .. } => {
                let (identity, secret) = self.directory.identity(call.peer);
                (Some((identity, call.purpose)), secret, Interest::OUT)
            }
            Origin::Probe { .. } => (None, Secret::default(), Interest::OUT),
            _ => (None, self.directory.secret(), Interest::IN),
        };
        socket::configure(&socket, self.link_timeout)?;
        self.poller.add(&socket, self.attempts.vacant_key() as u64, interest).map_err(|_| Errno::NOMEM)?;
        let handshake = Handshake::new(self.directory.me(), target, &secret, nonce);
        Ok(self.attempts.insert(Attempt { socket, origin, handshake }))
    }

    /// Moves on the attempt of that number, which may have ended since it was ready.
    fn advance(&mut self, number: usize, now: Instant) {
        if let Some(Attempt { origin: Origin::Probe { call, route }, socket, .. }) = self.attempts.get(number)
        {
            self.dials.entry(*call).and_modify(|dial| dial.probed(*route, socket::was_answered(socket), now));
            return self.abandon(number, &[]);
        }
        match self.shake_hands(number, now) {
            Ok(None) => {}
            Ok(Some(call)) => {
                let attempt = self.attempts.remove(number);
                self.poller.remove(&attempt.socket);
                if let (Origin::Dialled { route, .. }, Some(dial)) = (attempt.origin, self.dials.get(&call)) {
                    // Loopback leads to another network namespace of the host no more than to another host.
                    let address = Some(dial.address(route).ip()).filter(|ip| !ip.is_loopback());
                    self.proven.extend(address.map(|ip| (self.directory.host_of(call.peer), ip)));
                }
                self.directory.learn_name(call.peer);
                self.settle(call, Ok(attempt.socket));
            }
            Err(ended) => {
                self.record(self.attempts[number].origin, ended, now);
                self.abandon(number, &[]);
            }
        }
    }

    /// Gives the attempt's call once it is open.
    fn shake_hands(&mut self, number: usize, now: Instant) -> Result<Option<Call>, Ended> {
        let Some(attempt) = self.attempts.get_mut(number) else { return Ok(None) };
        if let Origin::Dialled { call, route, connected: false } = attempt.origin {
            attempt.speak(Ok(Step::More))?;
            attempt.origin = Origin::Dialled { call, route, connected: true };
            self.poller.change(&attempt.socket, number as u64, Interest::IN);
            self.dials.entry(call).and_modify(|dial| dial.connected(route, now));
        }
        let mut step = attempt.advance()?;
        if let Step::Claimed { from, purpose } = step {
            let call = self.directory.peer(from).map(|peer| Call { peer, purpose });
            let call = call.filter(|call| !self.settled.contains(call));
            attempt.origin = call.map_or(attempt.origin, |call| Origin::Welcomed { call });
            let outcome = attempt.handshake.answer(call.is_some());
            step = attempt.speak(outcome)?;
        }
        Ok(attempt.call().filter(|_| step == Step::Open))
    }

    fn record(&mut self, origin: Origin, ended: Ended, now: Instant) {
        if let Origin::Dialled { call, route, .. } = origin
            && let Some(dial) = self.dials.get_mut(&call)
        {
            let (setback, why) = ended.setback();
            dial.failed(route, setback, why, now);
        }
    }

    fn settle(&mut self, call: Call, outcome: Result<OwnedFd, Error>) {
        if outcome.is_err() {
            self.directory.note_unreached(call.peer);
        }
        self.settled.insert(call);
        self.dials.remove(&call);
        self.abandon_all(&[], |other| other == Some(call));
        self.outcomes.push((call, outcome));
    }

    fn abandon_all(&mut self, farewell: &[u8], test: impl Fn(Option<Call>) -> bool) {
        let chosen = self.attempts.iter().filter(|(_, attempt)| test(attempt.call()));
        for number in chosen.map(|(number, _)| number).collect::<Vec<_>>() {
            self.abandon(number, farewell);
        }
    }

    fn abandon(&mut self, number: usize, farewell: &[u8]) {
        let attempt = self.attempts.remove(number);
        if attempt.handshake.has_promised() && !farewell.is_empty() {
            let _ = socket::send(&attempt.socket, farewell);
        }
        self.poller.remove(&attempt.socket);
        socket::end(attempt.socket);
    }
}
