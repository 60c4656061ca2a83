//! Messages whose bytes stay with the sender until the match: both ends.
//!
//! After the match the receiver divides the bytes. It reads some itself and then says `Taken`, and
//! `Pull`s the rest, which the sender writes into its buffer or streams in `Data` frames. A read or a
//! write that fails falls back to frames. Each side counts bytes, and ends when none remain.

use std::time::Instant;

use headway_transport::{Access, Copy, Key, Peer, Presence, Region, Remote, Started, Transfer};

use super::arrival::Summary;
use super::frame::Control;
use super::operations::{Moving, Operation, OperationId, Role, SendStage};
use super::outbox::Stream;
use super::plan::{Method, patience};
use super::receive::note_message;
use crate::lane::{Core, Lane};
use crate::progress::Driver;
use crate::request::Request;
use crate::stores::copy_past_cache;

/// A step that needs the network, which a poll has borrowed when the need arises.
pub enum Step {
    /// Decide how a matched receive gets its bytes, at the latest at this time.
    Plan(OperationId, Option<Instant>),
    /// Start the write that a send has been asked for.
    Write(OperationId, Key),
}

impl Core {
    /// A receive has met an announcement.
    pub fn begin_rendezvous(&mut self, request: Request, summary: Summary, source: Option<Key>) {
        let Summary { peer, send, .. } = summary;
        let buffer = request.take_buffer();
        let len = note_message(request, summary.key, summary.len);
        if let Some(why) = self.peers.loss(peer).cloned() {
            return self.fail(request, why);
        }
        if len < summary.len || len == 0 {
            self.post_control(peer, Control::Taken { send, len: (summary.len - len) as u64 });
        }
        if len == 0 {
            return self.complete(request);
        }
        let receive = self.operations.insert_receive(request, buffer, summary, source, len);
        self.steps.push_back(Step::Plan(receive, None));
        self.busy = true;
    }

    /// The announced send `id` to `peer`, which has evidently been matched, if `len` of its bytes remain.
    fn matched_send(&mut self, peer: Peer, id: OperationId, len: usize) -> Option<&mut Operation> {
        let operation = self.operations.get(id).filter(|send| send.peer == peer && len <= send.remaining)?;
        match &mut operation.role {
            Role::Send { stage, .. } if *stage != SendStage::Queued => *stage = SendStage::Matched,
            _ => return None,
        }
        Some(operation)
    }

    /// The receive `id` from `peer`, if it still lacks `len` bytes and has room for them at `offset`.
    fn pulling_receive(
        &mut self,
        peer: Peer,
        id: OperationId,
        offset: usize,
        len: usize,
    ) -> Option<&mut Operation> {
        let end = offset.checked_add(len)?;
        self.operations.get(id).filter(|receive| {
            receive.peer == peer
                && len <= receive.remaining
                && matches!(receive.role, Role::Receive { len, .. } if end <= len)
        })
    }

    pub(super) fn on_pull(
        &mut self,
        peer: Peer,
        send: OperationId,
        receive: u64,
        offset: usize,
        len: usize,
        key: Option<Key>,
    ) -> Option<()> {
        let operation = self.matched_send(peer, send, len)?;
        let end = offset.checked_add(len).filter(|&end| len > 0 && end <= operation.buffer.len)?;
        match key {
            Some(key) if operation.moving.is_none() && operation.buffer.start().is_some() => {
                operation.moving = Some(Moving { partner: receive, offset, len, by_caller: false });
                self.steps.push_back(Step::Write(send, key));
                self.busy = true;
            }
            _ => self.post_stream(peer, Stream { send, receive, offset, end }),
        }
        Some(())
    }

    pub(super) fn on_taken(&mut self, peer: Peer, send: OperationId, len: usize) -> Option<()> {
        self.matched_send(peer, send, len)?;
        self.account(send, len);
        Some(())
    }

    pub(super) fn on_data(
        &mut self,
        peer: Peer,
        receive: OperationId,
        offset: usize,
        bytes: &[u8],
    ) -> Option<()> {
        let operation = self.pulling_receive(peer, receive, offset, bytes.len())?;
        let is_past_cache = matches!(operation.role, Role::Receive { trial: Some(trial), .. } if trial.method() == Method::StreamPastCache);
        // SAFETY: the receive is pending, and the range has just been checked.
        unsafe {
            match operation.buffer.start().filter(|_| is_past_cache) {
                Some(start) => copy_past_cache(bytes.as_ptr(), start.add(offset), bytes.len()),
                None => operation.buffer.write(offset, bytes),
            }
        }
        self.account(receive, bytes.len());
        Some(())
    }

    pub(super) fn on_wrote(&mut self, peer: Peer, receive: OperationId, len: usize) -> Option<()> {
        let operation = self.pulling_receive(peer, receive, 0, len)?;
        if let (Some(start), Role::Receive { len: all, .. }) = (operation.buffer.start(), &operation.role) {
            crate::valgrind::mark_defined(start.wrapping_add(all - len), len);
        }
        self.account(receive, len);
        Some(())
    }

    /// The transfer of operation `id` has ended, `whole` or not at all.
    pub fn moved(&mut self, id: OperationId, whole: bool) {
        let Some(operation) = self.operations.get(id) else { return };
        let Some(Moving { partner, offset, len, by_caller }) = operation.moving.take() else { return };
        let peer = operation.peer;
        match (&operation.role, whole) {
            (Role::Send { .. }, true) if by_caller => {
                self.post_control(peer, Control::Wrote { receive: partner, len: len as u64 })
            }
            (Role::Send { .. }, true) => {}
            (Role::Send { .. }, false) => {
                self.post_stream(peer, Stream { send: id, receive: partner, offset, end: offset + len })
            }
            (Role::Receive { .. }, true) => {
                self.post_control(peer, Control::Taken { send: partner, len: len as u64 })
            }
            (Role::Receive { .. }, false) => {
                self.post_control(
                    peer,
                    Control::Pull {
                        send: partner,
                        receive: id,
                        offset: offset as u64,
                        len: len as u64,
                        key: None,
                    },
                );
            }
        }
        self.account(id, if whole { len } else { 0 });
    }

    /// Counts `len` more bytes of operation `id` as done, and ends it if that was all.
    pub fn account(&mut self, id: OperationId, len: usize) {
        let Some(operation) = self.operations.get(id) else { return };
        operation.remaining = operation.remaining.saturating_sub(len);
        if operation.moving.is_none() && (operation.remaining == 0 || operation.failure.is_some()) {
            let mut operation = self.take_operation(id).expect("it was found above");
            if let Role::Receive { trial, len, send: 1.., .. } = operation.role {
                self.planner.record(trial, len);
            }
            if let Some(why) = operation.failure.take() {
                operation.request.extra().error = Some(why);
            }
            self.finish_operation(operation);
        }
    }

    /// Completes the request of an operation that has been taken, once its exposure has ended and what
    /// it had to tell its peer has been written.
    pub fn finish_operation(&mut self, operation: Operation) {
        self.finished.push((operation.request, operation.peer, operation.exposed));
        self.busy = true;
    }

    pub fn take_operation(&mut self, id: OperationId) -> Option<Operation> {
        let operation = self.operations.remove(id)?;
        operation.request.body().stage = crate::request::Stage::Elsewhere;
        Some(operation)
    }
}

impl Lane {
    /// Takes the waiting steps, until one gives a copy for the caller to run. Tells whether it took any.
    pub fn take_steps(&mut self, driver: Driver) -> bool {
        let mut moved = false;
        for _ in 0..self.core.steps.len() {
            if self.core.copy.is_some() {
                break;
            }
            let Some(mut step) = self.core.steps.pop_front() else { break };
            let (Step::Plan(id, _) | Step::Write(id, _)) = step;
            let Some((peer, len)) =
                self.core.operations.get(id).map(|operation| (operation.peer, operation.remaining))
            else {
                continue;
            };
            if self.limits(peer).remote == Remote::Copy
                && (!driver.copies() || self.should_linger(&mut step, peer, len, driver))
            {
                self.core.steps.push_back(step);
                continue;
            }
            moved = true;
            match step {
                Step::Plan(receive, _) => self.plan(receive, peer, driver),
                Step::Write(send, key) => self.transfer(send, Access::Write, key),
            }
        }
        moved
    }

    /// Whether to put off a plan: a sender that has just started a send is often about to wait and help.
    fn should_linger(&mut self, step: &mut Step, peer: Peer, len: usize, driver: Driver) -> bool {
        let Step::Plan(_, deadline) = step else { return false };
        driver == Driver::Waiter
            && !self.reads_alone(peer)
            && self.network.presence(peer) == Presence::Away
            && {
                let now = Instant::now();
                now < *deadline.get_or_insert(now + patience(len))
            }
    }

    /// Whether `peer` cannot help. In an exchange it has its own copying to do, and then only a fast ring
    /// can beat a read.
    fn reads_alone(&mut self, peer: Peer) -> bool {
        self.core.operations.has_sends() && self.core.peers.cold(peer).stores.is_slow()
    }

    fn plan(&mut self, receive: OperationId, peer: Peer, driver: Driver) {
        let remote = self.limits(peer).remote;
        let is_alone = driver == Driver::Waiter && self.reads_alone(peer);
        let presence = if is_alone { Presence::Away } else { self.network.presence(peer) };
        let is_self = peer == self.core.me;
        let Some(operation) = self.core.operations.get(receive) else { return };
        let Role::Receive { send, source, len, ref mut trial } = operation.role else { return };
        let start = operation.buffer.start();
        let method;
        (method, *trial) = match start {
            Some(_) if is_self && source.is_some() => (Method::Read, None),
            Some(_) => self.core.planner.choose(remote, driver, presence, len, source.is_some()),
            None => (Method::Stream, None),
        };
        let read = match method {
            Method::Read => len,
            Method::Split => (len / 2).next_multiple_of(4096).min(len),
            Method::Write | Method::Stream | Method::StreamPastCache => 0,
        };
        if let (Method::Write | Method::Split, Some(start)) = (method, start) {
            // SAFETY: it is concealed before the receive completes.
            operation.exposed =
                unsafe { self.network.expose(peer, Region { start, len }, Access::Write, receive) };
        }
        let pull = Control::Pull {
            send,
            receive,
            offset: read as u64,
            len: (len - read) as u64,
            key: operation.exposed,
        };
        if let Some(key) = source.filter(|_| read > 0) {
            operation.moving = Some(Moving { partner: send, offset: 0, len: read, by_caller: false });
            self.transfer(receive, Access::Read, key);
        }
        if read < len {
            self.core.post_control(peer, pull);
        }
    }

    /// Starts what the `moving` of operation `id` describes.
    fn transfer(&mut self, id: OperationId, access: Access, key: Key) {
        let Some(Operation { peer, buffer, moving: Some(moving), .. }) = self.core.operations.get(id) else {
            return;
        };
        let local = Region { start: buffer.base.wrapping_add(moving.offset), len: moving.len };
        let transfer = Transfer { peer: *peer, access, key, offset: moving.offset, local, token: id };
        // SAFETY: the operation does not complete while something is moving.
        match unsafe { self.network.transfer(transfer) } {
            Started::Queued => {}
            Started::ByCaller(copy) => {
                moving.by_caller = true;
                self.core.copy = Some((id, copy));
            }
            Started::Refused => self.core.moved(id, false),
        }
    }
}

/// A copy that the thread which drives progress runs outside the lane, and its operation.
pub type Errand = (OperationId, Copy);
