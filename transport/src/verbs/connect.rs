//! Making connections: the connector gives an authenticated socket, over which the queue pairs are joined.

use std::net::Ipv6Addr;
use std::os::fd::OwnedFd;

use serde::{Deserialize, Serialize};

use super::choice::Fabric;
use super::endpoint::{Note, Phase, VerbsEndpoint};
use super::sender::Sender;
use super::{Route, Verbs};
use crate::connector::{Call, socket};
use crate::poller::Interest;
use crate::{Error, Peer};

/// What to do when two ports do not reach each other.
pub const CHECK_THE_FABRIC: &str = "check the link and that both ends are on one RDMA network (`headway info` \
    shows each end's choice; HEADWAY_VERBS_DEVICE, HEADWAY_VERBS_PORT and HEADWAY_VERBS_GID change it)";

/// What a process publishes.
#[derive(Serialize, Deserialize)]
pub struct Address {
    pub fabric: Fabric,
    pub connector: Vec<u8>,
}

impl Address {
    /// A peer's address, if a port on the fabric `ours` can reach it.
    pub fn reachable(bytes: &[u8], ours: Fabric) -> Result<Self, Error> {
        match postcard::from_bytes::<Self>(bytes) {
            Ok(address) if address.fabric == ours => Ok(address),
            Ok(Self { fabric, .. }) => {
                Err(Error(format!("it uses {fabric} and this rank {ours}; {CHECK_THE_FABRIC}")))
            }
            Err(_) => Err(Error("it offers no verbs address; run `headway info` on its host".into())),
        }
    }
}

/// Whether the processes at two addresses can use verbs with each other, and if not, why.
pub fn joins(ours: &[u8], theirs: &[u8]) -> Result<(), Error> {
    let ours: Address = postcard::from_bytes(ours).map_err(Error::while_trying("read a verbs address"))?;
    Address::reachable(theirs, ours.fabric).map(drop)
}

impl Verbs {
    /// Starts to connect, unless that has been done.
    #[cold]
    pub(super) fn dial(&mut self, peer: Peer) {
        if self.route(peer) != Route::Unused {
            return;
        }
        if self.closing {
            return self.set_route(peer, Route::Departed);
        }
        if let Some(why) = self.broken.clone() {
            return self.lose(peer, why);
        }
        self.set_route(peer, Route::Dialling);
        self.connector.dial(Call { peer, purpose: 0 });
        self.event_pace.expect_notes();
    }

    pub(super) fn poll_connector(&mut self) {
        for (Call { peer, .. }, outcome) in self.connector.poll() {
            if matches!(self.route(peer), Route::Unused | Route::Dialling)
                && let Err(why) = outcome.and_then(|socket| self.greet(peer, socket))
            {
                self.lose(peer, why);
            }
        }
    }

    fn greet(&mut self, peer: Peer, socket: OwnedFd) -> Result<(), Error> {
        let id = self.endpoints.vacant_key();
        let made = self.broken.clone().map_or(Ok(()), Err).and_then(|()| {
            let made = self.adapter.pair(&self.adapter.completions, self.outbox.depth())?;
            self.poller.add(&socket, id as u64, Interest::IN)?;
            Ok(made)
        });
        let (pair, ours) = made.inspect_err(|why| {
            let _ = socket::send(&socket, &Note::failed(&why.0).encode());
        })?;
        let endpoint = VerbsEndpoint::new(peer, socket, Sender::new(pair, &self.outbox), ours);
        endpoint.tell(&Note::Hello(ours));
        self.endpoints.insert(endpoint);
        self.by_pair.insert(ours.pair, id);
        self.set_route(peer, Route::Connected(id as u32));
        if let Some(operations) = self.early.remove(&peer) {
            // SAFETY: the promise that they were started with.
            unsafe { self.queue(id, operations) };
        }
        Ok(())
    }

    /// Acts on the notes that have come on an endpoint's socket.
    pub(super) fn hear(&mut self, id: usize) {
        while let Some(endpoint) = self.endpoints.get_mut(id).filter(|endpoint| !endpoint.is_halted()) {
            match (endpoint.next_note(), &endpoint.phase) {
                (Ok(None), _) => return,
                (Ok(Some(Note::Hello(theirs))), Phase::Greeting) => {
                    match endpoint.sender.pair.connect(&self.adapter.path, &endpoint.ours, &theirs) {
                        Ok(()) => {
                            endpoint.sender.longest_piece =
                                endpoint.ours.longest_message.min(theirs.longest_message).max(1) as usize;
                            endpoint.phase = Phase::Listening;
                            endpoint.tell(&Note::Ready);
                        }
                        Err(cause) => {
                            let (from, to) =
                                (&self.adapter.choice, Ipv6Addr::from(theirs.gid).to_canonical());
                            self.halt(
                                id,
                                Error(format!("{from} cannot reach {to} ({cause}); {CHECK_THE_FABRIC}")),
                            );
                        }
                    }
                }
                // A message that overtook the note has said the same.
                (Ok(Some(Note::Ready)), Phase::Listening | Phase::Open) => {
                    endpoint.phase = Phase::Open;
                    self.announce();
                }
                (Ok(Some(Note::Farewell)), _) => {
                    endpoint.heard_farewell = true;
                    self.take_leave(id);
                }
                (Ok(Some(Note::Failed(why))), _) => self.halt(id, Error(format!("it gave up: {why}"))),
                (Ok(Some(_)), _) => self.halt(id, Error("it sent a note out of turn".into())),
                (Err(why), _) => self.halt(id, why),
            }
        }
    }
}
