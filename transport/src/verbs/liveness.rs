//! Noticing dead peers with no descriptor for each.
//!
//! An idle queue pair says nothing when its peer dies. So each check posts a *probe*, a write of no bytes, which the
//! peer's card answers without its process. A card takes seconds to give up, so when a probe is still unanswered at
//! the next check, this rank *knocks* at the peer's listener. A refusal means that the process is gone.

use std::mem::MaybeUninit;
use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::Verbs;
use super::endpoint::Phase;
use crate::Error;
use crate::connector::socket;
use crate::poller::Interest;

/// The least time between two rounds, which is longer than any round trip.
const ROUND: Duration = Duration::from_millis(300);

/// The most peers that one round probes, so that its cost does not grow with the job.
const PROBES: usize = 64;

/// The most knocks at once. The cards' own time-out covers the others.
const KNOCKS: usize = 16;

#[derive(Default)]
pub struct Liveness {
    last_round: Option<Instant>,
    /// The endpoint that is probed next.
    next: usize,
    /// The endpoints with a probe under way, oldest first.
    pub probed: Vec<usize>,
}

impl Verbs {
    pub(super) fn check_peers(&mut self, now: Instant) {
        if self.liveness.last_round.is_some_and(|last| now.saturating_duration_since(last) < ROUND) {
            return;
        }
        self.liveness.last_round = Some(now);
        self.liveness.probed.retain(|&id| {
            let endpoint = &mut self.endpoints[id];
            let is_answered = endpoint.probe.take_if(|probe| endpoint.sender.has_finished(*probe)).is_some();
            if is_answered {
                endpoint.hang_up(&self.poller);
            }
            !is_answered
        });
        for place in 0..self.liveness.probed.len().min(KNOCKS) {
            self.knock(self.liveness.probed[place]);
        }

        let places = self.endpoints.capacity();
        for _ in 0..places.min(PROBES) {
            let id = self.liveness.next % places;
            self.liveness.next = id + 1;
            if let Some(endpoint) = self.endpoints.get_mut(id)
                && endpoint.phase == Phase::Open
                && endpoint.probe.is_none()
            {
                endpoint.probe = endpoint.sender.probe(&mut self.outbox);
                self.liveness.probed.extend(endpoint.probe.map(|_| id));
                self.mind_refusal(id);
            }
        }
    }

    fn knock(&mut self, id: usize) {
        let endpoint = &mut self.endpoints[id];
        if let (Some(listener), None, Phase::Open) = (endpoint.listener, &endpoint.socket, &endpoint.phase) {
            match socket::connect(listener) {
                Ok(socket) if self.poller.add(&socket, id as u64, Interest::IN).is_ok() => {
                    endpoint.socket = Some(socket);
                }
                Err(Errno::CONNREFUSED) => self.find_dead(id),
                _ => {}
            }
        }
    }

    /// Acts on the answer to a knock. A stopped process gives none, and the socket then waits in its queue.
    pub(super) fn hear_knock(&mut self, id: usize) {
        let endpoint = &mut self.endpoints[id];
        let Some(socket) = &endpoint.socket else { return };
        match socket::receive(socket, &mut [MaybeUninit::uninit()]) {
            Ok([]) => {}
            Err(Errno::CONNREFUSED) => self.find_dead(id),
            _ => endpoint.hang_up(&self.poller),
        }
    }

    fn find_dead(&mut self, id: usize) {
        self.halt(id, Error("it has stopped answering and listening, so it has probably died".into()));
    }
}
