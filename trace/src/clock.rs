//! The clock of the records: the host's monotonic one, at a fraction of the cost of asking for it.
//!
//! Asking takes as long as the rest of a record. So it is asked at most every few microseconds, and the
//! processor's own counter measures the time since. Each answer cancels any error of the one before.

use rustix::time::{ClockId, clock_gettime};

/// The most ticks that are trusted, 10 to 30 µs on x86-64. A counter that differs between cores or jumps
/// can put a time out by no more than that.
const TRUSTED_TICKS: u64 = 1 << 15;

/// The host's clock, in nanoseconds.
pub(crate) fn monotonic() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The processor's counter, where it is fine enough to use.
#[inline(always)]
fn ticks() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    None
}

/// The clock and the counter at one moment.
#[derive(Clone, Copy)]
struct Reading {
    time: u64,
    ticks: u64,
}

impl Reading {
    fn now() -> Self {
        // The counter first: a thread that is stopped between the two then distrusts it, and asks again.
        let ticks = ticks().unwrap_or(0);
        Self { time: monotonic(), ticks }
    }
}

pub(crate) struct Clock {
    first: Reading,
    latest: Reading,
    /// Nanoseconds for 2^32 ticks, or 0 until enough have passed to tell.
    rate: u64,
    /// The last answer, below which none goes.
    floor: u64,
}

impl Clock {
    pub fn new() -> Self {
        let first = Reading::now();
        Self { first, latest: first, rate: 0, floor: first.time }
    }

    #[inline]
    pub fn now(&mut self) -> u64 {
        let time = match ticks().map(|ticks| ticks.wrapping_sub(self.latest.ticks)) {
            Some(since @ ..TRUSTED_TICKS) if self.rate != 0 => self.latest.time + ((since * self.rate) >> 32),
            _ => self.ask(),
        };
        self.floor = self.floor.max(time);
        self.floor
    }

    #[inline(never)]
    fn ask(&mut self) -> u64 {
        self.latest = Reading::now();
        let ticks = self.latest.ticks.wrapping_sub(self.first.ticks);
        if ticks > TRUSTED_TICKS << 8 {
            let rate = (self.latest.time - self.first.time) as f64 / ticks as f64;
            // No counter worth using is slower than this, and the bound keeps `now` from overflowing.
            self.rate = if rate < 4.0 { (rate * (1u64 << 32) as f64) as u64 } else { 0 };
        }
        self.latest.time
    }
}

#[test]
fn it_keeps_close_to_the_hosts_clock_and_never_goes_back() {
    const SLACK: u64 = 4 * TRUSTED_TICKS;
    let (mut clock, mut last) = (Clock::new(), 0);
    for _ in 0..300_000 {
        let (before, time, after) = (monotonic(), clock.now(), monotonic());
        assert!(last <= time && before < time + SLACK && time < after + SLACK, "{before} {time} {after}");
        last = time;
    }
}
