//! What a rank keeps of a communicator's hall.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use headway_engine::RequestId;
use headway_transport::Stores;

use super::memory::Memory;
use super::shape::Shape;
use crate::algorithms::limits::HALLS;

/// Only the call whose turn it is changes it, so its atomics order nothing.
pub(in crate::algorithms) struct Hall {
    pub(super) memory: Memory,
    pub(super) shape: Shape,
    /// The latest round that this rank has arrived in. The first is 1.
    pub(super) round: AtomicU32,
    /// The latest that it knows to be complete.
    pub(super) known: AtomicU32,
    /// A round whose segment is read a round longer than usual, as the last of a long reduction is.
    pub(super) held: AtomicU32,
    /// Whether it has given up waiting for a round, after a death. Every later call then fails too.
    pub(super) is_broken: AtomicBool,
    pub(super) stores: Mutex<Stores>,
    pub(super) _permit: Option<Permit>,
}

/// A communicator's hall once it has one, and the calls that take turns in it.
#[derive(Default)]
pub(in crate::algorithms) struct Door {
    pub(super) hall: OnceLock<Box<Hall>>,
    /// How many calls in [`Queue::waiting`] or ahead of them have yet to leave. It changes under the lock.
    pub(super) queued: AtomicUsize,
    pub(super) queue: Mutex<Queue>,
}

#[derive(Default)]
pub(super) struct Queue {
    /// The calls so far that would have used a hall.
    pub calls: u64,
    /// The number of the latest that was to open one.
    pub tried_at: Option<u64>,
    /// Each is completed when its call's turn has come.
    pub waiting: VecDeque<RequestId>,
}

/// One of the [`HALLS`] that a process may have.
pub(super) struct Permit(());

static PERMITS: AtomicUsize = AtomicUsize::new(0);

impl Permit {
    pub fn take() -> Option<Self> {
        PERMITS
            .fetch_update(Relaxed, Relaxed, |taken| (taken < HALLS).then_some(taken + 1))
            .ok()
            .map(|_| Self(()))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        PERMITS.fetch_sub(1, Relaxed);
    }
}
