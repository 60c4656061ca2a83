//! Starting a send: its first frame, which is all there is to an eager one.

use headway_transport::{Buffer, Committed, Eager, HEADER, Network, NoRoom};
use zerocopy::IntoBytes;

use super::frame::{
    ANNOUNCED, Address, BEGUN, EAGER, Envelope, FETCHABLE, ID, PIECE, STARVED, SYNCHRONOUS, URGE,
};
use super::state::{OUTGOING, Outgoing, SENDING, Sending, Tagged};
use crate::core::{Core, EAGER_LIMIT, Header, RequestId, Stage, Ticket, cost};
use crate::error::Result;

/// Why a message has not gone eagerly.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    MustQueue,
    Declined,
    NoCredit,
    NoRoom(NoRoom),
}

/// Sends a message with its payload, if its transport, the credit and the room allow.
///
/// # Safety
/// The buffer must be readable.
#[inline(always)]
unsafe fn send_eager(
    credit: &mut usize,
    network: &mut Network,
    address: Address,
    buffer: &Buffer,
) -> Result<Committed, Refusal> {
    let (Address { peer, context, key, .. }, len) = (address, buffer.len());
    let left = credit.checked_sub(cost(len));
    let committed = match network.eager(peer, buffer) {
        Eager::Declined => return Err(Refusal::Declined),
        _ if left.is_none() => return Err(Refusal::NoCredit),
        Eager::Whole => {
            let envelope = Envelope { context, kind: EAGER.into(), key };
            // SAFETY: the caller's promise.
            unsafe { network.send_part(peer, envelope.as_bytes(), buffer, 0..len) }
                .map_err(Refusal::NoRoom)?
        }
        Eager::Pieces(ends) => {
            let mut header = Header::new(ID, BEGUN, context, [key, len as u64]);
            let (mut start, mut committed) = (0, Committed::Gone);
            for &end in ends {
                // SAFETY: the caller's promise.
                committed =
                    unsafe { network.send_part(peer, header.as_bytes(), buffer, start..len.min(end)) }
                        .inspect_err(|why| assert_eq!(*why, NoRoom::Lost, "the transport has promised room"))
                        .map_err(Refusal::NoRoom)?;
                (header.kind, start) = (PIECE, end);
            }
            committed
        }
    };
    *credit = left.unwrap_or(0);
    Ok(committed)
}

/// Sends a standard message eagerly and with no request, unless something must go first or be told.
///
/// # Safety
/// The buffer must be readable.
#[inline(always)]
pub unsafe fn send_now(
    core: &mut Core,
    network: &mut Network,
    address: Address,
    buffer: &Buffer,
) -> Result<Committed, Refusal> {
    let endpoint = core.peers.all.get_mut(address.peer).and_then(|hot| hot.endpoint.as_deref_mut());
    let is_plain = core.allows_quick && !address.is_synchronous;
    let endpoint = endpoint
        .filter(|it| is_plain && it.frames.is_empty() && it.lost.is_none())
        .ok_or(Refusal::MustQueue)?;
    // SAFETY: the caller's promise.
    unsafe { send_eager(&mut endpoint.credit, network, address, buffer) }
}

impl Tagged {
    /// Queues a send in this rank's `context`, which has met with `refusal`.
    ///
    /// # Safety
    /// The buffer must be readable until the request is complete.
    pub unsafe fn queue_send(
        &mut self,
        core: &mut Core,
        (address, context): (Address, u32),
        buffer: Buffer,
        refusal: Refusal,
    ) -> Result<RequestId> {
        self.outgoing.reserve()?;
        let (request, id) = core.begin(0)?;
        request.body().context.set(context);
        if let Some(why) = core.peers.loss(address.peer).cloned() {
            core.fail(request, why);
            return Ok(id);
        }
        let (stage, is_declined) = (Sending::Queued, refusal == Refusal::Declined);
        let number =
            self.outgoing.insert(Outgoing { request, address, buffer, stage, is_declined, source: None });
        request.place(SENDING, number);
        self.trace(|tracer| tracer.waits(request));
        core.post_ticket(address.peer, Ticket { protocol: ID, kind: OUTGOING, number });
        Ok(id)
    }

    /// Writes the first frame of a queued send, unless that has been cancelled.
    pub fn write_first(
        &mut self,
        core: &mut Core,
        network: &mut Network,
        ticket: Ticket,
    ) -> Result<(), NoRoom> {
        let Some(send) = self.outgoing.get(ticket.number).filter(|send| send.stage == Sending::Queued) else {
            return Ok(());
        };
        let (request, address, buffer) = (send.request, send.address, send.buffer.clone());
        let (peer, len) = (address.peer, buffer.len());
        let credit = &mut core.peers.endpoint(peer).credit;
        if !address.is_synchronous && !send.is_declined && send.source.is_none() {
            // SAFETY: the send is not complete.
            match unsafe { send_eager(credit, network, address, &buffer) } {
                Ok(committed) => {
                    self.note_sent(network, (request, address, EAGER), &buffer);
                    self.outgoing.remove(ticket.number);
                    request.body().stage.set(Stage::ELSEWHERE);
                    core.sent(request, committed);
                    return Ok(());
                }
                Err(Refusal::NoRoom(why)) => return Err(why),
                Err(refusal) => send.is_declined = refusal == Refusal::Declined,
            }
        }
        let kind = match address.is_synchronous {
            true if len <= network.limits(peer).frame - HEADER && cost(len) <= *credit => SYNCHRONOUS,
            false if len <= EAGER_LIMIT && send.is_declined => FETCHABLE,
            false if len <= EAGER_LIMIT => STARVED,
            _ => ANNOUNCED,
        };
        // SAFETY: the send ends with its move.
        let lend = || unsafe { core.lend(network, peer, buffer.clone(), ticket, kind != SYNCHRONOUS) };
        let header = address.header(kind, *send.source.get_or_insert_with(lend));
        if kind == SYNCHRONOUS {
            // SAFETY: the send is not complete.
            unsafe { network.send_part(peer, header.as_bytes(), &buffer, 0..len) }?;
            core.peers.endpoint(peer).credit -= cost(len);
        } else {
            network.send_bytes(peer, header.as_bytes())?;
        }
        send.stage = Sending::Announced(kind);
        self.unurged.extend((kind == FETCHABLE).then_some(ticket.number));
        self.note_sent(network, (request, address, kind), &buffer);
        Ok(())
    }

    /// Has the fetchable sends that are still unmatched fetched: a program may count on their ending first.
    pub fn urge(&mut self, core: &mut Core) {
        for id in self.unurged.drain(..) {
            if let Some(&mut Outgoing { address, source: Some(source), .. }) = self.outgoing.get(id)
                && core.untouched(address.peer, source.id).is_some()
            {
                core.post(address.peer, address.header(URGE, source));
            }
        }
    }

    /// Completes the send `id`.
    pub fn end_send(&mut self, core: &mut Core, id: u64, outcome: Result<()>) {
        let Some(Outgoing { request, address, stage, .. }) = self.outgoing.remove(id) else { return };
        if self.outgoing.is_empty() {
            self.unurged.clear();
        }
        match outcome {
            _ if stage == Sending::Withdrawn => {
                self.trace(|tracer| tracer.withdrawn(request, address.peer));
                core.complete_cancelled(request);
            }
            Ok(()) => core.complete(request),
            Err(why) => core.fail(request, why),
        }
    }
}
