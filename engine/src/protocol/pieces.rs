//! Eager messages in pieces, so that the receiver copies one out while the sender copies the next in: both ends.
//!
//! The sender writes all the pieces at once, so no other message of its own comes between them. Each has a
//! whole header, which aligns its payload to a cache line.

use headway_transport::Peer;

use super::arrival::{Arrival, Payload, Summary};
use super::credit::cost;
use super::frame::{Control, HEADER, write_header};
use super::operations::{Address, OperationId};
use super::receive::note_message;
use crate::Buffer;
use crate::lane::{Core, Lane};

/// The most payload in one piece.
pub const PIECE: usize = 16 << 10;
/// The lengths of the messages that travel this way.
pub const LENGTHS: std::ops::RangeInclusive<usize> = 2 << 10..=64 << 10;

/// The message of which a peer has sent some pieces.
pub struct Assembly {
    arrived: usize,
    len: usize,
    target: Target,
}

enum Target {
    /// Its receive, which ends before the last piece if it has less room.
    Receive(OperationId),
    /// It had no receive. It is matched again, in this context, once it is whole.
    Held(u32, Arrival),
}

impl Lane {
    /// Sends a message whose credit is paid, if it is one for pieces and they all have room.
    ///
    /// # Safety
    /// The buffer must be readable.
    #[inline]
    pub(super) unsafe fn send_in_pieces(&mut self, address: Address, buffer: &Buffer) -> bool {
        let (Address { peer, context, key, .. }, len) = (address, buffer.len);
        let count = len.div_ceil(PIECE);
        if !LENGTHS.contains(&len) || !self.network.has_room_for(peer, count, len + count * HEADER) {
            return false;
        }
        let stores = &mut self.core.peers.cold(peer).stores;
        let mut header = Control::Begun { context, key, len: len as u64 };
        for offset in (0..len).step_by(PIECE) {
            // SAFETY: the caller's promise; the header and the payload fill the frame.
            let sent = unsafe {
                self.network.send(peer, HEADER + PIECE.min(len - offset), |room| {
                    stores.fill(buffer, offset, write_header(room, &header.encode()))
                })
            };
            sent.expect("there was room for all the pieces");
            header = Control::Piece;
        }
        self.advise_ring(peer);
        true
    }
}

impl Core {
    pub(super) fn on_begun(&mut self, context: u32, summary: Summary, bytes: &[u8]) -> Option<()> {
        let Summary { peer, key, len, .. } = summary;
        if !LENGTHS.contains(&len) || self.peers.cold(peer).assembly.is_some() {
            return None;
        }
        if bytes.len() == len {
            self.on_whole(context, summary, bytes);
            return Some(());
        }
        let target = match self.spaces.take_receive(context, key) {
            Some(request) => {
                self.trace(|tracer| tracer.met(request, &summary));
                self.consumed(peer, cost(len));
                let buffer = request.take_buffer();
                let fitting = note_message(request, key, len);
                Target::Receive(self.operations.insert_receive(request, buffer, summary, None, fitting))
            }
            None => {
                self.hold(peer, cost(len));
                Target::Held(context, Arrival { summary, payload: self.store.make_room(len) })
            }
        };
        self.peers.cold(peer).assembly = Some(Assembly { arrived: 0, len, target });
        self.on_piece(peer, bytes)
    }

    pub(super) fn on_piece(&mut self, peer: Peer, bytes: &[u8]) -> Option<()> {
        let place = &mut self.peers.cold(peer).assembly;
        let assembly = place.as_mut().filter(|assembly| bytes.len() <= assembly.len - assembly.arrived)?;
        let offset = assembly.arrived;
        assembly.arrived += bytes.len();
        let receive = match &mut assembly.target {
            Target::Receive(receive) => Some(*receive),
            Target::Held(_, Arrival { payload: Payload::Held(held), .. }) => {
                held.extend_from_slice(bytes);
                None
            }
            Target::Held(..) => None,
        };
        if let Some(Assembly { target: Target::Held(context, arrival), .. }) =
            place.take_if(|it| it.arrived == it.len)
        {
            self.on_arrival(context, arrival);
        } else if let Some(receive) = receive
            && let Some(operation) = self.operations.get(receive)
        {
            let bytes = &bytes[..bytes.len().min(operation.remaining)];
            // SAFETY: the receive is pending, has `offset` bytes, and has room for those that remain.
            unsafe { operation.buffer.write(offset, bytes) };
            self.account(receive, bytes.len());
        }
        Some(())
    }
}
