//! Work on a peer's memory: the read of a bulk move, or a put, a get or an atomic.
//!
//! An operation is posted in pieces, each of which reports its completion. Local bytes that are not registered go
//! inline, or through a slot, so that none is ever refused for lack of locked memory.

use std::sync::Arc;

use super::ibv::{Local, Registration, Remote, Work};
use super::slots::{SLOT, Slots};
use crate::{Atomic, Region, Sink};

#[derive(Clone, Copy)]
pub enum Kind {
    Read,
    Write,
    Atomic(Atomic),
}

/// How the end of an operation is told.
#[derive(Clone, Copy)]
pub enum Report {
    Transferred(u64),
    Completed(u64),
}

impl Report {
    pub fn to(self, sink: &mut dyn Sink) {
        match self {
            Self::Transferred(token) => sink.transferred(token),
            Self::Completed(token) => sink.completed(token),
        }
    }
}

/// What is left of an operation to post.
pub struct Operation {
    pub kind: Kind,
    /// For an atomic, the 8 bytes for the former value. They may start at null.
    pub local: Region,
    /// What covers `local`, if anything.
    pub memory: Option<Arc<Registration>>,
    pub remote: Remote,
    pub report: Report,
}

/// What a posted piece holds until it is finished.
pub struct Piece {
    /// The slot that its bytes pass through.
    pub slot: Option<u16>,
    /// Where they go from there.
    destination: Option<Region>,
    _memory: Option<Arc<Registration>>,
    /// The last piece has the operation's.
    pub report: Option<Report>,
}

impl Operation {
    /// Whether the next piece needs a slot, on a queue pair that takes `inline` bytes inline.
    pub fn needs_slot(&self, inline: usize) -> bool {
        self.memory.is_none() && !(matches!(self.kind, Kind::Write) && self.local.len <= inline)
    }

    /// Splits off a piece of at most `longest` bytes. It has a `slot` if it [needs](Self::needs_slot) one.
    ///
    /// # Safety
    /// The local bytes must be valid, and the slot the caller's.
    pub unsafe fn split(&mut self, longest: usize, slots: &Slots, slot: Option<u16>) -> (Work, Piece) {
        let len = self.local.len.min(if slot.is_some() { SLOT.min(longest) } else { longest });
        let (bytes, remote) = (Region { len, ..self.local }, self.remote);
        self.local = Region { start: bytes.start.wrapping_add(len), len: self.local.len - len };
        self.remote.address = remote.address.wrapping_add(len as u64);
        let local = match (slot, &self.memory) {
            (Some(slot), _) => Local { bytes: slots.region(slot, len), key: Some(slots.key()) },
            (None, memory) => Local { bytes, key: memory.as_ref().map(|memory| memory.local_key) },
        };
        let is_write = matches!(self.kind, Kind::Write);
        if is_write && slot.is_some() {
            // SAFETY: the caller's promise.
            unsafe { local.bytes.start.copy_from_nonoverlapping(bytes.start, len) };
        }
        let work = match self.kind {
            Kind::Read => Work::Read(local, remote),
            Kind::Write => Work::Write(local, remote),
            Kind::Atomic(change) => Work::Atomic(local, remote, change),
        };
        let destination = (slot.is_some() && !is_write && !bytes.start.is_null()).then_some(bytes);
        let report = (self.local.len == 0).then_some(self.report);
        (work, Piece { slot, destination, _memory: self.memory.clone(), report })
    }
}

impl Piece {
    /// Copies what has come into its slot to where it belongs.
    ///
    /// # Safety
    /// The piece must have completed, and its operation's local bytes must still be valid.
    pub unsafe fn deliver(&self, slots: &Slots) {
        if let Some((slot, to)) = self.slot.zip(self.destination) {
            // SAFETY: the caller's promise; the card has finished with the slot.
            unsafe { to.start.copy_from_nonoverlapping(slots.region(slot, to.len).start, to.len) };
        }
    }
}
