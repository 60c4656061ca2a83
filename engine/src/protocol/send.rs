//! Starting a send: its first frame, which is all there is to an eager one.

use headway_transport::{Access, Committed, Key, Line, NoRoom, Peer, Region, Remote};

use super::credit::cost;
use super::frame::{
    ANNOUNCED, Announcement, EAGER, ENVELOPE, EXPOSED, Envelope, HEADER, OFFERED, SYNCHRONOUS, write_header,
};
use super::operations::{Address, Operation, OperationId, Role, SendStage};
use super::{offers, pieces};
use crate::buffer::{SHORT, copy};
use crate::lane::Lane;
use crate::request::{Request, RequestId, Stage};
use crate::{Buffer, Result};

const _: () = assert!(ENVELOPE + SHORT <= headway_transport::ONE_LINE);

/// Sends a message of at most [`SHORT`] bytes, whose credit was paid when the line was allowed.
///
/// # Safety
/// `len` bytes from `bytes` must be readable.
#[inline(always)]
pub unsafe fn send_quick(mut line: Line<'_>, context: u32, key: u64, bytes: *const u8, len: usize) {
    let room = line.room();
    // SAFETY: the envelope and the payload fit a line, and are the frame.
    unsafe {
        room.cast::<[u64; 2]>().write_unaligned([u64::from(context) | u64::from(EAGER) << 32, key]);
        // With a constant length, the commonest case needs no arithmetic.
        if len == 8 {
            copy(bytes, room.add(ENVELOPE), 8);
            return line.commit(ENVELOPE + 8);
        }
        std::hint::cold_path();
        copy(bytes, room.add(ENVELOPE), len);
        line.commit(ENVELOPE + len);
    }
}

impl Lane {
    /// Sends a message that is too long for a line and too short for pieces, if nothing is unusual.
    ///
    /// # Safety
    /// `len` bytes from `bytes` must be readable.
    #[inline(always)]
    pub unsafe fn send_medium(&mut self, address: Address, bytes: *const u8, len: usize) -> bool {
        let Address { peer, context, key, .. } = address;
        let Some(cold) = self.core.peers.all.get_mut(peer.index()).and_then(|hot| hot.cold.as_deref_mut())
        else {
            return false;
        };
        let is_usual = self.core.is_plain && !cold.outbox.has_frames() && cold.lost.is_none();
        if !is_usual
            || !(SHORT + 1..*pieces::LENGTHS.start()).contains(&len)
            || cold.account.credit < cost(len)
        {
            return false;
        }
        // SAFETY: the caller's promise; the envelope and the payload fill the frame.
        let is_sent = unsafe {
            self.network.try_send(peer, ENVELOPE + len, |room| {
                let payload = write_header(room, &Envelope { context, kind: EAGER, key });
                bytes.copy_to_nonoverlapping(payload.as_mut_ptr().cast(), len);
            })
        };
        cold.account.credit -= if is_sent { cost(len) } else { 0 };
        is_sent
    }

    /// Sends a message with its payload, if its size, the credit and the room allow.
    ///
    /// # Safety
    /// The buffer must be readable.
    #[inline]
    unsafe fn send_eager(&mut self, address: Address, buffer: &Buffer) -> Option<Result<Committed, NoRoom>> {
        let Address { peer, context, key, synchronous } = address;
        if synchronous || !self.can_carry(peer, buffer.len) {
            return None;
        }
        // SAFETY: the caller's promise.
        if unsafe { self.send_in_pieces(address, buffer) } {
            return Some(Ok(Committed::Gone));
        }
        let envelope = Envelope { context, kind: EAGER, key };
        // SAFETY: the caller's promise; the envelope and the payload fill the frame.
        let sent = unsafe {
            self.network
                .send(peer, ENVELOPE + buffer.len, |room| buffer.read(0, write_header(room, &envelope)))
        };
        if sent.is_err() {
            self.core.refund(peer, cost(buffer.len));
        }
        Some(sent)
    }

    /// Spends the credit for a first frame with `len` bytes of payload, if it may have them.
    #[inline]
    fn can_carry(&mut self, peer: Peer, len: usize) -> bool {
        len <= self.limits(peer).frame - HEADER && self.core.spend(peer, cost(len))
    }

    /// Starts a send, while quick sends are stopped. It gives no request if `blocking` and the buffer is free already.
    ///
    /// # Safety
    /// The buffer must be readable until the request is complete.
    pub unsafe fn start_send(
        &mut self,
        address: Address,
        context: u32,
        buffer: Buffer,
        blocking: bool,
    ) -> Result<Option<(Request, RequestId)>> {
        let peer = address.peer;
        self.core.check_running()?;
        let (request, id) = self.core.free.begin(&self.core.requests, 0)?;
        (request.body().stage, request.body().context) = (Stage::Elsewhere, context);
        let cold = self.core.peers.cold(peer);
        if let Some(why) = cold.lost.clone() {
            self.core.fail(request, why);
            return Ok(Some((request, id)));
        }
        let must_queue = cold.outbox.has_frames();
        let offers = !address.synchronous && self.should_offer(peer, &buffer);
        // SAFETY: the caller's promise.
        let sent = if must_queue || offers { None } else { unsafe { self.send_eager(address, &buffer) } };
        if let Some(Ok(committed)) = sent {
            self.core.trace(|tracer| tracer.sent(request, address, &buffer));
            if buffer.len <= SHORT {
                self.allow_quick_sends(peer);
            }
            if blocking {
                self.network.flush();
                self.core.free.end_plain(request, id);
                return Ok(None);
            }
            self.core.sent(request, committed);
            return Ok(Some((request, id)));
        }
        if let Err(why) = self.core.operations.reserve() {
            self.core.free.end_plain(request, id);
            return Err(why);
        }
        let send = self.core.operations.insert(Operation {
            request,
            peer,
            remaining: buffer.len,
            buffer,
            role: Role::Send { address, stage: SendStage::Queued },
            exposed: None,
            moving: None,
            failure: None,
        });
        if offers {
            self.expose_source(send);
        }
        self.core.trace(|tracer| tracer.waits(request));
        self.core.post_message(peer, send);
        Ok(Some((request, id)))
    }

    /// Writes the first frame of a send from the outbox.
    pub(super) fn write_queued(&mut self, send: OperationId) -> Result<(), NoRoom> {
        let Some(Operation { request, buffer, role: Role::Send { address, .. }, exposed, .. }) =
            self.core.operations.get(send)
        else {
            return Ok(());
        };
        let (request, buffer, address) = (*request, buffer.clone(), *address);
        let offers = exposed.is_some() && offers::LENGTHS.contains(&buffer.len);
        // SAFETY: the send is not complete.
        if !offers && let Some(sent) = unsafe { self.send_eager(address, &buffer) } {
            let committed = sent?;
            self.core.trace(|tracer| tracer.sent(request, address, &buffer));
            let operation = self.core.take_operation(send).expect("it was found above");
            operation.exposed.into_iter().for_each(|key| self.network.conceal(address.peer, key));
            self.core.sent(operation.request, committed);
            return Ok(());
        }
        let Address { peer, context, key, synchronous } = address;
        let is_paid = (synchronous || offers) && self.can_carry(peer, buffer.len);
        let carried = synchronous && is_paid;
        let exposed = if carried { None } else { self.expose_source(send) };
        let (kind, next) = match (is_paid, exposed) {
            (true, None) => (SYNCHRONOUS, SendStage::Announced),
            (true, Some(_)) => (OFFERED, SendStage::Offered),
            (false, None) => (ANNOUNCED, SendStage::Announced),
            (false, Some(_)) => (EXPOSED, SendStage::Announced),
        };
        self.core.offers.are_pending |= kind == OFFERED;
        let header = Announcement {
            envelope: Envelope { context, kind, key },
            len: buffer.len as u64,
            send,
            key: exposed.unwrap_or_default(),
        };
        let len = size_of_val(&header) + if carried { buffer.len } else { 0 };
        // SAFETY: as above; the header and the payload, if any, fill the frame.
        let sent =
            unsafe { self.network.send(peer, len, |room| buffer.read(0, write_header(room, &header))) };
        match (sent, self.core.operations.get(send)) {
            (Ok(_), Some(Operation { role: Role::Send { stage, .. }, .. })) => *stage = next,
            _ if is_paid => self.core.refund(peer, cost(buffer.len)),
            _ => {}
        }
        sent?;
        self.core.trace(|tracer| tracer.sent(request, address, &buffer));
        Ok(())
    }

    /// Lets the receiver read the buffer of `send`, where the transport works that way.
    fn expose_source(&mut self, send: OperationId) -> Option<Key> {
        let peer = self.core.operations.get(send)?.peer;
        let readable = match self.limits(peer).remote {
            Remote::Write => false,
            Remote::Read => true,
            Remote::Copy => self.core.planner.may_copy(),
        };
        let operation = self.core.operations.get(send)?;
        if readable && operation.exposed.is_none() && !operation.buffer.is_empty() {
            let region = Region { start: operation.buffer.start()?, len: operation.buffer.len };
            // SAFETY: it is concealed before the send completes.
            operation.exposed = unsafe { self.network.expose(peer, region, Access::Read, send) };
        }
        operation.exposed
    }
}
