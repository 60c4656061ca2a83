//! Decides when a poll also looks at the sockets and the device's events, which takes a system call.
//!
//! A sleeper is woken by them at once. This is for a rank that keeps polling.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// After a note, more are likely for this long, and every idle poll looks.
const EAGER: Duration = Duration::from_millis(10);

/// A rank that has had no completion for longer than this looks at every tick of the clock.
const QUIET: Duration = Duration::from_millis(8);

/// Any rank looks this often.
const BUSY: Duration = Duration::from_millis(50);

/// A clock that ticks every few milliseconds, and that no kind of machine needs a system call to read.
#[inline(always)]
fn coarse_time() -> Duration {
    let time = clock_gettime(ClockId::MonotonicCoarse);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[derive(Default)]
pub struct EventPace {
    eager_until: Duration,
    last_completion: Duration,
    last_look: Duration,
}

impl EventPace {
    pub fn expect_notes(&mut self) {
        self.eager_until = coarse_time() + EAGER;
    }

    /// Whether a poll should look, given whether it found completions.
    #[inline(always)]
    pub fn is_due(&mut self, completions: bool) -> bool {
        self.is_due_at(coarse_time(), completions)
    }

    #[inline(always)]
    fn is_due_at(&mut self, now: Duration, completions: bool) -> bool {
        if completions {
            self.last_completion = now;
        }
        let overdue =
            now > self.last_look && (now > self.last_completion + QUIET || now >= self.last_look + BUSY);
        let due = overdue || (!completions && now < self.eager_until);
        if due {
            self.last_look = now;
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looks_follow_the_clock_and_not_the_messages() {
        let looks = |completions: fn(u64) -> bool| {
            let mut event_pace = EventPace::default();
            // One second of a 4 ms clock, with a thousand polls to a tick.
            (0..250_000)
                .filter(|&poll| {
                    event_pace.is_due_at(Duration::from_millis(poll / 1000 * 4), completions(poll))
                })
                .count()
        };
        assert!((15..=20).contains(&looks(|poll| poll % 7 == 0)));
        assert!((240..=250).contains(&looks(|_| false)));
    }
}
