//! The books of the bulk moves that are under way.

use std::collections::VecDeque;
use std::time::Instant;

use headway_transport::{Buffer, Copy, Key, Peer, Plan};

use super::frame::Ticket;
use super::slots::Slots;
use crate::error::Error;

/// Bytes that stay with their sender until they are pulled: what its protocol tells the receiver.
#[derive(Clone, Copy)]
pub struct Source {
    /// The sender's id for the move. It is never 0.
    pub id: u64,
    pub len: usize,
    /// The receiver may read them through this.
    pub key: Option<Key>,
}

pub enum Role {
    Send { has_begun: bool },
    Receive { source: Source, len: usize, plan: Option<Plan> },
}

/// A read or write of remote memory that is under way.
#[derive(Clone, Copy)]
pub struct Transferring {
    /// The peer's id for the move.
    pub partner: u64,
    pub offset: usize,
    pub len: usize,
    /// Whether a thread copies it outside the lane, so that not even the peer's loss frees the buffer.
    pub by_caller: bool,
}

/// One end of a move.
pub struct Move {
    pub owner: Ticket,
    pub peer: Peer,
    pub buffer: Buffer,
    pub role: Role,
    /// The bytes not yet accounted for. The move ends when there are none, and no transfer is under way.
    pub remaining: usize,
    pub exposed: Option<Key>,
    pub transfer: Option<Transferring>,
    /// Why it ends as soon as no transfer is under way.
    pub failure: Option<Error>,
}

/// A step that needs the network, which a poll has borrowed when the need arises.
pub enum Step {
    /// Decide how a receiver gets its bytes, at the latest at this time.
    Plan(u64, Option<Instant>),
    /// Start the write that a sender has been asked for.
    Write(u64, Key),
}

/// A copy that the thread which drives progress runs outside the lane, and its move.
pub type Errand = (u64, Copy);

#[derive(Default)]
pub struct Moves {
    pub all: Slots<Move>,
    sends: usize,
    /// The bytes that all receives lack.
    to_come: usize,
    /// The most that they have lacked since they last lacked none.
    batch: usize,
    pub steps: VecDeque<Step>,
    /// Those whose owners have yet to be told.
    pub ended: VecDeque<Move>,
}

impl Moves {
    pub fn has_sends(&self) -> bool {
        self.sends > 0
    }

    pub fn insert(&mut self, owner: Ticket, peer: Peer, buffer: Buffer, role: Role) -> u64 {
        let remaining = match role {
            Role::Send { .. } => {
                self.sends += 1;
                buffer.len()
            }
            Role::Receive { len, .. } => {
                self.batch = if self.to_come == 0 { len } else { self.batch.max(self.to_come + len) };
                self.to_come += len;
                len
            }
        };
        let new = Move { owner, peer, buffer, role, remaining, exposed: None, transfer: None, failure: None };
        self.all.insert(new)
    }

    #[inline]
    pub fn get(&mut self, id: u64) -> Option<&mut Move> {
        self.all.get(id)
    }

    pub fn batch(&self) -> usize {
        self.batch
    }

    /// Counts `len` more bytes of the move `id` as done. Ends it if that was all, and tells whether it was.
    pub fn account(&mut self, id: u64, len: usize) -> bool {
        let Some(counted) = self.all.get(id) else { return false };
        let is_send = matches!(counted.role, Role::Send { .. });
        let has_ended = counted.transfer.is_none() && (len >= counted.remaining || counted.failure.is_some());
        let len = if has_ended { counted.remaining } else { len.min(counted.remaining) };
        counted.remaining -= len;
        self.to_come -= if is_send { 0 } else { len };
        if has_ended {
            self.sends -= usize::from(is_send);
            self.ended.extend(self.all.remove(id));
        }
        has_ended
    }
}
