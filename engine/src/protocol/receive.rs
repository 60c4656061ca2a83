//! Frames as they arrive, and the meeting of a message with its receive.

use headway_matching::Pattern;
use headway_transport::{Flow, Peer, Sink};
use zerocopy::FromBytes;

use super::arrival::{Arrival, Payload, Summary};
use super::credit::{BOOKKEEPING, cost};
use super::frame::{ANNOUNCED, Announcement, Control, EAGER, EXPOSED, Envelope, OFFERED, SYNCHRONOUS};
use crate::buffer::{SHORT, copy};
use crate::lane::Core;
use crate::request::Request;
use crate::{Error, ErrorKind};

/// The bits that no message's key has.
const WILDCARDS: u64 = Pattern::ANY_SOURCE | Pattern::ANY_TAG;

impl Sink for Core {
    #[inline(always)]
    fn frame(&mut self, peer: Peer, frame: &[u8]) -> Flow {
        // The straight line: a short message.
        let Ok((Envelope { context, kind, key }, bytes)) = Envelope::read_from_prefix(frame) else {
            return Flow::Malformed;
        };
        if kind != self.quick_kind || bytes.len() > SHORT || key & WILDCARDS != 0 {
            return self.any_frame(peer, frame);
        }
        let Some(request) = self.spaces.take_receive(context, key) else {
            return self.on_short_unexpected(peer, context, key, bytes);
        };
        let body = request.body();
        if request.has_extra() || bytes.len() > body.len {
            self.deliver(request, key, bytes);
        } else {
            (body.key, body.len) = (key, bytes.len());
            // SAFETY: the receive's buffer is contiguous, writable and long enough.
            unsafe { copy(bytes.as_ptr(), body.base, bytes.len()) };
            request.mark_complete();
        }
        self.consumed(peer, BOOKKEEPING);
        if Some(request) == self.focus { Flow::Enough } else { Flow::More }
    }

    fn transferred(&mut self, token: u64) {
        self.moved(token, true);
    }

    fn landed(&mut self, token: u64, len: usize) {
        self.account(token, len);
    }

    fn lost(&mut self, peer: Peer, why: headway_transport::Error) {
        self.lose(peer, &why);
    }
}

impl Core {
    #[inline(never)]
    fn on_short_unexpected(&mut self, peer: Peer, context: u32, key: u64, bytes: &[u8]) -> Flow {
        self.serial += 1;
        let summary = Summary { key, len: bytes.len(), send: 0, serial: self.serial, sequence: 0, peer };
        self.hold(peer, BOOKKEEPING);
        match self.spaces.get(context).and_then(|space| space.leave_short_message(summary)) {
            // SAFETY: the message is short.
            Some(place) => unsafe { copy(bytes.as_ptr(), place.as_mut_ptr(), bytes.len()) },
            None => self.keep(context, summary, bytes),
        }
        Flow::More
    }

    /// Copies a message for which no receive was found, and leaves it.
    #[inline(never)]
    fn keep(&mut self, context: u32, summary: Summary, bytes: &[u8]) {
        let payload = self.store.keep(bytes);
        self.leave(context, Arrival { summary, payload });
    }

    #[inline(never)]
    fn any_frame(&mut self, peer: Peer, frame: &[u8]) -> Flow {
        match self.dispatch(peer, frame) {
            None => Flow::Malformed,
            Some(()) if self.focus.is_some_and(Request::is_complete) => Flow::Enough,
            Some(()) => Flow::More,
        }
    }

    /// Acts on a frame, or returns `None` if it is malformed.
    #[inline(always)]
    fn dispatch(&mut self, peer: Peer, frame: &[u8]) -> Option<()> {
        let (Envelope { context, kind, key }, rest) = Envelope::read_from_prefix(frame).ok()?;
        if kind > SYNCHRONOUS && kind != OFFERED {
            let (control, bytes) = Control::decode(frame)?;
            return self.on_control(peer, control, bytes);
        }
        let summary = self.summarize(peer, key, rest.len())?;
        if kind == EAGER {
            self.on_whole(context, summary, rest);
            return Some(());
        }
        let (announcement, bytes) = Announcement::read_from_prefix(frame).ok()?;
        let summary = Summary { len: announcement.len as usize, send: announcement.send, ..summary };
        match kind {
            _ if summary.send == 0 || summary.len > isize::MAX as usize => return None,
            SYNCHRONOUS if bytes.len() == summary.len => self.on_whole(context, summary, bytes),
            ANNOUNCED | EXPOSED if bytes.is_empty() => {
                self.welcome(peer);
                let payload = Payload::Remote((kind == EXPOSED).then_some(announcement.key));
                self.on_arrival(context, Arrival { summary, payload });
            }
            OFFERED if bytes.is_empty() => self.on_offer(context, summary, announcement.key)?,
            _ => return None,
        }
        Some(())
    }

    /// Counts a new message, unless its key is malformed.
    #[inline(always)]
    fn summarize(&mut self, peer: Peer, key: u64, len: usize) -> Option<Summary> {
        if key & WILDCARDS != 0 {
            return None;
        }
        self.serial += 1;
        let sequence = self.trace(|tracer| tracer.arrived(peer)).unwrap_or(0);
        Some(Summary { key, len, send: 0, serial: self.serial, peer, sequence })
    }

    fn on_control(&mut self, peer: Peer, control: Control, bytes: &[u8]) -> Option<()> {
        match control {
            Control::Pull { send, receive, offset, len, key } => {
                self.on_pull(peer, send, receive, offset as usize, len as usize, key)
            }
            Control::Taken { send, len } => self.on_taken(peer, send, len as usize),
            Control::Data { receive, offset } => self.on_data(peer, receive, offset as usize, bytes),
            Control::Wrote { receive, len } => self.on_wrote(peer, receive, len as usize),
            Control::Withdraw { send, context, key } => {
                self.on_withdraw(peer, send, context, key);
                Some(())
            }
            Control::Withdrawn { send } => self.on_withdrawn(peer, send),
            Control::Credit { bytes } => self.on_credit(peer, bytes),
            Control::Begun { context, key, len } => {
                let summary = self.summarize(peer, key, len as usize)?;
                self.on_begun(context, summary, bytes)
            }
            Control::Piece => self.on_piece(peer, bytes),
            Control::Late { send } => self.on_late(peer, send, bytes),
        }
    }

    /// A message that came with its payload.
    #[inline(always)]
    pub(super) fn on_whole(&mut self, context: u32, summary: Summary, bytes: &[u8]) {
        if let Some(request) = self.spaces.take_receive(context, summary.key) {
            self.trace(|tracer| tracer.met(request, &summary));
            self.deliver(request, summary.key, bytes);
            self.acknowledge(summary);
            self.consumed(summary.peer, cost(bytes.len()));
        } else {
            self.hold(summary.peer, cost(bytes.len()));
            self.keep(context, summary, bytes);
        }
    }

    /// A message that no longer depends on its frame.
    pub(super) fn on_arrival(&mut self, context: u32, arrival: Arrival) {
        match self.spaces.take_receive(context, arrival.summary.key) {
            Some(request) => self.meet(request, arrival),
            None => self.leave(context, arrival),
        }
    }

    /// Leaves a message for which no receive was found.
    #[inline(always)]
    pub fn leave(&mut self, context: u32, arrival: Arrival) {
        let Some(space) = self.spaces.get(context) else { return self.discard(arrival) };
        let has_probes = !space.probes.is_empty();
        if let Some((request, arrival)) = space.leave_message(arrival) {
            self.meet(request, arrival);
        } else if has_probes {
            self.answer_probes(context);
        }
    }

    /// Gives a message that has waited, or whose bytes are still remote, to its receive.
    #[inline]
    pub fn meet(&mut self, request: Request, arrival: Arrival) {
        let summary = arrival.summary;
        self.trace(|tracer| tracer.met(request, &summary));
        match arrival.payload {
            Payload::Remote(source) => self.begin_rendezvous(request, summary, source),
            Payload::Offered(source) => self.meet_offer(request, summary, source),
            _ => self.hand_over(request, arrival),
        }
    }

    /// Completes a receive with a message that was held.
    #[inline]
    pub(super) fn hand_over(&mut self, request: Request, arrival: Arrival) {
        let summary = arrival.summary;
        match arrival.bytes() {
            Some(bytes) => self.deliver(request, summary.key, bytes),
            None => self.fail(request, Error::no_memory("a message that arrived before its receive")),
        }
        self.acknowledge(summary);
        self.unhold(summary.peer, cost(summary.len));
        self.store.recycle(arrival.payload);
    }

    /// Tells a synchronous sender of the match.
    #[inline(always)]
    fn acknowledge(&mut self, summary: Summary) {
        if summary.send != 0 {
            self.post_control(summary.peer, Control::Taken { send: summary.send, len: summary.len as u64 });
        }
    }

    /// Completes a receive with a whole message.
    #[inline(never)]
    fn deliver(&mut self, request: Request, key: u64, bytes: &[u8]) {
        let buffer = request.take_buffer();
        let len = note_message(request, key, bytes.len());
        // SAFETY: the receive's buffer is writable and has room for `len` bytes.
        unsafe { buffer.write(0, &bytes[..len]) };
        self.complete(request);
    }
}

/// Records in a receive's status the message of `len` bytes that it has met, and returns how many fit.
#[inline(always)]
pub fn note_message(request: Request, key: u64, len: usize) -> usize {
    let room = request.body().len;
    if len > room {
        request.extra().error = Some(truncated(key, len, room));
    }
    let body = request.body();
    (body.key, body.len) = (key, len.min(room));
    body.len
}

#[cold]
fn truncated(key: u64, len: usize, room: usize) -> Error {
    let (source, tag) = (key >> 32, key as u32);
    let message = format_args!(
        "the message from rank {source} with tag {tag} has {len} bytes, but the receive has room for {room}"
    );
    Error::new(ErrorKind::Truncated, message)
}
