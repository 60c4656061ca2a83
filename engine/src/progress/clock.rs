//! When things are due: looking for dead peers, timers, and the job's time limit.

use std::time::{Duration, Instant};

use headway_settings::Settings;
use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::Relaxed;

/// How often dead peers are looked for.
const CHECK: Duration = Duration::from_millis(400);
/// So many ranks can share a CPU and look that often. More look less often, by this factor at most.
const CHECKERS: (usize, usize) = (32, 4);
/// Stands for "never".
const FAR: Duration = Duration::from_secs(1 << 30);

/// Times are nanoseconds since `epoch`. They are written in the lane, and read anywhere as hints.
pub struct Clock {
    epoch: Instant,
    period: Duration,
    next_check: AtomicU64,
    /// The earliest timer or time limit.
    next_alarm: AtomicU64,
    /// Whether a sleep ends for the next check. Tests turn that off, since it would hide a lost wake-up.
    sleeps_are_timed: bool,
    time_limit: Option<Duration>,
}

impl Clock {
    pub fn new(settings: &Settings, ranks_per_cpu: usize) -> Self {
        let period = CHECK * ranks_per_cpu.div_ceil(CHECKERS.0).clamp(1, CHECKERS.1) as u32;
        Self {
            epoch: Instant::now(),
            period,
            next_check: AtomicU64::new(period.as_nanos() as u64),
            next_alarm: AtomicU64::new(settings.timeout.unwrap_or(FAR).min(FAR).as_nanos() as u64),
            sleeps_are_timed: settings.sleep_timer,
            time_limit: settings.timeout,
        }
    }

    fn stamp(&self, time: Instant) -> u64 {
        time.saturating_duration_since(self.epoch).min(FAR).as_nanos() as u64
    }

    pub fn wake_by(&self, time: Instant) {
        self.next_alarm.fetch_min(self.stamp(time), Relaxed);
    }

    /// How long a sleep that starts now may last.
    pub fn sleep_limit(&self) -> Duration {
        let check = if self.sleeps_are_timed { self.next_check.load(Relaxed) } else { u64::MAX };
        Duration::from_nanos(
            check.min(self.next_alarm.load(Relaxed)).saturating_sub(self.stamp(Instant::now())),
        )
    }

    /// Whether an alarm is due, or a check that was due so many `periods` ago.
    #[inline]
    pub fn is_due(&self, now: Instant, periods: u64) -> bool {
        let check = self.next_check.load(Relaxed) + periods * self.period.as_nanos() as u64;
        self.stamp(now) >= check.min(self.next_alarm.load(Relaxed))
    }

    /// The job's time limit, if it is up.
    pub fn passed_limit(&self, now: Instant) -> Option<Duration> {
        self.time_limit.filter(|&limit| now.saturating_duration_since(self.epoch) >= limit)
    }

    /// Whether a check is due. If so, the caller makes it.
    pub fn take_check(&self, now: Instant) -> bool {
        self.stamp(now) >= self.next_check.load(Relaxed) && {
            self.next_check.store(self.stamp(now + self.period), Relaxed);
            true
        }
    }

    /// Forgets all alarms but the time limit and `timers`.
    pub fn set_alarms(&self, timers: impl Iterator<Item = Instant>) {
        self.next_alarm.store(self.time_limit.unwrap_or(FAR).min(FAR).as_nanos() as u64, Relaxed);
        timers.for_each(|time| self.wake_by(time));
    }
}
