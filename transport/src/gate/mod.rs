//! The gate makes authenticated TCP connections between peers, for the tcp and verbs transports.
//!
//! For each peer and purpose, both ends get the same one socket, whichever of them dialled. The gate
//! knows nothing of what then passes over it.
//!
//! Read `handshake` and `dial` (the rules, with no I/O), then `addresses`, this file and `accept`.

mod accept;
mod addresses;
mod attempt;
mod dial;
mod handshake;
pub(crate) mod socket;
#[cfg(all(test, not(loom)))]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use headway_settings::Settings;
use rustix::io::Errno;
use slab::Slab;

use self::addresses::Local;
use self::attempt::{Attempt, Ended, Origin};
use self::dial::Dial;
pub(crate) use self::handshake::VERSION;
use self::handshake::{Handshake, Step};
use crate::poller::{Interest, Poller, Ready, Timer};
use crate::{Directory, Error, Peer, random};

/// Tokens in the epoll set. Those below are the numbers of attempts.
const LISTENER: u64 = 1 << 62;
const TIMER: u64 = 1 << 63;

/// Names a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Call {
    pub(crate) peer: Peer,
    /// Tells one peer's connections apart. Its meaning is the caller's.
    pub(crate) purpose: u8,
}

/// A nonblocking, authenticated socket, or why a dial failed. The error does not name the peer.
pub(crate) type Outcome = (Call, Result<OwnedFd, Error>);

/// Listens, dials and shakes hands, and never blocks.
pub(crate) struct Gate {
    directory: Arc<Directory>,
    link_timeout: Duration,
    locals: Vec<Local>,
    published: Vec<SocketAddr>,
    listeners: Vec<OwnedFd>,
    paused_until: Option<Instant>,
    /// A descriptor to give up when there is no other.
    spare: Option<OwnedFd>,
    poller: Poller,
    timer: Timer,
    attempts: Slab<Attempt>,
    dials: BTreeMap<Call, Dial>,
    /// The calls that have their outcome, and get no other until they are released.
    settled: BTreeSet<Call>,
    /// The address that last led to each host.
    proven: BTreeMap<u32, IpAddr>,
    outcomes: Vec<Outcome>,
}

impl Gate {
    /// Listens on the interface that `settings` names, else on loopback or on all interfaces.
    pub(crate) fn new(
        directory: Arc<Directory>,
        settings: &Settings,
        loopback_only: bool,
    ) -> Result<Self, Error> {
        let locals = addresses::locals()?;
        let chosen = addresses::choose(&locals, settings.interface.as_deref(), loopback_only)?;
        let exactly = loopback_only || settings.interface.is_some();
        let (listeners, published) = addresses::listen(&chosen, exactly, settings.ports.as_ref())?;
        let (poller, timer) = (Poller::new()?, Timer::new()?);
        poller.add(&timer, TIMER, Interest::IN)?;
        for (number, listener) in listeners.iter().enumerate() {
            poller.add(listener, LISTENER + number as u64, Interest::IN)?;
        }
        let spare = timer.as_fd().try_clone_to_owned().map_err(Error::while_trying("open a descriptor"))?;
        Ok(Self {
            directory,
            link_timeout: settings.link_timeout,
            locals,
            published,
            listeners,
            paused_until: None,
            spare: Some(spare),
            poller,
            timer,
            attempts: Slab::new(),
            dials: BTreeMap::new(),
            settled: BTreeSet::new(),
            proven: BTreeMap::new(),
            outcomes: Vec::new(),
        })
    }

    /// The addresses that a process of a many-host job would publish here.
    pub(crate) fn offered(settings: &Settings) -> Result<Vec<IpAddr>, Error> {
        addresses::choose(&addresses::locals()?, settings.interface.as_deref(), false)
    }

    /// What a peer passes to [`dial`](Self::dial): under 300 bytes.
    pub(crate) fn address(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.published).expect("addresses can be written to memory")
    }

    /// Readable whenever [`poll`](Self::poll) has work, timers included.
    pub(crate) fn descriptor(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }

    /// Starts to connect, unless that is under way or settled. A poll gives the outcome.
    pub(crate) fn dial(&mut self, call: Call, address: &[u8]) {
        if self.settled.contains(&call) || self.dials.contains_key(&call) {
            return;
        }
        let now = Instant::now();
        let addresses: Vec<SocketAddr> = postcard::from_bytes(address).unwrap_or_default();
        if addresses.is_empty() {
            let why = "it offers no address; give all ranks the same HEADWAY_TRANSPORT";
            self.settle(call, Err(Error(why.to_owned())));
        } else {
            let host = self.directory.host_of(call.peer);
            let same_host = host == self.directory.host_of(Peer(self.directory.me().rank));
            let proven = self.proven.get(&host).copied();
            let rate = |at: SocketAddr| (at, addresses::odds(&self.locals, at.ip(), same_host, proven));
            let routes = addresses.into_iter().map(rate).collect();
            self.dials.insert(call, Dial::new(routes, self.link_timeout, now));
            self.start_routes(call, now);
        }
        self.timer.set(Some(Duration::ZERO));
    }

    /// Advances all connections, and gives those that are made or have failed.
    pub(crate) fn poll(&mut self) -> Vec<Outcome> {
        let now = Instant::now();
        let mut drained = true;
        for token in self.poller.look(&mut Ready::new()).filter(|&token| token != TIMER) {
            drained = false;
            match token.checked_sub(LISTENER) {
                Some(listener) => self.accept(listener as usize, now),
                None => self.advance(token as usize, now),
            }
        }
        let next = self.tend_dials(drained, now).into_iter().chain(self.tend_strangers(now)).min();
        self.timer.set(next.map(|next| next.saturating_duration_since(now)));
        std::mem::take(&mut self.outcomes)
    }

    /// Stops dialling `peer` and lets it connect anew. `farewell` goes to each unfinished connection
    /// that the peer may already take for open, and must not begin with `!`.
    pub(crate) fn release(&mut self, peer: Peer, farewell: &[u8]) {
        self.settled.retain(|call| call.peer != peer);
        self.dials.retain(|call, _| call.peer != peer);
        self.outcomes.retain(|(call, _)| call.peer != peer);
        self.abandon_all(farewell, |call| call.is_some_and(|call| call.peer == peer));
    }

    /// Stops listening and dialling for good, with `farewell` as in [`release`](Self::release).
    pub(crate) fn close(&mut self, farewell: &[u8]) {
        self.dials.clear();
        self.abandon_all(farewell, |_| true);
        for listener in self.listeners.drain(..) {
            self.poller.remove(&listener);
            socket::end(listener);
        }
    }

    fn start_routes(&mut self, call: Call, now: Instant) {
        while let Some(dial) = self.dials.get_mut(&call)
            && let Some(route) = dial.start(now)
        {
            let origin = Origin::Dialled { call, route, connected: false };
            if let Err(errno) = socket::connect(dial.address(route)).and_then(|new| self.begin(new, origin)) {
                self.record(origin, Ended::Socket(errno), now);
            }
        }
    }

    /// Starts the routes that are due and ends the dials that are hopeless. Tells when to do so again.
    fn tend_dials(&mut self, drained: bool, now: Instant) -> Option<Instant> {
        let mut next = None;
        for call in self.dials.keys().copied().collect::<Vec<_>>() {
            self.start_routes(call, now);
            let dial = &self.dials[&call];
            let Some(why) = dial.hopeless() else {
                next = next.into_iter().chain(dial.next_look()).min();
                continue;
            };
            // The peer's own dial may have worked, and its last frames may lie unread behind a confirmation.
            if self.attempts.iter().any(|(_, attempt)| attempt.origin == Origin::Welcomed { call }) {
                continue;
            }
            if drained {
                self.settle(call, Err(Error(format!("it cannot be reached ({why})"))));
            } else {
                next = Some(now);
            }
        }
        next
    }

    fn begin(&mut self, socket: OwnedFd, origin: Origin) -> Result<usize, Errno> {
        let nonce = random().map_err(|_| Errno::NOSYS)?;
        let (target, secret, interest) = match origin {
            Origin::Dialled { call, .. } => {
                let (identity, secret) = self.directory.identity(call.peer);
                (Some((identity, call.purpose)), secret, Interest::OUT)
            }
            _ => (None, self.directory.secret(), Interest::IN),
        };
        socket::configure(&socket, self.link_timeout)?;
        self.poller.add(&socket, self.attempts.vacant_key() as u64, interest).map_err(|_| Errno::NOMEM)?;
        let handshake = Handshake::new(self.directory.me(), target, &secret, nonce);
        Ok(self.attempts.insert(Attempt { socket, origin, handshake }))
    }

    /// Moves on the attempt of that number, which may have ended since it was ready.
    fn advance(&mut self, number: usize, now: Instant) {
        match self.shake_hands(number, now) {
            Ok(None) => {}
            Ok(Some(call)) => {
                let attempt = self.attempts.remove(number);
                self.poller.remove(&attempt.socket);
                if let (Origin::Dialled { route, .. }, Some(dial)) = (attempt.origin, self.dials.get(&call)) {
                    self.proven.insert(self.directory.host_of(call.peer), dial.address(route).ip());
                }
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
        if let Origin::Dialled { call, route, connected } = origin
            && let Some(dial) = self.dials.get_mut(&call)
        {
            let (setback, why) = ended.setback(connected);
            dial.failed(route, setback, why, now);
        }
    }

    fn settle(&mut self, call: Call, outcome: Result<OwnedFd, Error>) {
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
