//! Making connections: the connector gives an authenticated socket, over which the queue pairs are joined.
//!
//! An active port may still not reach the peer, so each end then sends a *proof* and tells the other whether it was
//! acknowledged. A link opens only where both were, and the socket is closed. An end that has said `Proved` never
//! declines, so both come to the same verdict, and before that no frame has left.

use std::io::ErrorKind;
use std::net::{Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;

use serde::{Deserialize, Serialize};

use super::choice::Fabric;
use super::ending::Ending;
use super::endpoint::{Note, Phase, VerbsEndpoint};
use super::ibv::{PairAddress, Path};
use super::sender::{Sender, Signal};
use super::{Route, Verbs, partition};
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
        self.set_route(peer, Route::Dialling);
        self.connector.dial(Call { peer, purpose: 0 });
        self.event_pace.expect_notes();
    }

    pub(super) fn poll_connector(&mut self) {
        for (Call { peer, .. }, outcome) in self.connector.poll() {
            match outcome {
                Ok(socket) if self.closing => _ = socket::send(&socket, &Note::Farewell.encode()),
                _ if !matches!(self.route(peer), Route::Unused | Route::Dialling) => {}
                Ok(socket) => self.greet(peer, socket),
                Err(why) => {
                    self.give_up(peer);
                    self.losses.push((peer, why));
                }
            }
        }
    }

    fn greet(&mut self, peer: Peer, socket: OwnedFd) {
        let (id, adapter) = (self.endpoints.vacant_key(), &self.adapter);
        let made = self.broken.clone().map_or(Ok(()), Err).and_then(|()| {
            let (pair, address) = adapter.pair(&adapter.completions, adapter.budget.depth)?;
            if pair.depth < Sender::SHALLOWEST {
                return Err(Error(format!("the send queues of {} are too short", adapter.choice)));
            }
            self.poller.add(&socket, id as u64, Interest::IN).map(|()| (pair, address))
        });
        let (pair, address) = match made {
            Ok(made) => made,
            Err(why) => {
                let _ = socket::send(&socket, &Note::declined(&why, false).encode());
                self.give_up(peer);
                return self.verdicts.push((peer, Err(why)));
            }
        };
        let listener = self.connector.listener_beside(&socket);
        let endpoint = VerbsEndpoint::new(peer, socket, Sender::new(pair, &self.outbox), address);
        endpoint.tell(&Note::Hello { address, partition_keys: adapter.partition_keys.clone(), listener });
        self.endpoints.insert(endpoint);
        self.by_pair.insert(address.pair, id);
        self.set_route(peer, Route::Connected(id as u32));
        if let Some(operations) = self.early.remove(&peer) {
            // SAFETY: the promise that they were started with.
            unsafe { self.queue(id, operations) };
        }
    }

    /// Acts on the notes that have come to an endpoint that is not open yet.
    pub(super) fn hear(&mut self, id: usize) {
        while let Some(endpoint) = self.endpoints.get_mut(id).filter(|endpoint| endpoint.phase < Phase::Open)
        {
            match (endpoint.next_note(), &endpoint.phase) {
                (Ok(None), _) => return,
                (Ok(Some(Note::Hello { address, partition_keys, listener })), Phase::Greeting) => {
                    if let Err(ending) = self.join(id, &address, &partition_keys, listener) {
                        self.end(id, ending);
                    }
                }
                (Ok(Some(Note::Ready)), Phase::Listening) => {
                    endpoint.phase = Phase::Proving;
                    self.signal(id, Signal::Proof);
                }
                (Ok(Some(Note::Proved)), Phase::Proving) => {
                    endpoint.heard_proved = true;
                    endpoint.socket.iter().for_each(|socket| self.poller.remove(socket));
                }
                (Ok(Some(Note::Proved)), Phase::Proved) => self.open(id),
                (Ok(Some(Note::Farewell)), _) => self.hear_farewell(id),
                (Ok(Some(Note::Declined { why, is_unanswered })), _) => {
                    self.end(id, Ending::Declined(Error(format!("at its end, {why}")), is_unanswered));
                }
                (Ok(Some(_)), _) => self.end(id, Ending::Loss(Error("it sent a note out of turn".into()))),
                // A reset may have overtaken the peer's note that it declines. If it has died, tcp finds that out.
                (Err(why), phase) if *phase < Phase::Proved => self.end(id, Ending::Declined(why, false)),
                (Err(why), _) => self.end(id, Ending::Loss(why)),
            }
        }
    }

    /// Connects an endpoint's queue pair to the one that its peer has named.
    fn join(
        &mut self,
        id: usize,
        theirs: &PairAddress,
        their_keys: &[u16],
        listener: Option<SocketAddr>,
    ) -> Result<(), Ending> {
        let (endpoint, adapter) = (&mut self.endpoints[id], &self.adapter);
        endpoint.port = Some((theirs.lid, theirs.gid));
        if self.silent_ports.as_ref().is_some_and(|ports| ports.contains(&(theirs.lid, theirs.gid))) {
            return Err(Ending::Declined(self.unreached(id, "it has not answered before"), false));
        }
        let Some(partition) = partition::agree(&adapter.partition_keys, their_keys) else {
            let [ours, theirs] = [&adapter.partition_keys[..], their_keys].map(partition::list);
            let cause = format!("the partition keys {ours} and {theirs} have no full member's in common");
            return Err(Ending::Declined(self.unreached(id, &cause), false));
        };
        if let Err(cause) =
            endpoint.sender.pair.connect(&Path { partition, ..adapter.path }, &endpoint.ours, theirs)
        {
            // On RoCE the kernel has waited a second for the port's Ethernet address.
            let is_unanswered = cause.kind() == ErrorKind::TimedOut;
            return Err(Ending::Declined(self.unreached(id, &cause.to_string()), is_unanswered));
        }
        endpoint.sender.longest_piece =
            endpoint.ours.longest_message.min(theirs.longest_message).max(1) as usize;
        endpoint.listener =
            endpoint.socket.as_ref().zip(listener).and_then(|(via, at)| socket::beside_peer(via, at));
        endpoint.phase = Phase::Listening;
        endpoint.tell(&Note::Ready);
        Ok(())
    }

    /// Says that this port does not reach that of an endpoint's peer.
    pub(super) fn unreached(&self, id: usize, cause: &str) -> Error {
        let to = Ipv6Addr::from(self.endpoints[id].port.unwrap_or_default().1).to_canonical();
        Error(format!("{} does not reach {to} ({cause}); {CHECK_THE_FABRIC}", self.adapter.choice))
    }

    /// Goes on after an endpoint's proof has been acknowledged.
    #[cold]
    pub(super) fn proved(&mut self, id: usize) {
        let endpoint = &mut self.endpoints[id];
        endpoint.tell(&Note::Proved);
        endpoint.phase = Phase::Proved;
        if endpoint.heard_proved {
            self.open(id);
        }
    }

    #[cold]
    pub(super) fn open(&mut self, id: usize) {
        let endpoint = &mut self.endpoints[id];
        endpoint.phase = Phase::Open;
        endpoint.hang_up(&self.poller);
        self.verdicts.extend(endpoint.peer.map(|peer| (peer, Ok(()))));
        self.announce();
    }
}
