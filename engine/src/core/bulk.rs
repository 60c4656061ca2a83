//! The bulk move, or rendezvous: bytes stay with their sender until its peer pulls them. This is both ends.
//!
//! The sender's protocol [lends](Core::lend) a buffer and tells the receiver in a frame of its own. The receiver
//! [pulls](Core::pull) as its transport plans: it reads some bytes itself and then says `Taken`, and asks for the
//! rest, which the sender writes into its buffer or streams in `Data` frames. A read or a write that fails falls
//! back to frames. Each side counts bytes, and tells its protocol when none remain.

use std::time::Instant;

use headway_transport::{
    Access, Buffer, Bulk, Effort, Key, Network, Peer, Plan, Region, Remote, Started, Transfer, mark_defined,
};

use super::frame::{Control, Ticket};
use super::moves::{Move, Role, Source, Step, Transferring};
use super::peers::Stream;
use super::state::Core;
use crate::error::{Error, Result};

impl Core {
    /// Keeps `buffer` for `peer` to pull, and if `exposes` lets the peer read it where the transport can.
    ///
    /// # Safety
    /// The buffer must be readable until `owner` is told of the end.
    pub unsafe fn lend(
        &mut self,
        network: &mut Network,
        peer: Peer,
        buffer: Buffer,
        owner: Ticket,
        exposes: bool,
    ) -> Source {
        let len = buffer.len();
        let start =
            buffer.start().filter(|_| exposes && len > 0 && network.limits(peer).remote != Remote::Write);
        let id = self.moves.insert(owner, peer, buffer, Role::Send { has_begun: false });
        // SAFETY: it is concealed before the owner is told.
        let key =
            start.and_then(|start| unsafe { network.expose(peer, Region { start, len }, Access::Read, id) });
        self.moves.get(id).into_iter().for_each(|lent| lent.exposed = key);
        Source { id, len, key }
    }

    /// Moves as much of `source` as fits into `buffer`.
    ///
    /// # Safety
    /// The buffer must be writable until `owner` is told of the end.
    pub unsafe fn pull(&mut self, peer: Peer, source: Source, buffer: Buffer, owner: Ticket) {
        let len = source.len.min(buffer.len());
        if len < source.len || len == 0 {
            self.decline(peer, source.id, source.len - len);
        }
        let id = self.moves.insert(owner, peer, buffer, Role::Receive { source, len, plan: None });
        self.moves.steps.push_back(Step::Plan(id, None));
        self.busy = true;
        match self.peers.loss(peer).cloned().or_else(|| self.check_running().err()) {
            Some(why) => self.fail_move(id, &why),
            None => self.account(id, 0),
        }
    }

    /// Tells `peer` that `len` bytes of what it has lent as `send` are not needed.
    pub fn decline(&mut self, peer: Peer, send: u64, len: usize) {
        self.post(peer, Control::Taken { send, len }.encode());
    }

    /// The owner of what is lent to `peer` as `send`, unless the peer has begun to pull it.
    pub fn untouched(&mut self, peer: Peer, send: u64) -> Option<Ticket> {
        let lent = self.moves.get(send).filter(|lent| lent.peer == peer)?;
        matches!(lent.role, Role::Send { has_begun: false }).then_some(lent.owner)
    }

    /// Ends a move that is [`untouched`](Self::untouched), and that the peer will not pull.
    pub fn take_back(&mut self, send: u64) {
        self.account(send, usize::MAX);
    }

    /// Fails the moves with `peer`, or all. Their transport must not touch their buffers again.
    pub fn fail_moves(&mut self, peer: Option<Peer>, why: &Error) {
        let doomed = self.moves.all.ids(|it| peer.is_none_or(|peer| it.peer == peer));
        doomed.into_iter().for_each(|id| self.fail_move(id, why));
    }

    fn fail_move(&mut self, id: u64, why: &Error) {
        if let Some(failed) = self.moves.get(id) {
            failed.failure = Some(why.clone());
            failed.transfer.take_if(|transfer| !transfer.by_caller);
            self.account(id, 0);
        }
    }

    /// Whether a peer may be writing into a buffer here with its own hands, which nothing can stop.
    pub fn awaits_a_copy(&self, network: &mut Network) -> bool {
        let mut exposed = self.moves.all.iter().filter(|(_, it)| it.exposed.is_some());
        exposed.any(|(_, it)| {
            matches!(it.role, Role::Receive { .. }) && network.limits(it.peer).remote == Remote::Copy
        })
    }

    /// Counts `len` more bytes of the move `id` as done, and ends it if that was all.
    pub fn account(&mut self, id: u64, len: usize) {
        self.busy |= self.moves.account(id, len);
    }

    /// Conceals the buffer of the next move that has ended, and gives its owner and its outcome.
    pub fn next_ended(&mut self, network: &mut Network) -> Option<(Ticket, Result<()>)> {
        let Move { owner, peer, role, exposed, failure, .. } = self.moves.ended.pop_front()?;
        if let Some(key) = exposed.filter(|_| !self.is_stopped) {
            network.conceal(peer, key);
        }
        if let (Role::Receive { plan: Some(plan), len, .. }, None) = (role, &failure) {
            network.arrived(peer, plan, len);
        }
        Some((owner, failure.map_or(Ok(()), Err)))
    }

    /// Acts on one of the core's frames, or returns `None` if it is malformed.
    pub fn on_frame(&mut self, peer: Peer, frame: &[u8]) -> Option<()> {
        let (control, bytes) = Control::decode(frame)?;
        match control {
            Control::Pull { send, receive, offset, len, key, backwards } => {
                let lent = self.pulled(peer, send, len)?;
                let end = offset.checked_add(len).filter(|&end| len > 0 && end <= lent.buffer.len())?;
                match key.filter(|_| lent.transfer.is_none() && lent.buffer.start().is_some()) {
                    Some(key) => {
                        lent.transfer =
                            Some(Transferring { partner: receive, offset, len, by_caller: false });
                        self.moves.steps.push_back(Step::Write(send, key));
                        self.busy = true;
                    }
                    None => {
                        // Scattered bytes must be packed in order.
                        let backwards = backwards && lent.buffer.start().is_some();
                        self.stream(peer, Stream { send, receive, bytes: offset..end, backwards });
                    }
                }
            }
            Control::Taken { send, len } => {
                self.pulled(peer, send, len)?;
                self.account(send, len);
            }
            Control::Data { receive, offset } => {
                let batch = self.moves.batch();
                let (buffer, _, plan) = self.pulling(peer, receive, offset, bytes.len())?;
                // SAFETY: the move has not ended, and the range has just been checked.
                unsafe { plan.store(buffer, offset, bytes, batch) };
                self.account(receive, bytes.len());
            }
            Control::Wrote { receive, len } => {
                let (buffer, all, _) = self.pulling(peer, receive, 0, len)?;
                mark_defined(buffer.start()?.wrapping_add(all - len), len);
                self.account(receive, len);
            }
            Control::Credit(bytes) => self.on_credit(peer, bytes)?,
            Control::Recall(most) => self.on_recall(peer, most),
            Control::Return(bytes) => self.on_return(peer, bytes)?,
        }
        Some(())
    }

    /// What is lent to `peer` as `id`, which has evidently begun to move, if `len` of its bytes remain.
    fn pulled(&mut self, peer: Peer, id: u64, len: usize) -> Option<&mut Move> {
        let lent = self.moves.get(id).filter(|lent| lent.peer == peer && len <= lent.remaining)?;
        let Role::Send { has_begun } = &mut lent.role else { return None };
        *has_begun = true;
        Some(lent)
    }

    /// The buffer, length and plan of the move `id` from `peer`, if it lacks `len` bytes that fit at `offset`.
    fn pulling(&mut self, peer: Peer, id: u64, offset: usize, len: usize) -> Option<(&Buffer, usize, Plan)> {
        let pulled = self.moves.get(id).filter(|it| it.peer == peer && len <= it.remaining)?;
        let Role::Receive { len: all, plan, .. } = pulled.role else { return None };
        (offset.checked_add(len)? <= all).then_some((&pulled.buffer, all, plan?))
    }

    fn stream(&mut self, peer: Peer, stream: Stream) {
        if let Some(endpoint) = self.backlog(peer) {
            endpoint.streams.push_back(stream);
        }
    }

    /// The transfer of the move `id` has ended, `whole` or not at all.
    pub fn transferred(&mut self, id: u64, whole: bool) {
        let Some(moved) = self.moves.get(id) else { return };
        let Some(Transferring { partner, offset, len, by_caller }) = moved.transfer.take() else { return };
        let peer = moved.peer;
        match (&moved.role, whole) {
            (Role::Send { .. }, true) if by_caller => {
                self.post(peer, Control::Wrote { receive: partner, len }.encode())
            }
            (Role::Send { .. }, true) => {}
            (Role::Send { .. }, false) => self.stream(
                peer,
                Stream { send: id, receive: partner, bytes: offset..offset + len, backwards: false },
            ),
            (Role::Receive { .. }, true) => self.decline(peer, partner, len),
            (Role::Receive { .. }, false) => {
                self.post(
                    peer,
                    Control::Pull { send: partner, receive: id, offset, len, key: None, backwards: false }
                        .encode(),
                );
            }
        }
        self.account(id, if whole { len } else { 0 });
    }

    /// Takes the waiting steps, until one gives a copy for the caller to run. Tells whether it took any.
    pub fn take_steps(&mut self, network: &mut Network, effort: Effort) -> bool {
        let mut moved = false;
        for _ in 0..self.moves.steps.len() {
            let Some(mut step) = self.moves.steps.pop_front_if(|_| self.errand.is_none()) else { break };
            let taken = match &mut step {
                Step::Plan(id, deadline) => self.plan(network, *id, effort, deadline),
                Step::Write(id, key) => self.write(network, *id, effort, *key),
            };
            match taken {
                true => moved = true,
                false => self.moves.steps.push_back(step),
            }
        }
        moved
    }

    fn plan(
        &mut self,
        network: &mut Network,
        id: u64,
        effort: Effort,
        deadline: &mut Option<Instant>,
    ) -> bool {
        let is_exchange = self.moves.has_sends();
        let Some(Move { peer, buffer, role: Role::Receive { source, len, plan }, exposed, transfer, .. }) =
            self.moves.get(id)
        else {
            return true;
        };
        let (peer, source, len) = (*peer, *source, *len);
        let mut bulk =
            Bulk { len, is_readable: source.key.is_some(), is_exchange, effort, deadline: *deadline };
        *plan = if buffer.start().is_some() { network.plan(peer, &mut bulk) } else { Some(Plan::default()) };
        *deadline = bulk.deadline;
        let Some(Plan { read, writes, backwards, .. }) = *plan else { return false };
        if writes {
            // SAFETY: it is concealed before the owner is told.
            *exposed =
                unsafe { network.expose(peer, Region { start: buffer.base(), len }, Access::Write, id) };
        }
        let rest = Control::Pull {
            send: source.id,
            receive: id,
            offset: read,
            len: len - read,
            key: *exposed,
            backwards,
        };
        if let Some(key) = source.key.filter(|_| read > 0) {
            *transfer = Some(Transferring { partner: source.id, offset: 0, len: read, by_caller: false });
            self.start_transfer(network, id, Access::Read, key);
        }
        if read < len {
            self.post(peer, rest.encode());
        }
        true
    }

    fn write(&mut self, network: &mut Network, id: u64, effort: Effort, key: Key) -> bool {
        let is_a_copy =
            self.moves.get(id).is_some_and(|lent| network.limits(lent.peer).remote == Remote::Copy);
        let can = !is_a_copy || effort != Effort::None;
        if can {
            self.start_transfer(network, id, Access::Write, key);
        }
        can
    }

    /// Starts what the `transfer` of the move `id` describes.
    fn start_transfer(&mut self, network: &mut Network, id: u64, access: Access, key: Key) {
        let Some(Move { peer, buffer, transfer: Some(part), .. }) = self.moves.get(id) else { return };
        let local = Region { start: buffer.base().wrapping_add(part.offset), len: part.len };
        let transfer = Transfer { peer: *peer, access, key, offset: part.offset, local, token: id };
        // SAFETY: the move does not end while a transfer is under way.
        match unsafe { network.transfer(transfer) } {
            Started::Queued => {}
            Started::ByCaller(copy) => {
                part.by_caller = true;
                self.errand = Some((id, copy));
            }
            Started::Refused => self.transferred(id, false),
        }
    }
}
