//! Which of a peer's addresses to try when, and when to give up. It does no I/O and is told the time.
//!
//! A listener whose queue is full drops new connections in silence, as a dead host would, and its process may
//! be stopped for hours. So when an address stays silent, another port there is *probed*. The kernel answers
//! that itself, and each answer renews the dial's patience.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::addresses::Odds;

/// How long an address has to itself before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(25);
/// The same once a host has answered, when the process there is most likely the peer, and busy.
const LONG_HEAD_START: Duration = Duration::from_millis(250);
/// The pause before an address is tried again.
const RETRY: Duration = Duration::from_millis(100);
/// How long the other addresses still have after the likeliest has refused: one lost packet's worth.
const AFTER_REFUSAL: Duration = Duration::from_millis(1100);
/// The longest time between looks. A longer gap means that this process was not looking, and is not counted.
const TICK: Duration = Duration::from_millis(500);

/// How an attempt failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Setback {
    /// It may work later.
    Passing,
    /// Nothing has answered. It may work later.
    Silence,
    /// The host is there and the peer is not.
    Absent,
    /// This address will never do.
    Lasting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Untried,
    Trying,
    /// A host has answered. Its process may compute for hours before it does, so no time runs.
    Connected,
    Resting(Instant),
    Barred,
}

struct Route {
    address: SocketAddr,
    odds: Odds,
    state: State,
    why: String,
    /// Since when nothing has come from there, or since the last probe.
    silent_since: Option<Instant>,
    is_probed: bool,
}

/// The attempts to reach one peer.
pub(super) struct Dial {
    routes: Vec<Route>,
    last_start: Option<Instant>,
    last_look: Instant,
    /// The time left for finding a host that answers.
    patience: Duration,
    full_patience: Duration,
    probe_port: Option<u16>,
    /// Whether a probe has left since a host last answered.
    has_probed: bool,
}

impl Dial {
    pub(super) fn new(
        mut addresses: Vec<(SocketAddr, Odds)>,
        probe_port: Option<u16>,
        patience: Duration,
        now: Instant,
    ) -> Self {
        addresses.sort_by_key(|&(_, odds)| odds);
        let route = |(address, odds)| Route {
            address,
            odds,
            state: State::Untried,
            why: "no answer".into(),
            silent_since: None,
            is_probed: false,
        };
        Self {
            routes: addresses.into_iter().map(route).collect(),
            last_start: None,
            last_look: now,
            patience,
            full_patience: patience,
            probe_port,
            has_probed: false,
        }
    }

    fn any(&self, state: State) -> bool {
        self.routes.iter().any(|route| route.state == state)
    }

    fn count_time(&mut self, now: Instant) {
        let passed = now.saturating_duration_since(std::mem::replace(&mut self.last_look, now));
        if !self.any(State::Connected) {
            self.patience = self.patience.saturating_sub(passed.min(2 * TICK));
        }
    }

    fn due(&self, route: &Route) -> Option<Instant> {
        match (route.state, self.last_start) {
            (State::Untried, Some(last)) if self.any(State::Connected) => Some(last + LONG_HEAD_START),
            (State::Untried, Some(last)) if self.any(State::Trying) => Some(last + HEAD_START),
            (State::Untried, _) => Some(self.last_look),
            (State::Resting(until), _) => Some(until),
            _ => None,
        }
    }

    /// A route to try now, by its number.
    pub(super) fn start(&mut self, now: Instant) -> Option<usize> {
        self.count_time(now);
        let number = self.routes.iter().position(|route| self.due(route).is_some_and(|due| due <= now))?;
        if std::mem::replace(&mut self.routes[number].state, State::Trying) == State::Untried {
            self.last_start = Some(now);
        }
        self.routes[number].silent_since.get_or_insert(now);
        Some(number)
    }

    /// A route to probe now, by its number, and the address to connect to.
    pub(super) fn start_probe(&mut self, now: Instant) -> Option<(usize, SocketAddr)> {
        let port = self.probe_port.filter(|_| self.patience <= self.full_patience * 3 / 4)?;
        let is_due =
            |route: &Route| !route.is_probed && route.silent_since.is_some_and(|since| since + RETRY <= now);
        let number = self.routes.iter().position(is_due)?;
        self.routes[number].is_probed = true;
        if !std::mem::replace(&mut self.has_probed, true) {
            self.patience = self.patience.max(TICK / 2);
        }
        Some((number, SocketAddr::new(self.address(number).ip(), port)))
    }

    /// Ends the probe of `route`.
    pub(super) fn probed(&mut self, route: usize, was_answered: bool, now: Instant) {
        self.count_time(now);
        let route = &mut self.routes[route];
        route.is_probed = false;
        route.silent_since = route.silent_since.and(Some(now));
        if was_answered && route.silent_since.is_some() {
            (self.patience, self.has_probed) = (self.full_patience, false);
        }
    }

    pub(super) fn address(&self, route: usize) -> SocketAddr {
        self.routes[route].address
    }

    pub(super) fn connected(&mut self, route: usize, now: Instant) {
        self.count_time(now);
        (self.routes[route].state, self.routes[route].silent_since) = (State::Connected, None);
    }

    pub(super) fn failed(&mut self, route: usize, setback: Setback, why: String, now: Instant) {
        self.count_time(now);
        let is_likeliest = self.routes[route].odds == self.routes[0].odds;
        let route = &mut self.routes[route];
        // A connection that the kernel gives up has had the whole time-out already. It may never have got a
        // place in the listener's queue, which the next probe shows.
        let has_run_out = setback == Setback::Silence && route.state == State::Connected;
        if has_run_out || (setback == Setback::Absent && is_likeliest) {
            self.patience = self.patience.min(AFTER_REFUSAL);
        }
        route.why = why;
        route.silent_since = (setback == Setback::Silence).then(|| route.silent_since.unwrap_or(now));
        route.state = match setback {
            Setback::Passing | Setback::Silence => State::Resting(now + RETRY),
            Setback::Absent | Setback::Lasting => State::Barred,
        };
    }

    /// When to call [`start`](Self::start) again, if nothing happens before.
    pub(super) fn next_look(&self) -> Option<Instant> {
        let tick = (!self.any(State::Connected)).then(|| self.last_look + self.patience.min(TICK));
        self.routes.iter().filter_map(|route| self.due(route)).chain(tick).min()
    }

    /// What became of each address, once there is no hope.
    pub(super) fn hopeless(&self) -> Option<String> {
        let timed_out = self.patience.is_zero() && !self.any(State::Connected) && !self.any(State::Untried);
        (timed_out || self.routes.iter().all(|route| route.state == State::Barred)).then(|| {
            let each = self.routes.chunk_by(|a, b| a.why == b.why).map(|alike| {
                let addresses: Vec<_> = alike.iter().map(|route| route.address.to_string()).collect();
                format!("{}: {}", addresses.join(", "), alike[0].why)
            });
            each.collect::<Vec<_>>().join("; ")
        })
    }
}
