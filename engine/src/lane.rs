//! The lane: the state that one thread drives at a time.
//!
//! It is never held across a sleep, a single copy or the program's code. Such things are noted in the
//! lane, and done by the same thread once it has let go.

use std::time::Instant;

use headway_transport::Network;

use crate::core::{Core, Driver, Request};
use crate::error::Error;
use crate::progress::Entries;
use crate::protocols::{Dispatch, Protocols};

/// How many lost guests are remembered, so that errors can still say what became of them.
const REMEMBERED: usize = 16;

/// The network, and all that its polls act on.
pub struct Lane {
    pub network: Network,
    pub core: Core,
    pub protocols: Protocols,
    /// Operations started on a general path since the last poll.
    pub unpolled: u32,
    pub entries: Entries,
}

/// What a thread that found the lane busy leaves for its holder.
pub type Deferred = Box<dyn FnOnce(&mut Lane) + Send>;

impl Lane {
    /// Polls once, and tells whether anything moved.
    #[inline(always)]
    pub fn poll(&mut self, spinning: bool) -> bool {
        self.network.poll(&mut Dispatch { core: &mut self.core, protocols: &mut self.protocols }, spinning)
    }

    /// Polls once and does what that calls for. Tells whether anything moved.
    #[inline(always)]
    pub fn pass(&mut self, driver: Driver, focus: Option<Request>) -> bool {
        (self.core.focus, self.unpolled) = (focus, 0);
        // The poll flushes, which lets a transport send and receive in one system call.
        let moved = self.poll(driver.spins());
        self.serve(driver) | moved
    }

    /// Does the work that needs the network. Tells whether anything moved.
    #[inline(always)]
    pub fn serve(&mut self, driver: Driver) -> bool {
        self.core.busy && self.serve_busy(driver)
    }

    #[inline(never)]
    fn serve_busy(&mut self, driver: Driver) -> bool {
        let Self { network, core, protocols, .. } = self;
        let mut moved = std::mem::take(&mut core.has_new_losses);
        if moved {
            protocols.all().for_each(|protocol| protocol.after_losses(core));
        }
        moved |= core.take_steps(network, driver.effort());
        // Only a call that returns to the program at once leaves frames to gather.
        let flushes = driver != Driver::Starter;
        let wrote = core.empty_outboxes(network, flushes, |core, network, peer, ticket| {
            protocols.get(ticket.protocol).map_or(Ok(()), |owner| owner.write(core, network, peer, ticket))
        });
        if wrote && (flushes || core.gathered.is_empty()) || flushes && !core.gathered.is_empty() {
            network.flush();
            moved = true;
            let mut gathered = std::mem::take(&mut core.gathered);
            gathered.drain(..).for_each(|request| core.complete(request));
            core.gathered = gathered;
        }
        // By now, what a move had to tell its peer has been written.
        while let Some((ticket, outcome)) = core.next_ended(network) {
            moved = true;
            if let Some(owner) = protocols.get(ticket.protocol) {
                owner.on_moved(core, ticket, outcome);
            }
        }
        core.busy = !(core.moves.steps.is_empty() && core.backlogged.is_empty() && core.gathered.is_empty());
        moved | wrote
    }

    /// Tells the protocols that a thread has found nothing to do for a while.
    pub fn stall(&mut self, driver: Driver) -> bool {
        self.core.peers.budget.settle();
        self.protocols.all().for_each(|protocol| protocol.on_stall(&mut self.core, &mut self.network));
        self.serve(driver)
    }

    /// Cancels a pending request, if it can still be cancelled.
    pub fn cancel(&mut self, request: Request) {
        match self.protocols.owner(request) {
            Some(owner) => owner.cancel(&mut self.core, request),
            None if self.core.timers.remove(&request.id()).is_some() => self.core.complete_cancelled(request),
            None => {
                let hook = request.with_extra(|extra| extra.on_cancel.take());
                self.core.outside.extend(hook.map(crate::core::Outside::Call));
            }
        }
        self.serve(Driver::Starter);
    }

    /// What is done about twice a second.
    pub fn check(&mut self, now: Instant) {
        self.core.recall_idle_credit();
        self.protocols.all().for_each(|protocol| protocol.check(&mut self.core, &mut self.network));
        self.core.moves.all.if_added_to().for_each(|it| self.network.monitor(it.peer));
        self.check_peers(now);
    }

    /// Looks for peers that have died or left, and frees what was kept for guests that did so a while ago.
    pub fn check_peers(&mut self, now: Instant) {
        self.core.focus = None;
        self.network.check(now, &mut Dispatch { core: &mut self.core, protocols: &mut self.protocols });
        self.stall(Driver::Starter);
        while self.core.lost_guests.len() > REMEMBERED
            && let Some(peer) = self.core.lost_guests.pop_front()
        {
            self.network.forget(peer);
            self.core.peers.forget(peer);
        }
    }

    /// Whether nothing is under way that will end by itself.
    pub fn is_idle(&mut self) -> bool {
        self.core.moves.all.is_empty()
            && !self.core.busy
            && self.protocols.all().all(|protocol| protocol.is_idle())
    }

    /// Drops the network, and fails all that is pending.
    pub fn shut(&mut self) {
        let (core, why) = (&mut self.core, Error::stopped());
        (core.is_stopped, core.allows_quick, core.busy) = (true, false, true);
        core.backlogged.clone().into_iter().for_each(|peer| core.clear_outbox(peer));
        self.network.shut();
        core.fail_moves(None, &why);
        self.protocols.all().for_each(|protocol| protocol.shut(core, &why));
        for id in std::mem::take(&mut core.timers).into_keys() {
            core.requests.find(id).into_iter().for_each(|request| core.fail(request, why.clone()));
        }
        self.serve(Driver::Streamer);
    }
}
