//! Spaces out the system calls of a thread that polls in a tight loop while its sockets are idle.
//!
//! The gap between looks follows how long the sockets have been idle, so it is never much of a delay,
//! and a job that is busy over shared memory hardly pays for them.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, Timespec, clock_gettime};

const LONGEST_GAP: Duration = Duration::from_micros(10);
/// The idle time that earns one unit of gap.
const IDLE_PER_GAP: u32 = 64;

pub(super) struct Pace {
    /// The polls to skip after each look. Counting them is cheaper than reading the time.
    stride: u32,
    left: u32,
    last_look: Instant,
    idle_since: Instant,
    /// The coarse clock at the last look. Its tick ends the stride of a caller that has slowed down.
    tick: Timespec,
}

fn tick() -> Timespec {
    clock_gettime(ClockId::MonotonicCoarse)
}

impl Pace {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self { stride: 0, left: 0, last_look: now, idle_since: now, tick: tick() }
    }

    /// Whether this poll should look.
    #[inline]
    pub(super) fn is_due(&mut self) -> bool {
        self.left = self.left.saturating_sub(1);
        self.left == 0 || tick() != self.tick
    }

    /// Notes a look, and whether it found anything.
    pub(super) fn looked(&mut self, found: bool) {
        let now = Instant::now();
        let gap = now - std::mem::replace(&mut self.last_look, now);
        if found {
            self.idle_since = now;
        }
        let earned = ((now - self.idle_since) / IDLE_PER_GAP).min(LONGEST_GAP);
        self.stride = match gap {
            _ if gap < earned => self.stride + self.stride / 4 + 1,
            _ if gap < 2 * earned => self.stride / 2,
            _ => 0,
        };
        (self.left, self.tick) = (self.stride, tick());
    }
}
