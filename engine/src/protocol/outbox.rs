//! Frames that wait to be written, and the writing of them.
//!
//! Nothing is written while a transport is being polled, so replies come through here too.

use std::collections::VecDeque;

use headway_transport::{Limits, NoRoom, Peer, Remote};

use super::frame::{Control, HEADER, write_header};
use super::operations::OperationId;
use super::peers::Cold;
use super::pieces::PIECE;
use crate::lane::{Core, Lane};

/// The most payload frames written to one peer before the lane is let go.
const BURST: usize = 4;

enum Queued {
    /// The first frame of a send. If the operation has gone, it was cancelled.
    Message(OperationId),
    /// The payload of an offered send.
    Late(OperationId),
    Control(Control),
}

/// Bytes of a send that go in `Data` frames.
pub struct Stream {
    pub send: OperationId,
    pub receive: u64,
    pub offset: usize,
    pub end: usize,
}

#[derive(Default)]
pub struct Outbox {
    /// They keep their order, and never wait behind a long stream.
    frames: VecDeque<Queued>,
    streams: VecDeque<Stream>,
    /// Whether the peer is in `Core::backlogged`.
    listed: bool,
}

impl Outbox {
    #[inline]
    pub fn has_frames(&self) -> bool {
        !self.frames.is_empty()
    }

    pub fn clear(&mut self) {
        (self.frames, self.streams) = Default::default();
    }
}

impl Core {
    fn outbox(&mut self, peer: Peer) -> Option<&mut Outbox> {
        let cold = self.peers.cold(peer);
        if cold.lost.is_some() {
            return None;
        }
        if !std::mem::replace(&mut cold.outbox.listed, true) {
            self.backlogged.push(peer);
        }
        self.busy = true;
        Some(&mut cold.outbox)
    }

    pub fn post_control(&mut self, peer: Peer, control: Control) {
        if let Some(outbox) = self.outbox(peer) {
            outbox.frames.push_back(Queued::Control(control));
        }
    }

    pub fn post_stream(&mut self, peer: Peer, stream: Stream) {
        if let Some(outbox) = self.outbox(peer) {
            outbox.streams.push_back(stream);
        }
    }

    pub fn post_late(&mut self, peer: Peer, send: OperationId) {
        if let Some(outbox) = self.outbox(peer) {
            outbox.frames.push_back(Queued::Late(send));
        }
    }

    /// Queues the first frame of `send`. Later messages to `peer` then queue behind it.
    pub fn post_message(&mut self, peer: Peer, send: OperationId) {
        if let Some(outbox) = self.outbox(peer) {
            outbox.frames.push_back(Queued::Message(send));
        }
    }
}

impl Lane {
    #[inline]
    pub fn limits(&mut self, peer: Peer) -> Limits {
        *self.core.peers.cold(peer).limits.get_or_insert_with(|| self.network.limits(peer))
    }

    /// Passes on what the stores to `peer` have shown, between two messages or two `Data` frames.
    #[inline]
    pub(super) fn advise_ring(&mut self, peer: Peer) {
        self.network.want_wide_ring(peer, self.core.peers.cold(peer).stores.is_fast());
    }

    /// Writes what there is room for, and tells whether there was any. Payload goes only if `streaming`.
    pub fn empty_outboxes(&mut self, streaming: bool) -> bool {
        let mut moved = false;
        let mut at = 0;
        while let Some(&peer) = self.core.backlogged.get(at) {
            // A refusal only ends this peer's turn: a lost peer is reported by a poll.
            let _ = self.empty_outbox(peer, streaming, &mut moved);
            self.allow_quick_sends(peer);
            let outbox = &mut self.core.peers.cold(peer).outbox;
            outbox.listed = !outbox.frames.is_empty() || !outbox.streams.is_empty();
            if outbox.listed {
                at += 1;
            } else {
                self.core.backlogged.swap_remove(at);
            }
        }
        moved
    }

    fn empty_outbox(&mut self, peer: Peer, streaming: bool, moved: &mut bool) -> Result<(), NoRoom> {
        while let Some(queued) = self.core.peers.cold(peer).outbox.frames.front() {
            match *queued {
                Queued::Message(send) => self.write_queued(send)?,
                Queued::Late(send) => self.write_late(send)?,
                Queued::Control(control) => {
                    let fill = |room: &mut _| {
                        write_header(room, &control.encode());
                    };
                    // SAFETY: a control is a whole header.
                    unsafe { self.network.send(peer, HEADER, fill) }?;
                }
            }
            self.core.peers.cold(peer).outbox.frames.pop_front();
            *moved = true;
        }
        let limits = self.limits(peer);
        for _ in 0..if streaming { BURST } else { 0 } {
            let Cold { outbox: Outbox { streams, .. }, stores, .. } = self.core.peers.cold(peer);
            let Some(stream) = streams.front_mut() else { break };
            let Stream { send, receive, offset, end } = *stream;
            // Within a host, a short stream goes in several frames too, so that both ranks copy at once.
            let most = if limits.remote == Remote::Copy { PIECE.max(end / 4) } else { end };
            let len = (limits.frame - HEADER).min(most).min(end - offset);
            if let Some(operation) = self.core.operations.get(send) {
                let header = Control::Data { receive, offset: offset as u64 }.encode();
                // SAFETY: the operation's buffer is readable, the range was checked when it was pulled,
                // and the header and the payload fill the frame.
                unsafe {
                    self.network.send(peer, HEADER + len, |room| {
                        let payload = write_header(room, &header);
                        match limits.remote {
                            Remote::Copy => stores.fill(&operation.buffer, offset, payload),
                            Remote::Read | Remote::Write => operation.buffer.read(offset, payload),
                        }
                    })
                }?;
            }
            stream.offset += len;
            if stream.offset == end {
                streams.pop_front();
            }
            self.core.account(send, len);
            self.advise_ring(peer);
            *moved = true;
        }
        Ok(())
    }
}
