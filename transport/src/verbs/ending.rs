//! Ending connections, in order or after a failure.
//!
//! A queue pair is halted first and destroyed later, once its last completions have been polled. Destroying
//! it at once would make mlx5 drop them, and with them the peer's last frames and shared receive buffers.

use std::time::{Duration, Instant};

use super::endpoint::{Note, Phase};
use super::sender::Signal;
use super::{Route, Verbs};
use crate::{Error, Peer, Sink};

/// How long a halted queue pair waits for the event that its last receive is done. Older soft-RoCE sends none.
const LINGER: Duration = Duration::from_millis(100);

/// How an endpoint ends.
pub enum Ending {
    Orderly,
    /// One end has found, before it said `Proved`, that verbs will not do; and whether the other's port is silent.
    Declined(Error, bool),
    Loss(Error),
}

impl Verbs {
    /// Gives up a peer that has no endpoint. The caller reports it.
    pub(super) fn give_up(&mut self, peer: Peer) {
        self.set_route(peer, Route::Lost);
        self.early.remove(&peer);
        self.announce();
    }

    /// Moves an endpoint on towards its orderly end, if either side wants one. Once an end has said `Proved`, the
    /// other no longer reads its socket, and the farewell is a signal.
    pub(super) fn take_leave(&mut self, id: usize) {
        let endpoint = &mut self.endpoints[id];
        if endpoint.is_halted() || !(endpoint.leaving || endpoint.heard_farewell) {
            return;
        }
        let is_over = if endpoint.heard_farewell {
            // The peer may be gone, and no longer needs what is unacknowledged.
            endpoint.phase < Phase::Open || !endpoint.sender.is_operating()
        } else {
            endpoint.phase < Phase::Proved || (endpoint.said_farewell && endpoint.sender.is_drained())
        };
        if is_over {
            endpoint.said_farewell = true;
            return self.halt(id, Error("it has ended".into()));
        }
        endpoint.sender.hasten(&mut self.outbox);
        if endpoint.sender.is_drained() {
            endpoint.said_farewell = true;
            // The peer would not acknowledge a frame that came after it.
            endpoint.peer.into_iter().for_each(|peer| self.set_route(peer, Route::Departed));
            self.signal(id, Signal::Farewell);
        }
        self.mind_refusal(id);
    }

    #[cold]
    pub(super) fn hear_farewell(&mut self, id: usize) {
        let endpoint = &mut self.endpoints[id];
        endpoint.heard_farewell = true;
        // A knock can find the peer gone while this still waits in the completion queue.
        if !endpoint.sender.is_operating()
            && let Some((peer, _)) = endpoint.loss.take()
        {
            self.set_route(peer, Route::Departed);
        }
        self.take_leave(id);
    }

    /// Halts an endpoint if the device has refused one of its requests.
    #[inline(always)]
    pub(super) fn mind_refusal(&mut self, id: usize) {
        if let Some(cause) = &self.endpoints[id].sender.refused {
            self.halt(id, Error(format!("{} refused a work request: {cause}", self.adapter.choice.name)));
        }
    }

    /// Stops an endpoint for the reason `why`. That is no fault if leave was taken with no operation under way.
    #[cold]
    pub(super) fn halt(&mut self, id: usize, why: Error) {
        let endpoint = &self.endpoints[id];
        let ending = match endpoint.said_farewell || endpoint.heard_farewell {
            true if !endpoint.sender.is_operating() => Ending::Orderly,
            false if endpoint.phase < Phase::Proved => Ending::Declined(why, false),
            _ => Ending::Loss(why),
        };
        self.end(id, ending);
    }

    pub(super) fn end(&mut self, id: usize, ending: Ending) {
        let endpoint = &mut self.endpoints[id];
        if endpoint.is_halted() {
            return;
        }
        match &ending {
            Ending::Orderly if endpoint.phase < Phase::Proved => endpoint.tell(&Note::Farewell),
            Ending::Declined(why, is_unanswered) if endpoint.phase < Phase::Proved => {
                endpoint.tell(&Note::declined(why, *is_unanswered));
            }
            _ => {}
        }
        endpoint.hang_up(&self.poller);
        endpoint.sender.pair.halt();
        let was_open = endpoint.phase == Phase::Open;
        let linger = if endpoint.phase == Phase::Greeting { Duration::ZERO } else { LINGER };
        endpoint.phase = Phase::Halted(Instant::now() + linger);
        self.halted.push(id);
        if let Some(peer) = endpoint.peer {
            let route = if matches!(ending, Ending::Orderly) { Route::Departed } else { Route::Lost };
            match ending {
                Ending::Orderly => self.verdicts.extend((!was_open).then_some((peer, Ok(())))),
                Ending::Declined(why, is_unanswered) => {
                    if let Some(ports) = self.silent_ports.as_mut().filter(|_| is_unanswered) {
                        ports.extend(endpoint.port);
                    }
                    endpoint.peer = None;
                    self.verdicts.push((peer, Err(why)));
                }
                Ending::Loss(why) => endpoint.loss = Some((peer, why)),
            }
            self.set_route(peer, route);
        }
        self.announce();
    }

    /// Fails every connection, present and to come.
    #[cold]
    pub(super) fn break_down(&mut self, cause: &dyn std::fmt::Display) {
        if self.broken.is_none() {
            let why =
                Error(format!("the RDMA device {} failed ({cause}); see dmesg", self.adapter.choice.name));
            self.poller.remove(self.adapter.domain.device.events());
            self.poller.remove(self.adapter.completions.descriptor());
            self.broken = Some(why.clone());
            for id in self.endpoint_ids() {
                self.halt(id, why.clone());
            }
        }
    }

    /// When the next halted endpoint may be destroyed.
    pub(super) fn next_burial(&self) -> Option<Instant> {
        self.halted.iter().filter_map(|&id| self.endpoints[id].burial()).min()
    }

    /// Destroys the halted endpoints whose time has come, and reports losses. Tells whether there were any.
    #[cold]
    pub(super) fn bury(&mut self, sink: &mut dyn Sink) -> bool {
        let now = Instant::now();
        let due: Vec<usize> =
            self.halted.extract_if(.., |&mut id| self.endpoints[id].burial() <= Some(now)).collect();
        // This ends, since no receive buffer is given back meanwhile.
        while !due.is_empty() && self.complete(sink) {}
        for &id in &due {
            let endpoint = self.endpoints.remove(id);
            self.by_pair.remove(&endpoint.ours.pair);
            self.bursting.retain(|&other| other != id);
            self.operating.retain(|&other| other != id);
            self.liveness.probed.retain(|&other| other != id);
            endpoint.sender.abandon(&mut self.outbox);
            self.losses.extend(endpoint.loss);
        }
        self.post_operations();
        let moved = !due.is_empty() || !self.losses.is_empty();
        self.losses.drain(..).for_each(|(peer, why)| sink.lost(peer, why));
        moved
    }

    /// Cuts the ties between `peer` and its endpoint, which then takes leave by itself.
    pub(super) fn release(&mut self, peer: Peer) {
        self.connector.release(peer, &Note::Farewell.encode());
        self.losses.retain(|(lost, _)| *lost != peer);
        self.verdicts.retain(|(tried, _)| *tried != peer);
        self.early.remove(&peer);
        for &id in &self.halted {
            let endpoint = &mut self.endpoints[id];
            endpoint.peer.take_if(|named| *named == peer);
            endpoint.loss.take_if(|(lost, _)| *lost == peer);
        }
        if let Route::Connected(id) = self.route(peer) {
            let endpoint = &mut self.endpoints[id as usize];
            (endpoint.peer, endpoint.leaving) = (None, true);
            self.take_leave(id as usize);
        }
        self.set_route(peer, Route::Unused);
    }

    /// Takes leave of all peers, and tells whether that is done.
    pub(super) fn leave_all(&mut self) -> bool {
        if !std::mem::replace(&mut self.closing, true) {
            self.routes
                .iter_mut()
                .filter(|route| **route == Route::Dialling)
                .for_each(|route| *route = Route::Departed);
        }
        for id in self.endpoint_ids() {
            self.endpoints[id].leaving = true;
            self.take_leave(id);
        }
        let is_over = self.endpoints.iter().all(|(_, endpoint)| endpoint.is_halted());
        // No sooner, since a peer that knocked would take this process for dead.
        if is_over {
            self.connector.close(&Note::Farewell.encode());
            self.poll_connector();
        }
        is_over
    }
}
