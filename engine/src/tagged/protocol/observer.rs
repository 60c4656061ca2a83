//! What the lane tells a trace or a performance tool. While there is one, all operations take the general paths.

use std::time::Instant;

use headway_meters::{Event, Happening, Meter};
use headway_transport::{Buffer, Network};

use super::arrival::Summary;
use super::frame::{Address, EAGER, STARVED, SYNCHRONOUS};
use super::matchers::SHUTDOWN;
use super::state::Tagged;
use crate::core::{Core, Outside, Request};

const LEVELS: [Meter; 3] = [Meter::Posted, Meter::Unexpected, Meter::UnmatchedBytes];

impl Tagged {
    /// Opens or closes the straight line, after a change in who observes.
    pub(super) fn note_observers(&mut self, core: &mut Core) {
        let is_observed = self.observer.tracer.is_some() || self.observer.levels.is_some();
        self.observer.is_present = is_observed;
        core.allows_quick = !is_observed && !core.is_stopped;
        self.quick_kind = if is_observed { u32::MAX } else { EAGER.into() };
    }

    /// Starts or stops feeding the meters, as they now want, and brings their levels up to date.
    pub fn follow_meters(&mut self, core: &mut Core, network: &mut Network) {
        let is_on = headway_meters::is_on() && !core.is_stopped;
        if is_on != self.observer.levels.is_some() {
            self.set_levels([0; 3]);
            self.observer.levels = is_on.then_some([0; 3]);
            self.note_observers(core);
            core.renew_quick_sends(network);
            for id in Vec::from_iter(self.matchers.iter().map(|matcher| matcher.id)) {
                let Some(matcher) = self.matchers.get(id) else { continue };
                let has_lost =
                    core.has_losses && matcher.members.iter().any(|it| core.peers.loss(it.peer).is_some());
                matcher.set(has_lost || !core.allows_quick, matcher.monitored);
                if let (peer, owed @ 1..) = matcher.take_owed() {
                    core.unhold(peer, owed);
                }
                let wants_exact = matcher.wants_exact;
                self.set_exact(core, id, wants_exact);
            }
        }
        self.gauge(core);
    }

    /// Gives the meters this lane's levels.
    #[inline(never)]
    pub(super) fn gauge(&mut self, core: &Core) {
        if self.observer.levels.is_some() {
            let (posted, unexpected) = self.matchers.iter().fold((0, 0), |(posted, unexpected), matcher| {
                (posted + matcher.ordered.receive_count(), unexpected + matcher.ordered.message_count())
            });
            self.set_levels([posted, unexpected, core.unmatched_bytes()]);
        }
    }

    pub(super) fn set_levels(&mut self, new: [usize; 3]) {
        if let Some(levels) = &mut self.observer.levels {
            (0..LEVELS.len()).for_each(|at| LEVELS[at].shift(levels[at], new[at]));
            *levels = new;
        }
    }

    /// A receive has found no message.
    #[inline(always)]
    pub(super) fn note_posted(&mut self, core: &Core, request: Request) {
        if self.observer.is_present {
            self.trace(|tracer| tracer.waits(request));
            self.gauge(core);
        }
    }

    /// The first frame of a send, of this `kind`, has been written.
    #[inline(always)]
    pub(super) fn note_sent(&mut self, network: &mut Network, it: (Request, Address, u8), buffer: &Buffer) {
        if self.observer.is_present {
            self.trace(|tracer| tracer.sent(it.0, it.1, buffer));
            count_send(network, it.1, it.2, buffer.len());
        }
    }

    /// The first frame of a message has come. Returns what a trace wants kept with it.
    #[inline(always)]
    pub(super) fn note_arrived(&mut self, core: &mut Core, context: u32, summary: &Summary) -> u32 {
        if !self.observer.is_present {
            return 0;
        }
        Meter::MessagesArrived.add(1);
        Meter::BytesArrived.add(summary.len);
        tell(core, Happening::Arrival, context, summary);
        self.trace(|tracer| tracer.arrived(summary.peer)).unwrap_or(0)
    }

    /// A receive has met its message.
    #[inline(always)]
    pub(super) fn note_met(&mut self, core: &mut Core, request: Request, summary: &Summary) {
        if self.observer.is_present {
            self.trace(|tracer| tracer.met(request, summary));
            self.gauge(core);
            tell(core, Happening::Match, request.body().context.get(), summary);
        }
    }
}

#[inline(never)]
fn count_send(network: &mut Network, address: Address, kind: u8, len: usize) {
    let by_protocol = match kind {
        EAGER | SYNCHRONOUS => [Meter::EagerMessages, Meter::EagerBytes],
        _ => [Meter::RendezvousMessages, Meter::RendezvousBytes],
    };
    for [messages, bytes] in [by_protocol, network.meters(address.peer)] {
        messages.add(1);
        bytes.add(len);
    }
    Meter::CreditStalls.add((kind == STARVED).into());
}

/// Tells the listener, once the lane has been let go, unless the message is Headway's own.
#[inline(never)]
fn tell(core: &mut Core, what: Happening, context: u32, &Summary { key, len, .. }: &Summary) {
    if let Some(listener) = headway_meters::listener().filter(|_| context & 1 == 0 && context != SHUTDOWN) {
        let (source, tag) = ((key >> 32) as u32, key as u32);
        let event = Event { what, time: Instant::now(), context, source, tag, bytes: len };
        core.outside.push(Outside::Call(Box::new(move || listener(event))));
    }
}
