//! Starting and queueing work on a peer's memory. The peer's card serves it, and its process sees nothing of it.

use super::operation::{Kind, Operation, Report};
use super::sender::Signal;
use super::{Phase, Route, Verbs, registry};
use crate::{Key, Peer, Rdma, Region, Started, Verb, Work};

impl Verbs {
    /// Queues `operation`, also if the connection to `peer` has yet to be made.
    ///
    /// # Safety
    /// Its local bytes must stay valid until it is reported, or the peer's loss is.
    pub(super) unsafe fn start(&mut self, peer: Peer, operation: Operation) -> Started {
        self.dial(peer);
        match self.route(peer) {
            Route::Connected(id) => {
                // SAFETY: the caller's promise. A loss is reported after the sender is dropped.
                unsafe { self.queue(id as usize, [operation]) };
                self.post_operations();
            }
            Route::Dialling => self.early.entry(peer).or_default().push(operation),
            Route::Unused | Route::Departed | Route::Lost => return Started::Refused,
        }
        Started::Queued
    }

    /// # Safety
    /// As for [`start`](Self::start).
    pub(super) unsafe fn queue(&mut self, id: usize, operations: impl IntoIterator<Item = Operation>) {
        let sender = &mut self.endpoints[id].sender;
        if !sender.has_waiting() {
            self.operating.push(id);
        }
        // SAFETY: the caller's promise.
        operations.into_iter().for_each(|operation| unsafe { sender.queue(operation) });
    }

    /// Sends `signal` as soon as there is room.
    pub(super) fn signal(&mut self, id: usize, signal: Signal) {
        // SAFETY: there is no operation.
        unsafe { self.queue(id, []) };
        self.endpoints[id].sender.signal = Some(signal);
        self.post_operations();
    }

    /// Posts the signals and operations that there is room for.
    pub(super) fn post_operations(&mut self) {
        let mut operating = std::mem::take(&mut self.operating);
        operating.retain(|&id| {
            let (endpoint, outbox) = (&mut self.endpoints[id], &mut self.outbox);
            let posted = match endpoint.phase {
                Phase::Proving | Phase::Proved => endpoint.sender.post_signal(outbox),
                Phase::Open => {
                    endpoint.sender.post_signal(outbox).and(endpoint.sender.post_operations(outbox))
                }
                Phase::Greeting | Phase::Listening | Phase::Halted(_) => Ok(()),
            };
            match posted {
                Ok(()) => self.mind_refusal(id),
                Err(shortage) => self.relieve(id, shortage),
            }
            !self.endpoints[id].is_halted() && self.endpoints[id].sender.has_waiting()
        });
        self.operating = operating;
    }
}

impl Rdma for Verbs {
    unsafe fn register(&mut self, region: Region) -> Option<Key> {
        // SAFETY: the caller's promise.
        unsafe { self.registry.share(region) }
    }

    fn deregister(&mut self, key: Key) {
        self.registry.conceal(key);
    }

    fn has_atomics(&self) -> bool {
        self.adapter.path.has_atomics
    }

    unsafe fn post(&mut self, peer: Peer, work: Work) -> Started {
        let remote = registry::decode(work.key, work.offset);
        let (kind, local, memory) = match work.verb {
            Verb::Put(from) => (Kind::Write, from, self.registry.origin(&self.adapter, from, false)),
            Verb::Get(into) => (Kind::Read, into, self.registry.origin(&self.adapter, into, true)),
            // The peer's card would end the connection.
            Verb::Atomic { .. } if !self.has_atomics() || !remote.address.is_multiple_of(8) => {
                return Started::Refused;
            }
            Verb::Atomic { change, old } => (Kind::Atomic(change), Region { start: old, len: 8 }, None),
        };
        // SAFETY: the caller's promise.
        unsafe {
            self.start(peer, Operation { kind, local, memory, remote, report: Report::Completed(work.token) })
        }
    }
}
