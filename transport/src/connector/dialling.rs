//! Making a call: the peer's card is looked up, and then its addresses are tried.

use std::net::SocketAddr;
use std::task::Poll;
use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::attempt::{Ended, Origin};
use super::call::Call;
use super::dial::Dial;
use super::listeners::Address;
use super::{Connector, addresses, socket};
use crate::Error;

impl Connector {
    /// Starts to connect, unless that is under way or settled. A poll gives the outcome.
    pub(crate) fn dial(&mut self, call: Call) {
        if !self.dial_by_card(call) {
            self.looking_up.push_back(call);
        }
    }

    /// Dials the peers whose cards have come.
    pub(super) fn take_cards(&mut self) {
        self.looked_up.clear();
        while self.looking_up.front().copied().is_some_and(|call| self.dial_by_card(call)) {
            self.looking_up.pop_front();
        }
    }

    /// Tells whether the peer's card was at hand.
    fn dial_by_card(&mut self, call: Call) -> bool {
        let Poll::Ready(card) = self.directory.poll_card(call.peer, &self.looked_up.clone().into()) else {
            return false;
        };
        self.dial_at(call, card.and_then(|card| (self.find_address)(&card)));
        true
    }

    pub(super) fn dial_at(&mut self, call: Call, address: Result<Vec<u8>, Error>) {
        if self.settled.contains(&call) || self.dials.contains_key(&call) {
            return;
        }
        let lacking = || Error("it offers no address; give all ranks the same HEADWAY_TRANSPORT".into());
        match address.and_then(|bytes| postcard::from_bytes(&bytes).map_err(|_| lacking())) {
            Ok(Address { listeners, probe_port }) => {
                let (host, now) = (self.directory.host_of(call.peer), Instant::now());
                let same_host = self.directory.is_neighbour(call.peer);
                let proven = self.proven.get(&host).copied();
                let rate = |at: SocketAddr| (at, addresses::odds(&self.locals, at.ip(), same_host, proven));
                let routes = listeners.into_iter().map(rate).collect();
                self.dials.insert(call, Dial::new(routes, probe_port, self.link_timeout, now));
                self.start_routes(call, now);
            }
            Err(why) => self.settle(call, Err(why)),
        }
        self.timer.set(Some(Duration::ZERO));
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
        while let Some((route, address)) = self.dials.get_mut(&call).and_then(|dial| dial.start_probe(now)) {
            if let Err(errno) =
                socket::connect(address).and_then(|new| self.begin(new, Origin::Probe { call, route }))
            {
                self.dials
                    .entry(call)
                    .and_modify(|dial| dial.probed(route, errno == Errno::CONNREFUSED, now));
            }
        }
    }

    /// Starts the routes that are due and ends the dials that are hopeless. Tells when to do so again.
    pub(super) fn tend_dials(&mut self, drained: bool, now: Instant) -> Option<Instant> {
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
                let cure = match self.directory.is_apart(call.peer) {
                    true => {
                        " from this network namespace; ranks in different ones need a route to each other"
                    }
                    false => "",
                };
                self.settle(call, Err(Error(format!("it cannot be reached{cure} ({why})"))));
            } else {
                next = Some(now);
            }
        }
        next
    }
}
