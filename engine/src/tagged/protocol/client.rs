//! The protocol as the core sees it.

use headway_transport::{Network, NoRoom, Peer};

use super::matchers::{ALONE, SHUTDOWN, WORLD};
use super::state::{OUTGOING, RECEIVING, SENDING, Tagged};
use super::trace::Tracer;
use crate::core::{Core, Protocol, Request, Setup, Ticket};
use crate::error::{Error, Result};

impl Protocol for Tagged {
    fn start(&mut self, core: &mut Core, setup: &Setup<'_>) -> Result<()> {
        self.observer.tracer = Tracer::start(setup, &core.directory)?;
        self.note_observers(core);
        for id in [WORLD, ALONE, SHUTDOWN] {
            assert_eq!(self.matchers.add_pair(Default::default())?.id(), id);
        }
        Ok(())
    }

    #[inline(always)]
    fn on_frame(&mut self, core: &mut Core, peer: Peer, frame: &[u8]) -> Option<()> {
        self.on_any(core, peer, frame)
    }

    fn write(
        &mut self,
        core: &mut Core,
        network: &mut Network,
        _: Peer,
        ticket: Ticket,
    ) -> Result<(), NoRoom> {
        self.write_first(core, network, ticket)
    }

    fn on_moved(&mut self, core: &mut Core, ticket: Ticket, outcome: Result<()>) {
        match ticket.kind {
            OUTGOING => self.end_send(core, ticket.number, outcome),
            _ => self.on_arrived(core, ticket.number, outcome),
        }
    }

    fn on_lost(&mut self, core: &mut Core, peer: Peer, why: &Error) {
        self.discarded.retain(|&(sender, _)| sender != peer);
        self.fail_assemblies(core, Some(peer), why);
        self.fail_unlent_sends(core, Some(peer), why);
    }

    fn after_losses(&mut self, core: &mut Core) {
        self.note_lost_members(core);
        self.fail_hopeless_receives(core, |_| true);
    }

    fn cancel(&mut self, core: &mut Core, request: Request) {
        self.call_back(core, request);
    }

    fn next_mover(&mut self, request: Request) -> Option<Peer> {
        match (request.body().stage.get(), request.body().link.get()) {
            (SENDING, id) => Some(self.outgoing.get(id)?.address.peer),
            (RECEIVING, id) => Some(self.incoming.get(id)?.summary.peer),
            _ => None,
        }
    }

    fn on_stall(&mut self, core: &mut Core, _: &mut Network) {
        self.urge(core);
        self.fetch(core);
    }

    fn check(&mut self, core: &mut Core, network: &mut Network) {
        if core.has_losses {
            // A receive that was posted without the lane has not been checked.
            self.fail_hopeless_receives(core, |matcher| matcher.is_shared);
        }
        self.monitor_awaited_peers(core, network);
        std::mem::take(&mut self.matchers.closed).into_iter().for_each(|id| self.close(core, id));
    }

    /// Every receive has been posted by now, so a send that can be withdrawn would never end.
    fn wind_down(&mut self, core: &mut Core) {
        self.outgoing.ids(|_| true).into_iter().for_each(|id| self.withdraw(core, id));
    }

    fn is_idle(&self) -> bool {
        self.outgoing.is_empty() && self.assemblies.is_empty()
    }

    fn shut(&mut self, core: &mut Core, why: &Error) {
        self.set_levels([0; 3]);
        self.observer.levels = None;
        self.observer.tracer.take().into_iter().for_each(|tracer| tracer.finish());
        self.urged.clear();
        for matcher in self.matchers.iter() {
            matcher.make_ordered();
            matcher.set(true, matcher.monitored);
        }
        self.fail_assemblies(core, None, why);
        self.fail_unlent_sends(core, None, why);
        self.fail_hopeless_receives(core, |_| true);
    }

    fn report(&mut self, core: &mut Core) -> Vec<Vec<String>> {
        self.lines(core)
    }
}
