//! Sleeping on a word, which may lie in memory shared between processes.

use std::time::Duration;

use crate::atomic::AtomicU32;

/// Sleeps while `word` holds `expected`, for `limit` at most. It may also return for no reason.
#[cfg(not(loom))]
pub fn wait(word: &AtomicU32, expected: u32, limit: Option<Duration>) {
    use rustix::thread::futex;
    let limit = limit.and_then(|limit| futex::Timespec::try_from(limit).ok());
    // A changed word, a signal and the time limit all mean the same: look again.
    let _ = futex::wait(word, futex::Flags::empty(), expected, limit.as_ref());
}

/// Wakes every thread that sleeps on `word`.
#[cfg(not(loom))]
pub fn wake(word: &AtomicU32) {
    use rustix::thread::futex;
    // It fails only for a bad address, which a reference is not.
    let _ = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
}

#[cfg(loom)]
loom::lazy_static! {
    static ref KERNEL: (loom::sync::Mutex<Vec<(usize, loom::thread::Thread)>>,) = Default::default();
}

/// The model has no time limit, so that a lost wake-up is a deadlock.
#[cfg(loom)]
pub fn wait(word: &AtomicU32, expected: u32, _limit: Option<Duration>) {
    let mut sleepers = crate::lock(&KERNEL.0);
    if word.load(crate::atomic::Ordering::Relaxed) == expected {
        sleepers.push((std::ptr::from_ref(word).addr(), loom::thread::current()));
        drop(sleepers);
        loom::thread::park();
    }
}

/// Wakes every thread that sleeps on `word`.
#[cfg(loom)]
pub fn wake(word: &AtomicU32) {
    let address = std::ptr::from_ref(word).addr();
    for (_, thread) in crate::lock(&KERNEL.0).extract_if(.., |(at, _)| *at == address) {
        thread.unpark();
    }
}
