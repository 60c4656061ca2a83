//! One round of progress: a pass of the lane, and then the work that is done outside it.

use std::time::Instant;

use headway_meters::Meter;
use headway_sync::atomic::Ordering::Relaxed;

use super::entry::Guard;
use crate::core::{Driver, Errand, Request};
use crate::engine::Engine;
use crate::status::Status;

/// The most rounds in one test. A message that has arrived needs three at most.
const ROUNDS: usize = 4;

impl Engine {
    /// Drives progress until what has arrived is dealt with. It never sleeps, but a loop of calls that
    /// find nothing lets other threads on this core run.
    pub fn progress(&self) {
        let rounds = (0..ROUNDS).take_while(|_| self.drive(Driver::Tester, None)).count();
        if rounds == 0 {
            let now = Instant::now();
            self.keep_time(now, Driver::Tester);
            self.visit(now);
        }
        if self.pacing.after_test(rounds > 0) {
            self.lane(Driver::Starter).stall(Driver::Starter);
        }
    }

    /// Tells whether anything moved. A thread that spins passes over a lane that another is driving.
    #[inline(always)]
    pub(crate) fn drive(&self, driver: Driver, focus: Option<Request>) -> bool {
        let mut lane = if driver.spins() { self.try_lane(driver) } else { Some(self.lane(driver)) };
        if driver == Driver::Waiter {
            self.linger(lane.as_mut(), || false);
        }
        self.drive_held(lane, driver, focus)
    }

    /// Spins for a frame or until `is_over`, for a moment, unless there is something better to do.
    #[inline(always)]
    pub(super) fn linger(&self, lane: Option<&mut Guard<'_>>, is_over: impl Fn() -> bool) {
        if let Some(lane) = lane
            && !lane.core.busy
            && self.pacing.spinning_pays()
            && !self.tasks.has_any()
        {
            lane.network.linger(is_over);
        }
    }

    /// The same with the `lane` in hand, or with none to be had. It never lingers.
    #[inline(always)]
    pub(super) fn drive_held(&self, lane: Option<Guard<'_>>, driver: Driver, focus: Option<Request>) -> bool {
        let moved = lane.is_some_and(|lane| self.drive_lane(lane, driver, focus));
        (self.tasks.has_any() && self.run_tasks(driver)) | moved
    }

    #[inline(always)]
    fn drive_lane(&self, mut lane: Guard<'_>, driver: Driver, focus: Option<Request>) -> bool {
        if driver.attends() {
            self.note_poll();
        }
        let moved = lane.pass(driver, focus);
        if moved && !driver.is_program() {
            Meter::HelperRounds.add(1);
        }
        if moved && let Some(errand) = lane.core.errand.take() {
            drop(lane);
            self.run_copy(errand, driver);
        }
        moved
    }

    /// Tells the helper that the program attends to progress. Outside the lane a count may be lost.
    #[inline(always)]
    pub(super) fn note_poll(&self) {
        self.polls.store(self.polls.load(Relaxed).wrapping_add(1), Relaxed);
    }

    #[inline(never)]
    pub(super) fn run_copy(&self, errand: Errand, driver: Driver) {
        let mut next = Some(errand);
        while let Some((id, copy)) = next {
            // SAFETY: the move does not end before `transferred`.
            let whole = unsafe { copy.run() };
            next = self.with_lane(driver, |lane| {
                lane.core.transferred(id, whole);
                lane.serve(driver);
                lane.core.errand.take()
            });
        }
    }

    /// Runs some of the ready tasks, and the callbacks, and pays the visits that no helper makes needless. Tells whether
    /// any of that came to anything.
    #[inline(never)]
    pub(crate) fn run_tasks(&self, driver: Driver) -> bool {
        let visits = self.tasks.has_visits() && driver.is_program() && driver != Driver::Visitor;
        self.tasks.run(driver)
            | (self.tasks.has_callbacks() && self.callbacks.run(&self.tasks))
            | (visits && self.visit(Instant::now()))
    }

    /// Does whatever is due at `now`.
    #[inline]
    pub(super) fn keep_time(&self, now: Instant, driver: Driver) {
        if self.clock.is_due(now, 0) {
            self.do_what_is_due(driver);
        }
    }

    #[cold]
    pub(super) fn do_what_is_due(&self, driver: Driver) {
        let now = Instant::now();
        if let Some(limit) = self.clock.passed_limit(now) {
            self.time_out(limit);
        }
        let mut lane = self.lane(driver);
        if self.clock.take_check(now) {
            lane.check(now);
        }
        let due: Vec<_> = lane.core.timers.extract_if(|_, time| *time <= now).collect();
        for request in due.into_iter().filter_map(|(id, _)| self.requests.find(id).ok()) {
            request.set_status(Status::empty());
            lane.core.complete(request);
        }
        self.clock.set_alarms(lane.core.timers.values().copied());
    }

    /// Makes whoever sleeps on the network look at the tasks, callbacks and timers again.
    pub(crate) fn attract_attention(&self) {
        self.doorbell.ring();
    }
}
