//! Which of a peer's addresses to try when, and when to give up. It does no I/O and is told the time.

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
}

/// The attempts to reach one peer.
pub(super) struct Dial {
    routes: Vec<Route>,
    last_start: Option<Instant>,
    last_look: Instant,
    /// The time left for finding a host that answers.
    patience: Duration,
}

impl Dial {
    pub(super) fn new(mut addresses: Vec<(SocketAddr, Odds)>, patience: Duration, now: Instant) -> Self {
        addresses.sort_by_key(|&(_, odds)| odds);
        let route = |(address, odds)| Route { address, odds, state: State::Untried, why: "no answer".into() };
        Self {
            routes: addresses.into_iter().map(route).collect(),
            last_start: None,
            last_look: now,
            patience,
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
        Some(number)
    }

    pub(super) fn address(&self, route: usize) -> SocketAddr {
        self.routes[route].address
    }

    pub(super) fn connected(&mut self, route: usize, now: Instant) {
        self.count_time(now);
        self.routes[route].state = State::Connected;
    }

    pub(super) fn failed(&mut self, route: usize, setback: Setback, why: String, now: Instant) {
        self.count_time(now);
        if setback == Setback::Absent && self.routes[route].odds == self.routes[0].odds {
            self.patience = self.patience.min(AFTER_REFUSAL);
        }
        self.routes[route].why = why;
        self.routes[route].state =
            if setback == Setback::Passing { State::Resting(now + RETRY) } else { State::Barred };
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
