//! The words by which processes that share memory go through numbered rounds together. Zeros are valid for each.

use crate::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::atomic::{AtomicU32, AtomicU64, fence};

/// The latest round for which something is ready. Rounds wrap, so it must be set at least once in 2³¹.
#[derive(Default)]
#[repr(transparent)]
pub struct Stamp(AtomicU32);

impl Stamp {
    /// Publishes all that this thread has written for `round`.
    #[inline(always)]
    pub fn set(&self, round: u32) {
        self.0.store(round, Release);
    }

    /// Whether `round`, or a later one, has been published.
    #[inline(always)]
    pub fn has_reached(&self, round: u32) -> bool {
        self.0.load(Acquire).wrapping_sub(round) as i32 >= 0
    }
}

/// Counts the members of a group that have arrived in a round.
#[derive(Default)]
#[repr(transparent)]
pub struct Arrivals(AtomicU32);

impl Arrivals {
    /// Tells whether the caller is the last of `members`. It then sees all that the others have written. The counter
    /// serves again once they have heard from it.
    #[inline]
    pub fn arrive(&self, members: usize) -> bool {
        let is_last = self.0.fetch_add(1, AcqRel) as usize + 1 == members;
        if is_last {
            self.0.store(0, Relaxed);
        }
        is_last
    }
}

/// A bit for each process that one other is to wake. Whoever clears another's bit owes it just one wake-up.
#[derive(Clone, Copy)]
pub struct Sleepers<'a>(pub &'a [AtomicU64]);

impl Sleepers<'_> {
    /// Asks for a wake-up, unless `is_over`. Tells whether `number` must now wait for one.
    pub fn enrol(self, number: usize, is_over: impl FnOnce() -> bool) -> bool {
        let (word, bit) = (&self.0[number / 64], 1 << (number % 64));
        word.fetch_or(bit, Relaxed);
        fence(SeqCst);
        !is_over() || word.fetch_and(!bit, Relaxed) & bit == 0
    }

    /// Whether anybody is to be woken, for something that the caller has written or has seen written.
    #[inline(always)]
    pub fn are_any(self) -> bool {
        fence(SeqCst);
        self.0.iter().any(|word| word.load(Relaxed) != 0)
    }

    /// Those whom the caller now owes a wake-up. It follows [`are_any`](Self::are_any).
    pub fn take(self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().filter(|(_, word)| word.load(Relaxed) != 0).flat_map(|(index, word)| {
            let rest = |&bits: &u64| Some(bits & bits.wrapping_sub(1));
            let all = std::iter::successors(Some(word.swap(0, Relaxed)), rest).take_while(|&bits| bits != 0);
            all.map(move |bits| 64 * index + bits.trailing_zeros() as usize)
        })
    }
}

/// Decides once, for all who ask, whether every member of a group has joined.
#[derive(Default)]
#[repr(transparent)]
pub struct Quorum(AtomicU32);

impl Quorum {
    const CLOSED: u32 = 1 << 31;

    /// Publishes what this thread has written. It does not count once anybody has asked.
    pub fn join(&self) {
        let _ = self.0.fetch_update(Release, Relaxed, |joined| (joined < Self::CLOSED).then_some(joined + 1));
    }

    /// Whether all `members` had joined when this was first asked.
    pub fn is_met(&self, members: usize) -> bool {
        (self.0.fetch_or(Self::CLOSED, AcqRel) & !Self::CLOSED) as usize == members
    }
}
