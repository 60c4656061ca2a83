//! Peers from other jobs.

use std::time::Instant;

use headway_transport::{Identity, Peer};

use crate::core::Driver;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};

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
