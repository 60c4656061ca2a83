//! The latest changes to monitored memory, which one thread writes and any read.
//!
//! The writer never waits for a reader. A reader may be stopped by a signal whose handler, or whose sender, unmaps
//! memory and so waits for the writer.

use std::ops::Range;

use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use headway_sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};

/// How many changes a reader may fall behind.
pub const LENGTH: u64 = if cfg!(loom) { 1 } else { 256 };

/// Pages that the program has given up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub pages: Range<usize>,
    /// Whether they stay mapped. The kernel tells of that before it drops them, and of the rest afterwards.
    pub is_discard: bool,
}

impl Change {
    /// What stands for changes that are no longer known.
    pub const ANY: Self = Self { pages: 0..usize::MAX, is_discard: true };
}

#[derive(Default)]
struct Line {
    start: AtomicUsize,
    end: AtomicUsize,
    is_discard: AtomicBool,
}

pub struct Log {
    /// Twice the number of changes, and one more while the next is being learnt.
    turn: AtomicU64,
    lines: [Line; LENGTH as usize],
}

impl Log {
    /// A log whose writer has yet to [`finish`](Self::finish) a first change.
    pub fn new() -> Self {
        Self { turn: AtomicU64::new(1), lines: std::array::from_fn(|_| Line::default()) }
    }

    /// Says that a change is about to be taken from the kernel, so that whoever hears of it otherwise waits for it here.
    pub fn begin(&self) {
        self.turn.fetch_add(1, Relaxed);
        fence(SeqCst);
    }

    pub fn finish(&self, change: Change) {
        let turn = self.turn.load(Relaxed);
        let line = &self.lines[(turn / 2 % LENGTH) as usize];
        line.start.store(change.pages.start, Relaxed);
        line.end.store(change.pages.end, Relaxed);
        line.is_discard.store(change.is_discard, Relaxed);
        self.turn.store(turn + 1, Release);
    }

    /// How many changes there have been, unless one is begun.
    pub fn count(&self) -> Option<u64> {
        fence(SeqCst);
        Some(self.turn.load(Acquire)).filter(|turn| turn % 2 == 0).map(|turn| turn / 2)
    }

    /// The changes with these numbers, which must have been [counted](Self::count).
    pub fn read(&self, numbers: Range<u64>) -> impl Iterator<Item = Change> {
        // Those before have been overwritten, and one of them is enough to say so.
        (numbers.start.max(numbers.end.saturating_sub(LENGTH + 1))..numbers.end).map(|number| {
            let line = &self.lines[(number % LENGTH) as usize];
            let pages = line.start.load(Relaxed)..line.end.load(Relaxed);
            let change = Change { pages, is_discard: line.is_discard.load(Relaxed) };
            fence(Acquire);
            if self.turn.load(Relaxed) > 2 * (number + LENGTH) { Change::ANY } else { change }
        })
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_change_that_has_left_the_kernel_is_never_missed_or_torn() {
        let change = |page: usize| Change { pages: page..page + 1, is_discard: false };
        loom::model(move || {
            let (log, taken) = (Arc::new(Log::new()), Arc::new(AtomicU64::new(0)));
            log.finish(Change::default());
            let writer = loom::thread::spawn({
                let (log, taken) = (log.clone(), taken.clone());
                move || {
                    for page in 1..=2 {
                        log.begin();
                        taken.store(page as u64, Relaxed);
                        log.finish(change(page));
                    }
                }
            });
            let taken = taken.load(Relaxed);
            if let Some(count) = log.count() {
                assert!(count > taken);
                for (read, page) in log.read(1..count).zip(1..) {
                    assert!(read == change(page) || read == Change::ANY, "{read:?}");
                }
            }
            writer.join().unwrap();
        });
    }
}
