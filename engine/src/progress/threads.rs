//! Which threads drive the lane.

use std::sync::Mutex;
use std::thread::JoinHandle;

use headway_sync::atomic::Ordering::{Relaxed, Release};
use headway_sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use headway_transport::Doorbell;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Manual,
    Interrupt,
    Dedicated,
}

#[derive(Default)]
pub struct Helpers {
    pub mode: AtomicU8,
    /// A thread ends when this is no longer the value that it was started with.
    pub shift: AtomicU32,
    /// Set in the lane when the program takes the network back from the sleeping helper.
    pub sent_away: AtomicBool,
    /// Threads that wait for the lane.
    pub queued: AtomicU32,
    pub threads: Mutex<Vec<JoinHandle<()>>>,
    pub has_warned: AtomicBool,
}

/// Keeps pollers out of the lane, which they would otherwise take back at once.
pub struct Queued<'a>(&'a AtomicU32);

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Helpers {
    #[inline(always)]
    pub fn is(&self, mode: Mode) -> bool {
        self.mode.load(Relaxed) == mode as u8
    }

    pub fn hold_pollers_back(&self) -> Queued<'_> {
        self.queued.fetch_add(1, Relaxed);
        Queued(&self.queued)
    }

    pub fn send_away(&self, doorbell: &Doorbell) {
        self.sent_away.store(true, Release);
        doorbell.ring();
    }

    /// Whether a waiter that goes to sleep should take the watch.
    pub fn wants_waiter_to_watch(&self, stands_back: bool) -> bool {
        self.is(Mode::Manual) || (self.is(Mode::Interrupt) && !stands_back)
    }
}
