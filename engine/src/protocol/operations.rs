//! The sends and receives that take more than one frame, or that wait for room.

use headway_transport::{Key, Peer};

use super::arrival::Summary;
use super::plan::Trial;
use crate::request::Request;
use crate::{Buffer, Error};

/// Names an operation, also to its peer: a generation in the upper half, and an index. It is never 0.
pub type OperationId = u64;

/// What is the same for every frame of a send.
#[derive(Clone, Copy)]
pub struct Address {
    pub peer: Peer,
    /// The receiver's id for the context.
    pub context: u32,
    pub key: u64,
    pub synchronous: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendStage {
    /// Its first frame is in the outbox.
    Queued,
    /// Announced, with credit for its payload to follow.
    Offered,
    Announced,
    /// Announced, and then asked back.
    Withdrawing,
    Matched,
}

pub enum Role {
    Send { address: Address, stage: SendStage },
    Receive { send: u64, source: Option<Key>, len: usize, trial: Option<Trial> },
}

/// A read or write of remote memory that is under way.
#[derive(Clone, Copy)]
pub struct Moving {
    /// The peer's operation.
    pub partner: u64,
    pub offset: usize,
    pub len: usize,
    /// Whether a thread copies it outside the lane, so that not even the peer's loss frees the buffer.
    pub by_caller: bool,
}

pub struct Operation {
    pub request: Request,
    pub peer: Peer,
    pub buffer: Buffer,
    pub role: Role,
    /// The bytes not yet accounted for. The operation ends when there are none and nothing is moving.
    pub remaining: usize,
    pub exposed: Option<Key>,
    pub moving: Option<Moving>,
    /// Why it ends as soon as nothing is moving.
    pub failure: Option<Error>,
}

#[derive(Default)]
pub struct Operations {
    entries: Vec<(u32, Option<Operation>)>,
    free: Vec<u32>,
    /// How many are sends.
    sends: usize,
}

impl Operations {
    pub fn is_empty(&self) -> bool {
        self.free.len() == self.entries.len()
    }

    pub fn has_sends(&self) -> bool {
        self.sends > 0
    }

    /// Makes sure that the next [`insert`](Self::insert) needs no memory.
    pub fn reserve(&mut self) -> Result<(), Error> {
        if self.free.is_empty() {
            self.entries.try_reserve(1).map_err(|_| Error::no_memory("more operations"))?;
        }
        Ok(())
    }

    pub fn insert(&mut self, operation: Operation) -> OperationId {
        let index = self.free.pop().unwrap_or_else(|| {
            self.entries.push((0, None));
            self.entries.len() as u32 - 1
        });
        let (generation, entry) = &mut self.entries[index as usize];
        *generation = generation.checked_add(1).unwrap_or(1);
        let id = u64::from(*generation) << 32 | u64::from(index);
        let body = operation.request.body();
        (body.stage, body.link) = (crate::request::Stage::Operating, id);
        self.sends += usize::from(matches!(operation.role, Role::Send { .. }));
        *entry = Some(operation);
        id
    }

    /// Adds the receive of the first `len` bytes of a message.
    pub fn insert_receive(
        &mut self,
        request: Request,
        buffer: Buffer,
        message: Summary,
        source: Option<Key>,
        len: usize,
    ) -> OperationId {
        let (peer, role) = (message.peer, Role::Receive { send: message.send, source, len, trial: None });
        self.insert(Operation {
            request,
            peer,
            buffer,
            role,
            remaining: len,
            exposed: None,
            moving: None,
            failure: None,
        })
    }

    #[inline]
    pub fn get(&mut self, id: OperationId) -> Option<&mut Operation> {
        let (generation, entry) = self.entries.get_mut(id as u32 as usize)?;
        entry.as_mut().filter(|_| *generation == (id >> 32) as u32)
    }

    pub fn remove(&mut self, id: OperationId) -> Option<Operation> {
        self.sends -= usize::from(matches!(self.get(id)?.role, Role::Send { .. }));
        self.free.push(id as u32);
        self.entries[id as u32 as usize].1.take()
    }

    pub fn iter(&self) -> impl Iterator<Item = (OperationId, &Operation)> {
        (0..).zip(&self.entries).filter_map(|(index, (generation, entry))| {
            Some((u64::from(*generation) << 32 | index, entry.as_ref()?))
        })
    }
}
