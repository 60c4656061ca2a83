//! Which transport leads to each peer.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;

use crate::{Blank, Error, Flow, Peer, PeerTable, Sink};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Route {
    Unknown,
    Shm,
    /// The transport of this index among those between hosts.
    Other(u8),
    /// The choice depends on the peer's card, which has been asked for.
    LookingUp,
    /// Verbs is proving the link, and tcp takes over if that fails.
    Proving,
    Unreachable,
}

impl Route {
    /// Where there are two transports between hosts.
    pub const VERBS: Self = Self::Other(0);
    pub const TCP: Self = Self::Other(1);

    /// Whether it is being chosen.
    #[inline(always)]
    pub fn is_pending(self) -> bool {
        matches!(self, Self::LookingUp | Self::Proving)
    }
}

// SAFETY: zeros are the first variant, which has no fields.
unsafe impl Blank for Route {
    fn is_blank(&self) -> bool {
        *self == Self::Unknown
    }
}

#[derive(Default)]
pub(crate) struct Routes {
    table: PeerTable<Route>,
    /// The peers whose cards have been asked for, oldest first.
    pub looking_up: VecDeque<Peer>,
    /// Those to report as lost.
    pub unreachable: Vec<(Peer, Error)>,
    /// Those that verbs has just turned out not to reach.
    pub declined: Vec<(Peer, Error)>,
    /// Whether this rank has seen to it that the user knows of such a peer, and what keeps others from saying so too.
    pub told: Option<Option<OwnedFd>>,
}

impl Routes {
    #[inline(always)]
    pub fn get(&self, peer: Peer) -> Route {
        self.table.get(peer).copied().unwrap_or(Route::Unknown)
    }

    pub fn set(&mut self, peer: Peer, route: Route) {
        *self.table.entry(peer) = route;
    }

    /// Sets the route that was `chosen`, or has the peer reported as lost.
    pub fn settle(&mut self, peer: Peer, chosen: Result<Route, Error>) {
        self.set(peer, *chosen.as_ref().unwrap_or(&Route::Unreachable));
        self.unreachable.extend(chosen.err().map(|why| (peer, why)));
    }
}

/// Routes a peer back the way that its first frame came, since its card may not be at hand.
pub(crate) struct LearningRoutes<'a> {
    pub sink: &'a mut dyn Sink,
    pub routes: &'a mut Routes,
    pub route: Route,
    /// Whether tcp can take over.
    pub can_fall_back: bool,
}

impl LearningRoutes<'_> {
    /// Tells whether this is the peer's route. After a failure at the wrong moment, the peer may have chosen another.
    fn note(&mut self, peer: Peer) -> bool {
        match self.routes.get(peer) {
            Route::Unknown | Route::LookingUp | Route::Proving => self.routes.set(peer, self.route),
            route @ Route::Other(_) => return route == self.route,
            Route::Shm | Route::Unreachable => {}
        }
        true
    }
}

impl Sink for LearningRoutes<'_> {
    fn frame(&mut self, peer: Peer, frame: &[u8]) -> Flow {
        if self.note(peer) { self.sink.frame(peer, frame) } else { Flow::Malformed }
    }

    fn transferred(&mut self, token: u64) {
        self.sink.transferred(token);
    }

    fn completed(&mut self, token: u64) {
        self.sink.completed(token);
    }

    fn landed(&mut self, token: u64, len: usize) {
        self.sink.landed(token, len);
    }

    fn tried(&mut self, peer: Peer, verdict: Result<(), Error>) {
        match verdict {
            Err(why) if self.can_fall_back => self.routes.declined.push((peer, why)),
            _ if self.note(peer) => self.sink.tried(peer, verdict),
            _ => {}
        }
    }

    fn lost(&mut self, peer: Peer, why: Error) {
        if self.note(peer) {
            self.sink.lost(peer, why);
        }
    }
}
