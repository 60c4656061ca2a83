//! How long a waiting thread spins, when it yields its core, and when it sleeps.
//!
//! A wake-up costs about 70 µs, so a thread on a core of its own spins for many times that. One that
//! shares its core gives it up early: whoever it waits for may need it.

use std::time::{Duration, Instant};

use headway_settings::Wait;
use headway_sync::atomic::Ordering::Relaxed;
use headway_sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

/// How long to spin before the first sleep, and before later ones in the same wait.
const SPIN: Duration = Duration::from_micros(1500);
const SPIN_AGAIN: Duration = Duration::from_micros(50);
/// The time between yields on a core of one's own, and on one that other threads turned out to use.
const ALONE: Duration = Duration::from_micros(25);
const SHARED: Duration = Duration::from_nanos(1500);
/// A yield that takes this long has let another thread run.
const SWITCH: Duration = Duration::from_micros(2);
/// A yield that takes this long has given a whole time slice to a thread that computes.
const SLICE: Duration = Duration::from_micros(700);
/// What a rank of a crowd may take to look at its messages and yield again. A round of such turns is no time slice.
const TURN: Duration = Duration::from_micros(40);
/// The fewest yields before a rank of a crowd sleeps.
const YIELDS: u32 = 4;
/// For how many times as long, and at most how long, waits then sleep instead: a sleeper is woken promptly.
const WARINESS: (u32, Duration) = (16, Duration::from_millis(100));
/// On a crowded host: how many times as long as it has run a rank may yield, and how many microseconds of
/// that it may save up, before it gets wary. Where more than half as many ranks share a CPU, both grow in proportion.
const TURNS: (u64, u64) = (8, 20_000);
/// How long a peer may ignore an operation before its helper is prodded.
const STALL: Duration = Duration::from_micros(60);

/// Polls between looks at the clock, a power of two. Where the clock is a device, as in some virtual
/// machines, a look is a system call that can hold up the other cores too, so looks are rarer.
fn stride() -> u32 {
    let cost = (0..4).map(|_| Instant::now().elapsed()).min().unwrap_or_default();
    ((cost.as_nanos() / 2).clamp(32, 2048) as u32).next_power_of_two()
}

/// What a rank knows about how to wait. All of it is only hints.
pub struct Pacing {
    policy: AtomicU8,
    /// Whether the host's ranks outnumber its cores.
    pub is_crowded: bool,
    /// How long a yield must take to show a thread that computes.
    long_yield: Duration,
    /// See [`TURNS`].
    turns: (u64, u64),
    /// Whether the last yield let another thread run.
    shares_core: AtomicBool,
    /// Whether the host is not crowded, and the last yield let nobody run or a wait has since ended without one.
    spinning_pays: AtomicBool,
    /// Until when not to yield, in microseconds since `epoch`.
    wary_until: AtomicU64,
    /// When the last long yield ended, on the same scale.
    resumed: AtomicU64,
    /// The microseconds that long yields may still take.
    allowance: AtomicU64,
    epoch: Instant,
    /// Tests in a row that found nothing.
    idle_tests: AtomicU32,
    /// One less than the [`stride`].
    stride_mask: u32,
}

impl Pacing {
    pub fn new(policy: Wait, ranks_per_cpu: usize) -> Self {
        let policy = AtomicU8::new(policy as u8);
        let times = TURNS.0.max(2 * ranks_per_cpu as u64);
        Self {
            policy,
            turns: (times, TURNS.1 * times / TURNS.0),
            is_crowded: ranks_per_cpu > 1,
            long_yield: SLICE.max(TURN * ranks_per_cpu as u32),
            shares_core: AtomicBool::new(false),
            spinning_pays: AtomicBool::new(ranks_per_cpu <= 1),
            wary_until: AtomicU64::new(0),
            resumed: AtomicU64::new(0),
            allowance: AtomicU64::new(0),
            epoch: Instant::now(),
            idle_tests: AtomicU32::new(0),
            stride_mask: stride() - 1,
        }
    }

    /// How many times rarer a timer should be than usual. Where the clock is a device, so is the timer, and each of its
    /// wake-ups costs the program some tenths of a millisecond.
    pub fn timer_rarity(&self) -> u32 {
        ((self.stride_mask + 1) / 128).max(1)
    }

    pub fn set(&self, policy: Wait) {
        self.policy.store(policy as u8, Relaxed);
    }

    #[inline(always)]
    pub fn is(&self, policy: Wait) -> bool {
        self.policy.load(Relaxed) == policy as u8
    }

    /// Whether what a thread waits for is likely to come while it keeps its core.
    #[inline(always)]
    pub fn spinning_pays(&self) -> bool {
        self.spinning_pays.load(Relaxed)
    }

    /// Yields, unless waits are to sleep instead. Tells whether it has.
    #[inline]
    pub fn try_yield(&self) -> bool {
        let now = Some(Instant::now()).filter(|&now| !self.is(Wait::Sleep) && !self.is_wary(now));
        now.map(|now| self.give_way(now)).is_some()
    }

    /// Yields, and learns whether this core is shared.
    fn give_way(&self, now: Instant) -> Instant {
        headway_sync::yield_now();
        let after = Instant::now();
        let away = after - now;
        self.shares_core.store(away >= SWITCH, Relaxed);
        self.spinning_pays.store(away < SWITCH && !self.is_crowded, Relaxed);
        if away >= self.long_yield && !(self.is_crowded && self.can_afford(now, away)) {
            let until = after + WARINESS.1.min(WARINESS.0 * away);
            self.wary_until.store(self.micros(until), Relaxed);
        }
        after
    }

    /// Whether losing the core for `away` from `now` is only this rank's share of taking turns with others
    /// that compute, as it does itself.
    fn can_afford(&self, now: Instant, away: Duration) -> bool {
        let resumed = self.resumed.swap(self.micros(now + away), Relaxed).max(self.wary_until.load(Relaxed));
        let earned = self.turns.0 * self.micros(now).saturating_sub(resumed);
        let left =
            self.turns.1.min(self.allowance.load(Relaxed) + earned).checked_sub(away.as_micros() as u64);
        self.allowance.store(left.unwrap_or(0), Relaxed);
        left.is_some()
    }

    fn micros(&self, time: Instant) -> u64 {
        (time - self.epoch).as_micros() as u64
    }

    fn is_wary(&self, now: Instant) -> bool {
        self.is(Wait::Adaptive) && now < self.epoch + Duration::from_micros(self.wary_until.load(Relaxed))
    }

    /// Lets other threads on this core run, if tests keep finding nothing. Tells whether they do.
    pub fn after_test(&self, moved: bool) -> bool {
        let idle = if moved { 0 } else { self.idle_tests.load(Relaxed) + 1 };
        let patience = match (self.is_crowded, self.shares_core.load(Relaxed)) {
            (true, _) => 2,
            (false, true) => 32,
            (false, false) => 512,
        };
        self.idle_tests.store(idle % patience, Relaxed);
        if idle >= patience {
            self.give_way(Instant::now());
        }
        idle >= patience
    }
}

/// What a waiting thread should do besides polling again.
#[derive(Clone, Copy, Default)]
pub struct Advice {
    pub now: Option<Instant>,
    pub prod: bool,
    pub sleep: bool,
    /// Whether it would sleep, if the policy let it.
    pub is_long: bool,
}

/// One wait's time since anything last moved.
#[derive(Default)]
pub struct Pace {
    polls: u32,
    pauses: u32,
    times: Option<Times>,
    pub has_slept: bool,
}

struct Times {
    began: Instant,
    yielded: Instant,
    next_prod: Duration,
    yields: u32,
}

impl Pace {
    #[inline(always)]
    pub fn restart(&mut self) {
        (self.polls, self.pauses, self.times) = (0, 0, None);
    }

    /// After traffic that is not what the wait is for.
    #[inline(always)]
    pub fn stop_pausing(&mut self) {
        self.pauses = 0;
    }

    /// Learns from a wait that has ended. If it has spun and kept the core, its peer runs on another.
    #[inline(always)]
    pub fn end(&self, pacing: &Pacing) {
        if !pacing.spinning_pays() && !pacing.is_crowded && self.polls > 0 && self.times.is_none() {
            pacing.spinning_pays.store(true, Relaxed);
        }
    }

    /// After a poll that found nothing: pauses or yields, as the time calls for.
    #[inline(always)]
    pub fn idle(&mut self, pacing: &Pacing) -> Advice {
        self.polls = self.polls.wrapping_add(1);
        (0..self.pauses).for_each(|_| headway_sync::spin_loop());
        if self.polls & pacing.stride_mask == 0 || pacing.is_crowded || pacing.is(Wait::Sleep) {
            self.look_at_the_clock(pacing)
        } else {
            Advice::default()
        }
    }

    #[inline(never)]
    fn look_at_the_clock(&mut self, pacing: &Pacing) -> Advice {
        let now = Instant::now();
        let times = self.times.get_or_insert(Times { began: now, yielded: now, next_prod: STALL, yields: 0 });
        let waited = now - times.began;
        let is_wary = pacing.is_wary(now);
        let spin = match (is_wary, pacing.is_crowded) {
            (true, true) => Duration::ZERO,
            (true, false) => SPIN_AGAIN,
            _ if self.has_slept => SPIN_AGAIN,
            _ => SPIN,
        };
        // In a crowd one yield may outlast the spin, and a sleep costs as much as several.
        let has_spun = waited >= spin && (is_wary || !pacing.is_crowded || times.yields >= YIELDS);
        let sleep = pacing.is(Wait::Sleep) || (pacing.is(Wait::Adaptive) && has_spun);
        let prod = waited >= times.next_prod;
        if prod {
            times.next_prod = 4 * waited;
        }
        let interval = if pacing.shares_core.load(Relaxed) { SHARED } else { ALONE };
        if !sleep && !is_wary && (pacing.is_crowded || now - times.yielded >= interval) {
            (times.yielded, times.yields) = (pacing.give_way(now), times.yields + 1);
        }
        // The pauses grow, but stay far below the time already waited.
        self.pauses = if pacing.is_crowded { 0 } else { (waited.as_micros() as u32 / 64).min(8) };
        Advice { now: Some(now), prod: prod || sleep, sleep, is_long: sleep || has_spun }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn only_a_rank_that_computes_can_afford_to_lose_time_slices() {
        let away = Duration::from_millis(3);
        for (ran, expected) in [(Duration::from_micros(20), 0), (Duration::from_millis(1), 100)] {
            let pacing = Pacing::new(Wait::Adaptive, 2);
            let afforded =
                (0..100).filter(|&turn| pacing.can_afford(pacing.epoch + ran + turn * (ran + away), away));
            assert_eq!(afforded.count(), expected);
        }
    }

    #[test]
    fn only_a_wait_that_spun_briefly_shows_that_spinning_pays() {
        for (ranks_per_cpu, polls, expected) in [(1, 0, false), (1, 3, true), (1, 2048, false), (2, 3, false)]
        {
            let (pacing, mut pace) = (Pacing::new(Wait::Adaptive, ranks_per_cpu), Pace::default());
            // A wary thread never yields.
            pacing.wary_until.store(u32::MAX.into(), Relaxed);
            pacing.spinning_pays.store(false, Relaxed);
            (0..polls).for_each(|_| _ = pace.idle(&pacing));
            pace.end(&pacing);
            assert_eq!(pacing.spinning_pays(), expected, "after {polls} polls");
        }
    }
}
