//! When a reader relaxes its bell.
//!
//! That spares each frame a fence, and costs a heavy fence at the next sleep, which interrupts the whole host.
//! So it takes a run of frames in quick succession with no sleep between, and a longer run after each such sleep.
//! A program that computes between its exchanges has none.

use std::time::{Duration, Instant};

/// The frames of a run: at first, and at most.
const RUN: (u64, u64) = (512, 32 << 10);
/// The longest mean time between the frames of a run. Beyond it, their fences do not show.
const GAP: Duration = Duration::from_micros(10);

pub struct Calm {
    needed: u64,
    /// When the run began, and how many frames had been read by then.
    began: Option<(Instant, u64)>,
    is_relaxed: bool,
}

impl Default for Calm {
    fn default() -> Self {
        Self { needed: RUN.0, began: None, is_relaxed: false }
    }
}

impl Calm {
    /// Takes the count of `frames` ever read, and tells whether to relax now.
    pub fn relaxes(&mut self, frames: u64, now: impl FnOnce() -> Instant) -> bool {
        if self.is_relaxed || self.began.is_some_and(|(_, before)| frames - before < self.needed) {
            return false;
        }
        let now = now();
        let run = self.began.replace((now, frames));
        self.is_relaxed = run.is_some_and(|(began, before)| now - began < GAP * (frames - before) as u32);
        self.is_relaxed
    }

    /// Notes a sleep.
    pub fn end(&mut self) {
        self.began = None;
        if std::mem::take(&mut self.is_relaxed) {
            self.needed = RUN.1.min(8 * self.needed);
        }
    }
}

#[cfg(all(test, not(loom)))]
#[test]
fn only_long_quick_runs_keep_costing_heavy_fences() {
    // Frames in a step, microseconds between them, and in how many of 20 steps the reader relaxes.
    for (step, gap, expected) in [(26, 1, 0), (1000, 1, 1), (10_000, 1, 2), (50_000, 50, 0), (50_000, 1, 20)]
    {
        let (mut calm, start, mut relaxed) = (Calm::default(), Instant::now(), 0);
        for frame in 1..=20 * step {
            relaxed += u32::from(calm.relaxes(frame, || start + Duration::from_micros(frame * gap)));
            if frame % step == 0 {
                calm.end();
            }
        }
        assert_eq!(relaxed, expected, "with steps of {step} frames, {gap} µs apart");
    }
}
