//! What the lanes of a rank know of each other's threads.

use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};
use headway_sync::atomic::{AtomicU64, AtomicUsize};

use crate::core::LANES;

/// The least time between a lane's visits to those that the same thread uses, and to all others.
const VISITS: [Duration; 2] = [Duration::from_micros(4), Duration::from_micros(400)];

/// Which lanes are open, and who uses them. While threads keep to their own lanes, nobody writes to it.
pub struct Roll {
    /// A bit for each lane but the first. It is set once the first engine has that lane.
    further: CachePadded<AtomicU64>,
    /// The program's thread that was in each lane last. It is only a hint.
    users: [AtomicUsize; LANES],
}

impl Default for Roll {
    fn default() -> Self {
        let users = std::array::from_fn(|_| AtomicUsize::new(0));
        Self { further: CachePadded::default(), users }
    }
}

impl Roll {
    pub fn add(&self, number: usize) {
        self.further.fetch_or(1 << number, Release);
    }

    #[inline(always)]
    pub fn has_further(&self) -> bool {
        self.further.load(Acquire) != 0
    }

    /// The numbers of the open lanes after the first.
    pub fn further(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        let rest = |bits: &u64| Some(bits & bits.wrapping_sub(1));
        let all = std::iter::successors(Some(self.further.load(Acquire)), rest);
        all.take_while(|&bits| bits != 0).map(|bits| bits.trailing_zeros() as usize)
    }

    pub fn is_user(&self, number: usize, thread: usize) -> bool {
        self.users[number].load(Relaxed) == thread
    }

    pub fn note_user(&self, number: usize, thread: usize) {
        if self.has_further() && !self.is_user(number, thread) {
            self.users[number].store(thread, Relaxed);
        }
    }
}

/// When a lane's threads visit other lanes. All of it is only hints.
pub struct Visits {
    epoch: Instant,
    /// The times of the next of each kind, in nanoseconds since `epoch`.
    next: [AtomicU64; 2],
    /// This lane's count of polls when a visitor last looked.
    seen_polls: AtomicU64,
}

impl Default for Visits {
    fn default() -> Self {
        Self { epoch: Instant::now(), next: Default::default(), seen_polls: AtomicU64::new(0) }
    }
}

impl Visits {
    /// Whether it is time to visit the thread's other lanes, or `all`. If so, the caller does.
    pub fn take_turn(&self, now: Instant, all: bool) -> bool {
        let (next, now) = (&self.next[usize::from(all)], now.saturating_duration_since(self.epoch));
        now.as_nanos() as u64 >= next.load(Relaxed) && {
            next.store((now + VISITS[usize::from(all)]).as_nanos() as u64, Relaxed);
            true
        }
    }

    /// Whether nobody has polled this lane, which has had `polls`, since the last call.
    pub fn finds_deserted(&self, polls: u64) -> bool {
        self.seen_polls.swap(polls, Relaxed) == polls
    }
}
