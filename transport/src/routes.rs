//! Which transport leads to each peer.

use std::collections::VecDeque;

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
    Unreachable,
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
}

impl LearningRoutes<'_> {
    fn note(&mut self, peer: Peer) {
        if matches!(self.routes.get(peer), Route::Unknown | Route::LookingUp) {
            self.routes.set(peer, self.route);
        }
    }
}

impl Sink for LearningRoutes<'_> {
    fn frame(&mut self, peer: Peer, frame: &[u8]) -> Flow {
        self.note(peer);
        self.sink.frame(peer, frame)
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

    fn lost(&mut self, peer: Peer, why: Error) {
        self.note(peer);
        self.sink.lost(peer, why);
    }
}
