//! Writing the frames that wait: for room, or for a poll to end.

use headway_transport::{Network, NoRoom, Peer};
use zerocopy::IntoBytes;

use super::frame::{Control, Ticket};
use super::peers::Queued;
use super::state::Core;

/// The most payload frames written to one peer before the lane is let go.
const BURST: usize = 4;

impl Core {
    /// Writes what there is room for, and tells whether there was any. Bulk payload goes only if `streaming`.
    /// `write` writes the frame of a ticket.
    pub fn empty_outboxes(
        &mut self,
        network: &mut Network,
        streaming: bool,
        mut write: impl FnMut(&mut Self, &mut Network, Peer, Ticket) -> Result<(), NoRoom>,
    ) -> bool {
        let (mut moved, mut at) = (false, 0);
        while let Some(&peer) = self.backlogged.get(at) {
            // A refusal only ends this peer's turn: a lost peer is reported by a poll.
            let _ = self.write_frames(network, peer, &mut write, &mut moved).and_then(|()| {
                (0..if streaming { BURST } else { 0 })
                    .try_for_each(|_| self.write_data(network, peer, &mut moved))
            });
            self.allow_quick_sends(network, peer);
            let endpoint = self.peers.endpoint(peer);
            endpoint.is_backlogged = !endpoint.frames.is_empty() || !endpoint.streams.is_empty();
            if endpoint.is_backlogged {
                at += 1;
            } else {
                self.backlogged.swap_remove(at);
            }
        }
        moved
    }

    fn write_frames(
        &mut self,
        network: &mut Network,
        peer: Peer,
        write: &mut impl FnMut(&mut Self, &mut Network, Peer, Ticket) -> Result<(), NoRoom>,
        moved: &mut bool,
    ) -> Result<(), NoRoom> {
        network.require_route(peer)?;
        while let Some(&queued) = self.peers.endpoint(peer).frames.front() {
            match queued {
                Queued::Header(header) => _ = network.send_bytes(peer, header.as_bytes())?,
                Queued::Ticket(ticket) => write(self, network, peer, ticket)?,
                Queued::Return(most) => {
                    self.end_quick_sends(network, peer);
                    let credit = &mut self.peers.endpoint(peer).credit;
                    network.send_bytes(peer, Control::Return(most.min(*credit)).encode().as_bytes())?;
                    *credit -= most.min(*credit);
                }
            }
            self.peers.endpoint(peer).frames.pop_front();
            *moved = true;
        }
        Ok(())
    }

    /// Writes the next frame of the oldest stream to `peer`, if there is one.
    fn write_data(&mut self, network: &mut Network, peer: Peer, moved: &mut bool) -> Result<(), NoRoom> {
        let streams = &mut self.peers.endpoint(peer).streams;
        let Some(stream) = streams.front_mut() else { return Ok(()) };
        let send = stream.send;
        if let Some(lent) = self.moves.get(send) {
            let [next, rest] = stream.split(network.stream_piece(peer, lent.buffer.len()));
            let (header, len) =
                (Control::Data { receive: stream.receive, offset: next.start }.encode(), next.len());
            // SAFETY: the move has not ended, and the range was checked when it was pulled.
            unsafe { network.send_part(peer, header.as_bytes(), &lent.buffer, next) }?;
            stream.bytes = rest;
            streams.pop_front_if(|stream| stream.bytes.is_empty());
            self.account(send, len);
        } else {
            streams.pop_front();
        }
        *moved = true;
        Ok(())
    }

    /// Drops all that waits for `peer`.
    pub fn clear_outbox(&mut self, peer: Peer) {
        let endpoint = self.peers.endpoint(peer);
        (endpoint.frames, endpoint.streams) = Default::default();
    }
}
