//! Registered memory: what a transport can do to a peer's memory with no frame at that peer.
//!
//! A transport offers this through [`Transport::rdma`](crate::Transport::rdma). Each call may decline, and
//! the caller then uses frames. A work is reported only when it has taken effect at the peer, so to *flush*
//! is to wait for the last report.

use crate::region::{Key, Region};

/// What a [`Work`] does to registered memory.
#[derive(Clone, Copy, Debug)]
pub enum Verb {
    /// Writes these local bytes there.
    Put(Region),
    /// Reads into these local bytes.
    Get(Region),
    /// Changes one aligned word. It is atomic against the other atomics that the same kind of transport brings
    /// to that word, but not against a processor's. Those for one peer take effect in order.
    Atomic {
        /// The change.
        change: Atomic,
        /// Where the word's former value goes, at any alignment, or null.
        old: *mut u8,
    },
}

// SAFETY: a verb only describes memory; `Rdma::post` says who may touch it.
unsafe impl Send for Verb {}

/// The changes that a network adapter can make to a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    /// Adds this, and wraps.
    Add(u64),
    /// Stores `new` if the word holds `expected`.
    CompareSwap {
        /// What it must hold.
        expected: u64,
        /// What it then gets.
        new: u64,
    },
}

/// One operation on a peer's registered memory.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// What the peer's transport of this kind returned from [`Rdma::register`](crate::Rdma::register).
    pub key: Key,
    /// Where in that memory to begin.
    pub offset: usize,
    /// What to do. Its local memory is of any length, and need not be registered.
    pub verb: Verb,
    /// Returned in [`Sink::completed`](crate::Sink::completed). Several works may have the same.
    pub token: u64,
}
