//! Choosing the transport for a peer, on first use. It never waits for the launcher.

use std::task::Poll;

use headway_meters::Meter;

use crate::network::Network;
use crate::routes::{LearningRoutes, Route};
use crate::{Error, NoRoom, Peer, Sink, Transport, fallback, verbs};

/// Why a peer is lost that shared memory does not reach, when there is nothing else.
const NO_ROUTE: &str =
    "it shares no memory with this rank, which has no other transport; unset HEADWAY_TRANSPORT";

impl Network {
    #[inline]
    pub(crate) fn route(&mut self, peer: Peer) -> Route {
        match self.routes.get(peer) {
            Route::Unknown => self.choose_route(peer),
            route => route,
        }
    }

    #[cold]
    fn choose_route(&mut self, peer: Peer) -> Route {
        let chosen = match self.others.len() {
            _ if self.uses_shm(peer) => Ok(Route::Shm),
            0 => Err(Error(NO_ROUTE.into())),
            1 => Ok(Route::Other(0)),
            _ => self.route_by_card(peer),
        };
        self.routes.looking_up.extend((chosen == Ok(Route::LookingUp)).then_some(peer));
        self.routes.settle(peer, chosen);
        if self.routes.get(peer) == Route::Proving {
            self.monitor(peer);
        }
        self.routes.get(peer)
    }

    /// Whether frames go to `peer` through shared memory. Every rank of the host has a place in the segment, but
    /// one in another network namespace never comes to it.
    pub(crate) fn uses_shm(&self, peer: Peer) -> bool {
        let is_wanted = self.shm.is_wanted || peer.0 == self.directory.me().rank;
        is_wanted && self.shm.reaches(peer) && !self.directory.is_apart(peer)
    }

    /// Chooses between verbs and tcp, as the peer does. A card that is not at hand ends a sleep when it comes.
    fn route_by_card(&self, peer: Peer) -> Result<Route, Error> {
        let Poll::Ready(card) = self.directory.poll_card(peer, &self.doorbell().clone().into()) else {
            return Ok(Route::LookingUp);
        };
        Ok(verbs::joins(&self.card.verbs, &card?.verbs).map_or(Route::TCP, |()| Route::Proving))
    }

    /// Connects to the peers whose cards have come, and tells whether there were any.
    #[cold]
    pub(crate) fn take_cards(&mut self) -> bool {
        let before = self.routes.looking_up.len();
        while let Some(&peer) = self.routes.looking_up.front() {
            if self.routes.get(peer) == Route::LookingUp {
                match self.route_by_card(peer) {
                    Ok(Route::LookingUp) => break,
                    chosen => self.routes.settle(peer, chosen),
                }
                self.monitor(peer);
            }
            self.routes.looking_up.pop_front();
        }
        self.routes.looking_up.len() < before
    }

    /// Has each transport between hosts do `work`, and learns routes from what they report. Tells whether any moved.
    #[inline(always)]
    pub(crate) fn with_others(
        &mut self,
        sink: &mut dyn Sink,
        mut work: impl FnMut(&mut dyn Transport, &mut dyn Sink) -> bool,
    ) -> bool {
        let (mut moved, can_fall_back) = (false, self.others.len() > 1);
        for (index, other) in (0..).zip(&mut self.others) {
            let (routes, route) = (&mut self.routes, Route::Other(index));
            moved |= match can_fall_back || self.has_guests {
                true => work(&mut **other, &mut LearningRoutes { sink, routes, route, can_fall_back }),
                false => work(&mut **other, sink),
            };
        }
        if !self.routes.declined.is_empty() {
            self.fall_back();
        }
        moved
    }

    /// Has tcp take over the peers that verbs does not reach.
    #[cold]
    fn fall_back(&mut self) {
        for (peer, why) in std::mem::take(&mut self.routes.declined) {
            let route = self.routes.get(peer);
            if route == Route::Unknown || route.is_pending() {
                self.routes.set(peer, Route::TCP);
                self.monitor(peer);
            }
            if self.routes.told.is_none() && fallback::speaks_for(&self.directory, peer) {
                self.routes.told = Some(fallback::tell_of_link(&self.directory, peer, &why));
            }
        }
    }

    /// See [`Transport::monitor`].
    pub fn monitor(&mut self, peer: Peer) {
        let route = self.route(peer);
        if let Some(transport) = self.by_route(if route == Route::Proving { Route::VERBS } else { route }) {
            transport.monitor(peer);
        }
    }

    /// The meters of the messages and of the bytes that go the way of `peer`.
    pub fn meters(&mut self, peer: Peer) -> [Meter; 2] {
        match self.route(peer) {
            Route::Other(0) if !self.card.verbs.is_empty() => [Meter::VerbsMessages, Meter::VerbsBytes],
            Route::Other(_) => [Meter::TcpMessages, Meter::TcpBytes],
            _ => [Meter::ShmMessages, Meter::ShmBytes],
        }
    }

    /// Fails while it is not known which transport leads to `peer`, and so what that can carry.
    #[inline]
    pub fn require_route(&mut self, peer: Peer) -> Result<(), NoRoom> {
        if self.route(peer).is_pending() { Err(NoRoom::Connecting) } else { Ok(()) }
    }
}
