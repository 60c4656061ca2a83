//! Frames as they arrive.

use headway_matching::Pattern;
use headway_transport::{Flow, Key, Peer, SHORT, copy};
use zerocopy::FromBytes;

use super::arrival::{Arrival, Payload, Summary};
use super::deliver::{deliver, mark_received, try_fill};
use super::frame::{
    self, ANNOUNCED, BEGUN, EAGER, Envelope, FETCHABLE, PIECE, STARVED, SYNCHRONOUS, URGE, WITHDRAW,
    WITHDRAWN,
};
use super::post::acknowledge;
use super::state::Tagged;
use crate::core::{BOOKKEEPING, Core, EAGER_LIMIT, Header, Request, cost};

/// The bits that no message's key has.
const WILDCARDS: u64 = Pattern::ANY_SOURCE | Pattern::ANY_TAG;

impl Tagged {
    /// The straight line: takes `frame`, of whatever protocol, if it is a short eager message.
    #[inline(always)]
    pub fn on_short(&mut self, core: &mut Core, peer: Peer, frame: &[u8]) -> Option<Flow> {
        let (envelope, bytes) = Envelope::read_from_prefix(frame).ok()?;
        self.take_short(core, peer, envelope, bytes)
    }

    #[inline(always)]
    pub(super) fn take_short(
        &mut self,
        core: &mut Core,
        peer: Peer,
        Envelope { context, kind, key }: Envelope,
        bytes: &[u8],
    ) -> Option<Flow> {
        if kind != self.quick_kind || bytes.len() > SHORT || key & WILDCARDS != 0 {
            return None;
        }
        self.serial += 1;
        let Some(request) = self.matchers.take_receive(context, key) else {
            self.leave_short(core, peer, context, key, bytes);
            return Some(Flow::More);
        };
        match try_fill(request, key, bytes) {
            true => mark_received(request, self.serial),
            false => self.deliver_short(core, request, key, bytes),
        }
        core.consumed(peer, BOOKKEEPING);
        Some(if Some(request) == core.focus { Flow::Enough } else { Flow::More })
    }

    /// The message that has been counted last.
    #[inline(always)]
    fn latest(&self, peer: Peer, key: u64, len: usize) -> Summary {
        Summary { key, len, send: 0, serial: self.serial, sequence: 0, peer }
    }

    #[inline(never)]
    fn deliver_short(&mut self, core: &mut Core, request: Request, key: u64, bytes: &[u8]) {
        deliver(core, request, &self.latest(Peer(0), key, bytes.len()), bytes);
    }

    #[inline(never)]
    fn leave_short(&mut self, core: &mut Core, peer: Peer, context: u32, key: u64, bytes: &[u8]) {
        let summary = self.latest(peer, key, bytes.len());
        core.hold(peer, BOOKKEEPING);
        match self.matchers.get(context).and_then(|matcher| matcher.leave_short_message(summary)) {
            // SAFETY: the message is short.
            Some(place) => unsafe { copy(bytes.as_ptr(), place.as_mut_ptr(), bytes.len()) },
            None => self.keep(core, context, summary, bytes),
        }
    }

    /// Copies a message for which no receive was found, and leaves it.
    #[inline(never)]
    fn keep(&mut self, core: &mut Core, context: u32, summary: Summary, bytes: &[u8]) {
        let payload = self.store.keep(bytes);
        self.leave(core, context, Arrival { summary, payload });
    }

    /// Acts on any frame, or returns `None` if it is malformed.
    #[inline(always)]
    pub fn on_any(&mut self, core: &mut Core, peer: Peer, frame: &[u8]) -> Option<()> {
        let (envelope @ Envelope { context, kind, .. }, bytes) = Envelope::read_from_prefix(frame).ok()?;
        if kind == EAGER.into() {
            return self.on_eager(core, peer, envelope, bytes);
        }
        let (header, bytes) = Header::read(frame)?;
        let (key, source) = frame::read(header);
        match header.kind {
            PIECE => self.on_piece(core, peer, bytes)?,
            BEGUN if source.len <= EAGER_LIMIT => {
                let summary = self.summarize(core, (peer, context), key, source.len, 0)?;
                self.on_begun(core, context, summary, bytes)?;
            }
            _ if source.id == 0 || source.len > isize::MAX as usize => return None,
            SYNCHRONOUS if bytes.len() == source.len => {
                let summary = self.summarize(core, (peer, context), key, source.len, source.id)?;
                self.on_whole(core, context, summary, bytes);
            }
            _ if !bytes.is_empty() => return None,
            ANNOUNCED => {
                let summary = self.summarize(core, (peer, context), key, source.len, source.id)?;
                self.arrive(core, context, Arrival { summary, payload: Payload::Remote(source.key) });
            }
            FETCHABLE | STARVED if source.len <= EAGER_LIMIT => {
                let summary = self.summarize(core, (peer, context), key, source.len, source.id)?;
                self.on_fetchable(core, context, summary, source.key);
                if header.kind == STARVED {
                    self.on_urge(core, peer, source.id);
                    core.relieve(peer, cost(source.len));
                }
            }
            URGE => self.on_urge(core, peer, source.id),
            WITHDRAW => self.on_withdraw(core, peer, header),
            WITHDRAWN => self.on_withdrawn(core, peer, source.id)?,
            _ => return None,
        }
        Some(())
    }

    #[inline(always)]
    pub(super) fn on_eager(
        &mut self,
        core: &mut Core,
        peer: Peer,
        Envelope { context, key, .. }: Envelope,
        bytes: &[u8],
    ) -> Option<()> {
        let summary = self.summarize(core, (peer, context), key, bytes.len(), 0)?;
        self.on_whole(core, context, summary, bytes);
        Some(())
    }

    /// Counts a new message, unless its key is malformed.
    #[inline(always)]
    fn summarize(
        &mut self,
        core: &mut Core,
        (peer, context): (Peer, u32),
        key: u64,
        len: usize,
        send: u64,
    ) -> Option<Summary> {
        self.serial += 1;
        let summary = (key & WILDCARDS == 0).then(|| Summary { send, ..self.latest(peer, key, len) })?;
        Some(Summary { sequence: self.note_arrived(core, context, &summary), ..summary })
    }

    /// A message that came with its payload.
    #[inline(always)]
    pub(super) fn on_whole(&mut self, core: &mut Core, context: u32, summary: Summary, bytes: &[u8]) {
        if let Some(request) = self.matchers.take_receive(context, summary.key) {
            self.note_met(core, request, &summary);
            deliver(core, request, &summary, bytes);
            acknowledge(core, &summary);
            core.consumed(summary.peer, cost(bytes.len()));
        } else {
            core.hold(summary.peer, cost(bytes.len()));
            self.keep(core, context, summary, bytes);
        }
    }

    fn on_fetchable(&mut self, core: &mut Core, context: u32, summary: Summary, key: Option<Key>) {
        match self.matchers.take_receive(context, summary.key) {
            Some(request) => self.meet(core, request, Arrival { summary, payload: Payload::Remote(key) }),
            None => {
                let payload = Payload::Incoming(self.add_unfetched(summary, key));
                self.leave(core, context, Arrival { summary: Summary { send: 0, ..summary }, payload });
            }
        }
    }
}
