//! The network's part in reaching the processes of other jobs.

use headway_settings::{Settings, TransportKind};

use crate::network::Route;
use crate::{Error, FINALIZED, Flow, Network, Peer, Sink, Transport};

impl Network {
    /// Opens this rank to other jobs, and returns what they need to reach it. That includes the job's secret.
    pub fn introduction(&mut self, settings: &Settings) -> Result<Vec<u8>, Error> {
        let directory = self.directory().clone();
        if settings.transport.is_none_or(|kind| kind == TransportKind::Shm) {
            self.card.shm = self.shm.admit_guests(&directory);
        }
        if self.others.is_empty() && settings.transport != Some(TransportKind::Shm) {
            self.open_others(settings, false)?;
        }
        self.has_guests = true;
        directory.introduction(self.card.clone())
    }

    /// The peer whose introduction this is. This rank must have made its own.
    pub fn introduce(&mut self, introduction: &[u8]) -> Result<Peer, Error> {
        let peer = self.directory().introduce(introduction)?;
        if self.directory().is_guest(peer) {
            let card = self.directory().card(peer)?;
            self.shm.meet(peer, &card.shm);
        }
        Ok(peer)
    }

    /// Reports the guests that have closed in order as lost: unlike a rank of this job, one may be missed.
    pub(crate) fn see_guests_off(&mut self, sink: &mut dyn Sink) {
        for (peer, route) in (0..).map(Peer).zip(&mut self.routes).filter(|_| self.has_guests) {
            if let Route::Other(index) = *route
                && let transport = &mut self.others[usize::from(index)]
                && self.directory.is_guest(peer)
                && transport.has_left(peer)
            {
                transport.forget(peer);
                *route = Route::Unreachable;
                sink.lost(peer, Error(FINALIZED.into()));
            }
        }
    }

    /// Frees all that is kept about a guest that is lost. If it is used again, it is lost again.
    pub fn forget(&mut self, peer: Peer) {
        self.shm.forget(peer);
        if let Some(route) = self.routes.get_mut(peer.index())
            && let Route::Other(index) = std::mem::replace(route, Route::Unknown)
        {
            self.others[usize::from(index)].forget(peer);
        }
        self.directory().forget(peer);
    }
}

/// Routes a peer back the way that its first frame came, since a guest may have given no card yet.
pub(crate) struct Routing<'a> {
    pub sink: &'a mut dyn Sink,
    pub routes: &'a mut Vec<Route>,
    pub route: Route,
}

impl Routing<'_> {
    fn note(&mut self, peer: Peer) {
        self.routes.resize(self.routes.len().max(peer.index() + 1), Route::Unknown);
        if self.routes[peer.index()] == Route::Unknown {
            self.routes[peer.index()] = self.route;
        }
    }
}

impl Sink for Routing<'_> {
    fn frame(&mut self, peer: Peer, frame: &[u8]) -> Flow {
        self.note(peer);
        self.sink.frame(peer, frame)
    }

    fn transferred(&mut self, token: u64) {
        self.sink.transferred(token);
    }

    fn landed(&mut self, token: u64, len: usize) {
        self.sink.landed(token, len);
    }

    fn lost(&mut self, peer: Peer, why: Error) {
        self.note(peer);
        self.sink.lost(peer, why);
    }
}
