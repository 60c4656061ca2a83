//! Peers from other jobs.

use std::time::Instant;

use headway_transport::{Identity, Peer, Place};

use crate::core::Driver;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};

fn unreachable(why: headway_transport::Error) -> Error {
    Error::new(ErrorKind::PeerLost, why)
}

impl Engine {
    /// Where this process is, as far as other jobs are concerned, if that can be told.
    pub fn place(&self) -> Option<Place> {
        let settings = self.settings();
        self.with_lane(Driver::Starter, |lane| lane.network.place(&settings))
    }

    /// Opens this rank to other jobs, and returns what they need to reach it. Whoever has these bytes is
    /// trusted like a rank of this job, and can send here before it has been introduced in turn.
    ///
    /// If they are all at one [`place`](Self::place), that is the `audience`, and may spare listening.
    pub fn introduction(&self, audience: Option<Place>) -> Result<Vec<u8>> {
        let settings = self.settings();
        self.with_lane(Driver::Starter, |lane| {
            lane.core.check_running()?;
            lane.network.introduction(&settings, audience).map_err(|why| Error::new(ErrorKind::Start, why))
        })
    }

    /// The peer whose [`introduction`](Self::introduction) this is. No number is ever given to two. This rank
    /// must have made its own.
    pub fn introduce(&self, introduction: &[u8]) -> Result<Peer> {
        self.with_lane(Driver::Starter, |lane| {
            lane.core.check_running()?;
            // Guests that come and go quickly must not pile up between two regular checks.
            if lane.network.is_check_due() {
                lane.check_peers(Instant::now());
            }
            lane.network.introduce(introduction).map_err(unreachable)
        })
    }

    /// Ready when this process has had no descriptor to let another in. One task may wait for that.
    pub async fn turned_away(&self) -> headway_transport::Error {
        std::future::poll_fn(|task| self.directory.poll_turned_away(task.waker())).await
    }

    /// Whether `peer` is a rank of this job, host and network namespace, with which memory can be shared.
    pub fn is_neighbour(&self, peer: Peer) -> bool {
        self.directory.is_neighbour(peer)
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
