//! Peers from other jobs.

use std::time::Instant;

use headway_transport::{Identity, Peer};

use crate::lane::Lane;
use crate::progress::Driver;
use crate::{Engine, Error, ErrorKind, Result};

/// How many lost guests are remembered, so that errors can still say what became of them.
const REMEMBERED: usize = 16;

fn unreachable(why: headway_transport::Error) -> Error {
    Error::new(ErrorKind::PeerLost, why)
}

impl Engine {
    /// Opens this rank to other jobs, and returns what they need to reach it. Whoever has these bytes is
    /// trusted like a rank of this job, and can send here before it has been introduced in turn.
    pub fn introduction(&self) -> Result<Vec<u8>> {
        let settings = self.settings();
        self.with_lane(Driver::Starter, |lane| {
            lane.core.check_running()?;
            lane.network.introduction(&settings).map_err(|why| Error::new(ErrorKind::Start, why))
        })
    }

    /// The peer whose [`introduction`](Self::introduction) this is. No number is ever given to two.
    pub fn introduce(&self, introduction: &[u8]) -> Result<Peer> {
        self.introduction()?;
        self.with_lane(Driver::Starter, |lane| {
            // Guests that come and go quickly must not pile up between two regular checks.
            lane.check_peers(Instant::now());
            lane.serve(Driver::Starter);
            lane.network.introduce(introduction).map_err(unreachable)
        })
    }

    /// Who `peer` is, in terms that all jobs share.
    pub fn identity(&self, peer: Peer) -> Identity {
        self.directory.identity(peer).0
    }

    /// The peer that `identity` is here, if it is one.
    pub fn peer(&self, identity: Identity) -> Option<Peer> {
        self.directory.find(identity)
    }
}

impl Lane {
    /// Looks for peers that have died or left, and frees what was kept for guests that did so a while ago.
    pub(crate) fn check_peers(&mut self, now: Instant) {
        self.core.focus = None;
        self.network.check(now, &mut self.core);
        self.serve(Driver::Starter);
        while self.core.lost_guests.len() > REMEMBERED
            && let Some(peer) = self.core.lost_guests.pop_front()
        {
            self.network.forget(peer);
            self.core.forget(peer);
        }
    }
}
