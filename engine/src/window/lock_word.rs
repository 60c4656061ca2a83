//! The lock of one rank's part of a window.
//!
//! An origin that has the part mapped takes and releases it here. One that must wait, or that is on another
//! host, joins a queue at the target. While that queue is not empty the word refuses newcomers, so the lock
//! is granted in order of arrival.

use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// How a rank's part of a window is locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Together with other shared holders.
    Shared,
    /// Alone.
    Exclusive,
}

/// The number of shared holders.
const SHARERS: u64 = u32::MAX as u64;
/// One more than the rank of the exclusive holder.
const OWNER: u64 = !(SHARERS | QUEUED);
const QUEUED: u64 = 1 << 63;

impl Lock {
    /// What `rank` adds to the word while it holds the lock.
    fn share(self, rank: u32) -> u64 {
        if self == Self::Shared { 1 } else { (u64::from(rank) + 1) << 32 }
    }

    fn conflicts(self) -> u64 {
        if self == Self::Shared { OWNER } else { OWNER | SHARERS }
    }
}

/// Zeroed memory is a free lock.
#[derive(Default)]
#[repr(transparent)]
pub struct LockWord(AtomicU64);

impl LockWord {
    /// Takes the lock, unless it is in the way or others wait for it.
    #[inline]
    pub fn try_take(&self, lock: Lock, rank: u32) -> bool {
        let take = |word| (word & (lock.conflicts() | QUEUED) == 0).then(|| word + lock.share(rank));
        self.0.fetch_update(Acquire, Relaxed, take).is_ok()
    }

    /// Shares the lock unless it is held exclusively, ahead of any who wait.
    pub fn overtake(&self) -> bool {
        self.0.fetch_update(Acquire, Relaxed, |word| (word & OWNER == 0).then_some(word + 1)).is_ok()
    }

    /// Releases the lock, and tells whether the keeper of the queue must be told.
    #[inline]
    #[must_use]
    pub fn release(&self, lock: Lock, rank: u32) -> bool {
        self.0.fetch_sub(lock.share(rank), AcqRel) & QUEUED != 0
    }

    /// For the keeper of the queue: takes the lock for the first in it, if it can. Either way each release is
    /// reported until [`end_queue`](Self::end_queue).
    pub fn take_for(&self, lock: Lock, rank: u32) -> bool {
        let is_free = |word| word & lock.conflicts() == 0;
        let take = |word| Some(QUEUED | if is_free(word) { word + lock.share(rank) } else { word });
        self.0.fetch_update(AcqRel, Acquire, take).is_ok_and(is_free)
    }

    pub fn end_queue(&self) {
        self.0.fetch_and(!QUEUED, AcqRel);
    }

    /// The exclusive holder, and the number of shared ones.
    pub fn holders(&self) -> (Option<u32>, u32) {
        let word = self.0.load(Acquire);
        ((((word & OWNER) >> 32) as u32).checked_sub(1), word as u32)
    }
}
