//! Messages that could go eagerly, but are only announced, because the ring to their peer is slow: both ends.
//!
//! A program may count on such a send ending before its receive is posted. So the sender pays credit as for
//! an eager one, and once it has waited a while for the match, it sends the payload after all.

use std::collections::HashMap;

use headway_settings::SingleCopy;
use headway_transport::{Key, NoRoom, Peer};

use super::arrival::{Arrival, Payload, Summary};
use super::credit::cost;
use super::frame::{Control, HEADER, write_header};
use super::operations::{Operation, OperationId, Role, SendStage};
use crate::Buffer;
use crate::lane::{Core, Lane};
use crate::request::Request;

/// The lengths of the messages that may be offered. Below them, the system call costs what it saves.
pub const LENGTHS: std::ops::RangeInclusive<usize> = 32 << 10..=64 << 10;

/// Keeps offers from a peer that is often slow to answer them.
#[derive(Default)]
pub struct Respite {
    /// How many more messages go eagerly.
    left: u8,
    /// The same after the next late answer. Each of those doubles it, and each offer takes one off.
    next: u8,
}

impl Respite {
    fn begin(&mut self) {
        (self.left, self.next) = (self.next, self.next.saturating_add(2).saturating_mul(2));
    }

    fn allows_offer(&mut self) -> bool {
        let is_over = self.left == 0;
        let count = if is_over { &mut self.next } else { &mut self.left };
        *count = count.saturating_sub(1);
        is_over
    }
}

pub struct Offers {
    setting: SingleCopy,
    /// Whether any send may be in the stage `Offered`.
    pub(super) are_pending: bool,
    /// The offers that no receive has met, by peer and send: their length, and their payload once it has come.
    unmatched: HashMap<(Peer, u64), (usize, Option<Payload>)>,
}

impl Offers {
    pub fn new(setting: SingleCopy) -> Self {
        Self { setting, are_pending: false, unmatched: HashMap::new() }
    }
}

impl Lane {
    /// Whether to offer a message, if its buffer can be exposed.
    #[inline]
    pub(super) fn should_offer(&mut self, peer: Peer, buffer: &Buffer) -> bool {
        if !LENGTHS.contains(&buffer.len) || buffer.start().is_none() {
            return false;
        }
        let cold = self.core.peers.cold(peer);
        match self.core.offers.setting {
            SingleCopy::Never => false,
            SingleCopy::Always => true,
            SingleCopy::Auto => {
                !self.core.planner.is_crowded && cold.stores.avoids_ring() && cold.respite.allows_offer()
            }
        }
    }

    /// Writes the payload of an offered send, unless it has been matched or cancelled meanwhile.
    pub(super) fn write_late(&mut self, send: OperationId) -> Result<(), NoRoom> {
        let Some(Operation { peer, buffer, role: Role::Send { stage: SendStage::Announced, .. }, .. }) =
            self.core.operations.get(send)
        else {
            return Ok(());
        };
        let header = Control::Late { send }.encode();
        // SAFETY: the send is not complete; the header and the payload fill the frame.
        unsafe {
            self.network.send(*peer, HEADER + buffer.len, |room| buffer.read(0, write_header(room, &header)))
        }
        .map(drop)
    }
}

impl Core {
    /// Queues the payloads of the offers that have had no answer.
    pub fn follow_up_offers(&mut self) {
        if !std::mem::take(&mut self.offers.are_pending) {
            return;
        }
        let sends: Vec<_> = self.operations.iter().map(|(send, _)| send).collect();
        for send in sends {
            if let Some(Operation {
                peer, role: Role::Send { stage: stage @ SendStage::Offered, .. }, ..
            }) = self.operations.get(send)
            {
                *stage = SendStage::Announced;
                let peer = *peer;
                self.peers.cold(peer).respite.begin();
                self.post_late(peer, send);
            }
        }
    }

    pub(super) fn on_offer(&mut self, context: u32, summary: Summary, source: Key) -> Option<()> {
        LENGTHS.contains(&summary.len).then_some(())?;
        self.hold(summary.peer, cost(summary.len));
        self.offers.unmatched.insert((summary.peer, summary.send), (summary.len, None));
        self.on_arrival(context, Arrival { summary, payload: Payload::Offered(source) });
        Some(())
    }

    /// A `Late` frame. If a receive has met the offer, the rendezvous ends the send.
    pub(super) fn on_late(&mut self, peer: Peer, send: u64, bytes: &[u8]) -> Option<()> {
        if let Some((len, place)) = self.offers.unmatched.get_mut(&(peer, send)) {
            (*len == bytes.len() && place.is_none()).then_some(())?;
            *place = Some(self.store.keep(bytes));
        } else if !self.discarded.remove(&(peer, send)) {
            return Some(());
        }
        self.post_control(peer, Control::Taken { send, len: bytes.len() as u64 });
        Some(())
    }

    /// Whether the sender has been told that this offer is taken, and so cannot have it back.
    pub(super) fn has_late_payload(&self, peer: Peer, send: u64) -> bool {
        matches!(self.offers.unmatched.get(&(peer, send)), Some((_, Some(_))))
    }

    /// Forgets an offer, and gives its payload if that has come.
    pub(super) fn end_offer(&mut self, summary: Summary) -> Option<Payload> {
        let (len, payload) = self.offers.unmatched.remove(&(summary.peer, summary.send))?;
        payload.filter(|_| len == summary.len)
    }

    /// A receive has met an offer.
    pub(super) fn meet_offer(&mut self, request: Request, summary: Summary, source: Key) {
        match self.end_offer(summary) {
            Some(payload) => {
                self.hand_over(request, Arrival { summary: Summary { send: 0, ..summary }, payload })
            }
            None => {
                self.unhold(summary.peer, cost(summary.len));
                self.begin_rendezvous(request, summary, Some(source));
            }
        }
    }
}
