//! What is done by the clock: looking for dead peers, timers, and the job's time limit.

use std::time::{Duration, Instant};

use headway_settings::Settings;
use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::Relaxed;

use super::Driver;
use crate::{Engine, Status};

/// How often dead peers are looked for.
const CHECK: Duration = Duration::from_millis(400);
/// Stands for "never".
const FAR: Duration = Duration::from_secs(1 << 30);

/// Times are nanoseconds since `epoch`. They are written in the lane, and read anywhere as hints.
pub struct Clock {
    epoch: Instant,
    next_check: AtomicU64,
    /// The earliest timer or time limit.
    next_alarm: AtomicU64,
    /// Whether a sleep ends for the next check. Tests turn that off, since it would hide a lost wake-up.
    sleeps_are_timed: bool,
    time_limit: Option<Duration>,
}

impl Clock {
    pub fn new(settings: &Settings) -> Self {
        Self {
            epoch: Instant::now(),
            next_check: AtomicU64::new(CHECK.as_nanos() as u64),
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
}

impl Engine {
    /// Does whatever is due at `now`.
    #[inline]
    pub(crate) fn keep_time(&self, now: Instant, driver: Driver) {
        let clock = &self.clock;
        if clock.stamp(now) >= clock.next_check.load(Relaxed).min(clock.next_alarm.load(Relaxed)) {
            self.do_what_is_due(now, driver);
        }
    }

    #[cold]
    fn do_what_is_due(&self, now: Instant, driver: Driver) {
        let clock = &self.clock;
        if let Some(limit) =
            clock.time_limit.filter(|&limit| now.saturating_duration_since(clock.epoch) >= limit)
        {
            self.time_out(limit);
        }
        self.with_lane(driver, |lane| {
            if clock.stamp(now) >= clock.next_check.load(Relaxed) {
                clock.next_check.store(clock.stamp(now + CHECK), Relaxed);

                lane.watch_awaited_peers();
                lane.check_peers(now);
                lane.core.sweep_spaces();
                lane.core.follow_up_offers();
            }
            let due: Vec<_> = lane.core.timers.extract_if(|_, time| *time <= now).collect();
            for request in due.into_iter().filter_map(|(id, _)| self.requests.find(id).ok()) {
                request.set_status(Status::empty());
                lane.core.complete(request);
            }
            clock.next_alarm.store(clock.time_limit.unwrap_or(FAR).min(FAR).as_nanos() as u64, Relaxed);
            lane.core.timers.values().for_each(|&time| clock.wake_by(time));
            lane.serve(Driver::Starter);
        });
    }
}
