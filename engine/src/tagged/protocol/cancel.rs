//! Cancelling: a receive is untouched or completes whole, and an unmatched send is really withdrawn. A receive that
//! its program no longer wants gives its message back.

use std::any::Any;

use headway_transport::{Buffer, Peer};

use super::arrival::{Arrival, Payload, Summary};
use super::frame::{self, WITHDRAW, WITHDRAWN};
use super::state::{Incoming, Phase, RECEIVING, SENDING, Sending, Tagged};
use crate::core::{Core, Header, Outside, Request};
use crate::error::{Error, ErrorKind};
use crate::status::Status;

impl Tagged {
    /// Cancels a pending request, if it can still be cancelled.
    pub fn call_back(&mut self, core: &mut Core, request: Request) {
        match request.body().stage.get() {
            SENDING => {
                self.trace(|tracer| tracer.cancels(request));
                self.withdraw(core, request.body().link.get());
            }
            RECEIVING => {}
            _ if self.unpost(request) => core.complete_cancelled(request),
            _ => {}
        }
    }

    /// Calls the send `id` back, unless its bytes have begun to move.
    pub fn withdraw(&mut self, core: &mut Core, id: u64) {
        let Some(send) = self.outgoing.get(id) else { return };
        let peer = send.address.peer;
        match (send.stage, send.source) {
            (Sending::Queued, source) => {
                send.stage = Sending::Withdrawn;
                match source {
                    Some(source) => core.take_back(source.id),
                    None => self.end_send(core, id, Ok(())),
                }
            }
            (Sending::Announced(_), Some(source)) if core.untouched(peer, source.id).is_some() => {
                send.stage = Sending::Withdrawing;
                core.post(peer, send.address.header(WITHDRAW, source));
            }
            _ => {}
        }
    }

    pub(super) fn on_withdraw(&mut self, core: &mut Core, peer: Peer, mut header: Header) {
        let (key, source) = frame::read(header);
        let unfetched = self.unfetched.get(&(peer, source.id)).and_then(|&id| self.incoming.get(id));
        let serial = unfetched.map(|incoming| incoming.summary.serial);
        let is_it = |it: &Summary| (it.peer, it.send) == (peer, source.id) || Some(it.serial) == serial;
        let is_gone = match self.matchers.get(header.small).and_then(|it| it.remove_message(key, is_it)) {
            Some(Arrival { payload: Payload::Incoming(id), .. }) => {
                self.remove_incoming(core, id);
                true
            }
            other => {
                other.into_iter().for_each(|arrival| self.discard(core, arrival));
                self.discarded.remove(&(peer, source.id))
            }
        };
        if is_gone {
            header.kind = WITHDRAWN;
            core.post(peer, header);
        }
    }

    pub(super) fn on_withdrawn(&mut self, core: &mut Core, peer: Peer, lent: u64) -> Option<()> {
        let owner = core.untouched(peer, lent).filter(|owner| owner.protocol == Self::ID)?;
        self.outgoing.get(owner.number).filter(|send| send.stage == Sending::Withdrawing)?.stage =
            Sending::Withdrawn;
        core.take_back(lent);
        Some(())
    }

    /// Ends a receive into `buffer`, which `keep` owns. A message that it has met waits for the next receive, in
    /// its old place among the others.
    ///
    /// # Safety
    /// The buffer must be the receive's, and stay valid until `keep` is dropped.
    pub unsafe fn give_back(
        &mut self,
        core: &mut Core,
        request: Request,
        buffer: Buffer,
        keep: Box<dyn Any + Send>,
    ) {
        let (body, mut keep) = (request.body(), Some(keep));
        let Status { cancelled, error, bytes, source, .. } = request.status(request.id());
        // A message that was too short for this receive is whole, and may suit the next.
        let error = error.filter(|error| error.kind() != ErrorKind::Count);
        let id = if request.is_complete() {
            (!cancelled && source != Status::NONE).then(|| {
                // Where order is waived, a receive may have been given no serial.
                let (key, serial) = (body.key.get(), body.link.get().min(self.serial));
                let summary = Summary { key, len: bytes, send: 0, serial, peer: Peer(0), sequence: 0 };
                let mut incoming = Incoming { failure: error, ..Incoming::new(summary, Phase::Arrived) };
                match incoming.make_home(bytes) {
                    // SAFETY: the caller's promise, and the home is new.
                    true => unsafe { buffer.copy_to(&incoming.buffer, bytes) },
                    false => {
                        incoming.home = Some(Box::new(()));
                        incoming.failure = Some(Error::no_memory("a message whose receive was dropped"));
                    }
                }
                self.incoming.insert(incoming)
            })
        } else {
            let id = (body.stage.get() == RECEIVING).then(|| body.link.get());
            if let Some(incoming) = id.and_then(|id| self.incoming.get(id)) {
                (incoming.receive, incoming.failure) = (None, error.or(incoming.failure.take()));
                incoming.home = incoming.home.take().or_else(|| keep.take());
            }
            assert!(id.is_some() || self.unpost(request), "a pending receive is posted or has met a message");
            core.complete_cancelled(request);
            id
        };
        core.outside.extend(keep.map(Outside::Drop));
        if let Some((id, incoming)) = id.and_then(|id| Some((id, self.incoming.get(id)?))) {
            incoming.is_given_back = true;
            let summary = Summary { send: 0, ..incoming.summary };
            self.restore(core, body.context.get(), Arrival { summary, payload: Payload::Incoming(id) });
        }
    }

    /// Matches a message that has been taken out of `context`, or puts it back in its old place.
    pub fn restore(&mut self, core: &mut Core, context: u32, arrival: Arrival) {
        let Some(matcher) = self.matchers.get(context).filter(|matcher| !matcher.is_exact) else {
            return self.arrive(core, context, arrival);
        };
        let Summary { key, serial, .. } = arrival.summary;
        if let Some(request) = matcher.take_receive(key) {
            return self.meet(core, request, arrival);
        }
        matcher.ordered.restore_message(key, arrival, |other| other.summary.serial > serial);
        self.answer_probes(core, context);
    }
}
