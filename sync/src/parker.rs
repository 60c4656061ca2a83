//! One thread's place to sleep.

use std::time::Duration;

use crate::atomic::AtomicU32;
use crate::atomic::Ordering::{AcqRel, Acquire, Release};
use crate::futex;

const EMPTY: u32 = 0;
const WOKEN: u32 = 1;
const ASLEEP: u32 = 2;

/// Lets one thread sleep and any other wake it. A wake-up that comes first is kept.
///
/// Zeroed memory is a valid parker, and it works between processes.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Parker(AtomicU32);

impl Parker {
    /// Sleeps until [`unpark`](Self::unpark), for `limit` at most, and tells whether that came.
    /// It may also return early.
    pub fn park(&self, limit: Option<Duration>) -> bool {
        if self.0.compare_exchange(EMPTY, ASLEEP, AcqRel, Acquire).is_ok() {
            futex::wait(&self.0, ASLEEP, limit);
        }
        self.0.swap(EMPTY, Acquire) == WOKEN
    }

    /// Forgets a wake-up that has been kept.
    pub fn clear(&self) {
        self.0.swap(EMPTY, Acquire);
    }

    /// Ends the current or next [`park`](Self::park).
    pub fn unpark(&self) {
        if self.0.swap(WOKEN, Release) == ASLEEP {
            futex::wake(&self.0);
        }
    }
}
