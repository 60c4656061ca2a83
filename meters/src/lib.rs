//! Internal to Headway: what a process counts for performance tools, and the events that it tells them of.
//!
//! It knows nothing of MPI. Nothing is counted until a tool [asks](set_on), and the straight line has no meter:
//! while they are on, the engine keeps to its general paths. A new meter is a line in `table`.

mod table;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{PoisonError, RwLock};
use std::time::Instant;

pub use table::Meter;

static IS_ON: AtomicBool = AtomicBool::new(false);
static VALUES: [AtomicU64; Meter::ALL.len()] = [const { AtomicU64::new(0) }; Meter::ALL.len()];
static PEAKS: [AtomicU64; Meter::ALL.len()] = [const { AtomicU64::new(0) }; Meter::ALL.len()];
static LISTENER: RwLock<Option<fn(Event)>> = RwLock::new(None);

/// Whether a tool wants the meters.
#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Starts or stops counting. A running engine must be told as well.
pub fn set_on(on: bool) {
    IS_ON.store(on, Relaxed);
}

impl Meter {
    /// Adds to a count, if the meters are on.
    #[inline]
    pub fn add(self, amount: usize) {
        if is_on() {
            VALUES[self as usize].fetch_add(amount as u64, Relaxed);
        }
    }

    /// Changes one contribution to a level. Its owner takes it back to 0 when the meters go off.
    pub fn shift(self, from: usize, to: usize) {
        let change = (to as u64).wrapping_sub(from as u64);
        let level = VALUES[self as usize].fetch_add(change, Relaxed).wrapping_add(change);
        PEAKS[self as usize].fetch_max(level, Relaxed);
    }

    /// The count so far, or the level now.
    pub fn value(self) -> u64 {
        VALUES[self as usize].load(Relaxed)
    }

    /// The highest level since this was last called.
    pub fn take_peak(self) -> u64 {
        let level = self.value();
        PEAKS[self as usize].swap(level, Relaxed).max(level)
    }
}

/// What can happen to a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Happening {
    /// Its first frame has come.
    Arrival,
    /// It has met its receive.
    Match,
}

/// One thing that has happened to one of the program's messages.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// Which.
    pub what: Happening,
    /// When.
    pub time: Instant,
    /// The receiver's id for its communicator.
    pub context: u32,
    /// The sender's rank there.
    pub source: u32,
    /// Its tag.
    pub tag: u32,
    /// Its length.
    pub bytes: usize,
}

/// Who is told of events. It is called outside every lock of the engine, on whichever thread drives progress.
pub fn listener() -> Option<fn(Event)> {
    *LISTENER.read().unwrap_or_else(PoisonError::into_inner)
}

/// Sets the [`listener`].
pub fn set_listener(listener: Option<fn(Event)>) {
    *LISTENER.write().unwrap_or_else(PoisonError::into_inner) = listener;
}
