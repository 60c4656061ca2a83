//! Which thread has earned the lane's grant.
//!
//! Taking a grant away costs a `membarrier`, so each time that happens the next one is harder to earn.

use std::time::{Duration, Instant};

use crate::core::Driver;

/// Entries in a row that earn a grant: at first, and at most once threads have taken it from each other.
const STREAK: (u32, u32) = (4, 2048);
/// Calls since the helper was in the lane that earn a grant: once it has taken one away, and at most. A program
/// that computes between short exchanges thus ends up with none.
const CALLS: (u32, u32) = (64, 1024);
/// The longest mean time between those calls. Slower ones gain nothing from a grant, and would earn one whenever
/// the helper happened to stay away.
const GAP: Duration = Duration::from_micros(50);

/// Who sleeps on the network.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Armed {
    Waiter,
    Helper,
}

/// What the lane remembers of the threads that take it the slow way.
#[derive(Default)]
pub struct Entries {
    pub armed: Option<Armed>,
    thread: usize,
    /// How often in a row `thread` has entered.
    pub streak: u32,
    /// How often the streak that is needed has been doubled.
    doublings: u32,
    /// The entries that were no polls since an engine's thread was here. A wait may poll any number of times.
    calls: u32,
    calls_needed: u32,
    /// When the first of them came, if any are needed.
    began: Option<Instant>,
}

impl Entries {
    /// Notes that `thread` has entered, and whether it has `revoked` another's grant.
    pub fn note(&mut self, thread: usize, driver: Driver, revoked: bool) {
        if driver.is_program() {
            let is_same = std::mem::replace(&mut self.thread, thread) == thread;
            self.streak = if is_same { self.streak.saturating_add(1) } else { 1 };
            self.doublings += u32::from(revoked && STREAK.0 << self.doublings < STREAK.1);
            if !driver.attends() && self.calls < self.calls_needed {
                self.count_call();
            }
        } else {
            (self.streak, self.calls) = (0, 0);
            if revoked {
                self.calls_needed = (4 * self.calls_needed).clamp(CALLS.0, CALLS.1);
            }
        }
    }

    fn count_call(&mut self) {
        self.calls += 1;
        if self.calls == 1 {
            self.began = Some(Instant::now());
        } else if self.calls == self.calls_needed
            && self.began.is_some_and(|it| it.elapsed() > GAP * self.calls)
        {
            self.calls = 0;
        }
    }

    /// Whether the thread that has entered last should get the grant.
    pub fn earn_grant(&self) -> bool {
        self.streak >= STREAK.0 << self.doublings && self.calls >= self.calls_needed && self.armed.is_none()
    }
}

#[cfg(all(test, not(loom)))]
#[test]
fn short_or_slow_exchanges_between_the_helpers_visits_stop_earning_grants() {
    let mut entries = Entries::default();
    let mut step = |calls, is_slow| {
        for _ in 0..calls {
            entries.note(1, Driver::Starter, false);
            // So that the speed of this test does not count.
            let (now, hour) = (Instant::now(), Duration::from_secs(3600));
            entries.began = Some(if is_slow { now - 2 * GAP * CALLS.1 } else { now + hour });
        }
        (0..100_000).for_each(|_| entries.note(1, Driver::Waiter, false));
        let is_granted = entries.earn_grant();
        entries.note(2, Driver::Helper, is_granted);
        is_granted
    };
    assert_eq!([300; 5].map(|calls| step(calls, false)), [true, true, true, false, false]);
    assert_eq!([true, false].map(|is_slow| step(5000, is_slow)), [false, true]);
}
