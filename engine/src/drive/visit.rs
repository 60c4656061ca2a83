//! Progress on the other lanes, for a thread that waits or tests on one.
//!
//! Each lane has a helper, and that alone keeps MPI's progress rule. A thread still visits the lanes that it used last
//! itself, which is quicker. With manual progress there are no helpers. A waiter then visits every lane that nobody
//! polls, and its sleeps are timed, since it can listen to only one.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use headway_sync::atomic::Ordering::Relaxed;
use headway_sync::thread_id;

use crate::core::{Driver, Request, RequestId};
use crate::engine::Engine;
use crate::error::Result;
use crate::status::Status;

/// The first and the longest sleep of a waiter that has other lanes to visit.
const NAPS: (Duration, Duration) = (Duration::from_micros(500), Duration::from_millis(32));

/// The longest that such a waiter may sleep, when it has slept `times` since anything moved.
pub(super) fn nap(times: u32) -> Duration {
    NAPS.1.min(NAPS.0 * (1 << (times / 4).min(8)))
}

/// Completes a request, which stands in its lane for those of others.
struct Proxy {
    engine: std::sync::Weak<Engine>,
    id: RequestId,
}

impl Wake for Proxy {
    fn wake(self: Arc<Self>) {
        // It fails if the wait is over.
        let _ = self.engine.upgrade().map(|engine| engine.complete_external(self.id, Status::empty()));
    }
}

impl Engine {
    /// Drives those other lanes whose turn it is, and tells whether anything moved.
    #[inline]
    pub(super) fn visit(&self, now: Instant) -> bool {
        self.lanes.roll.has_further() && self.visit_in_turn(now)
    }

    #[inline(never)]
    fn visit_in_turn(&self, now: Instant) -> bool {
        let (roll, own) = (&self.lanes.roll, self.lanes.own.number());
        let is_mine = |number| number != own && roll.is_user(number, thread_id());
        let visits_all = self.tasks.has_visits() && self.visits.take_turn(now, true);
        let visits_mine = || self.visits.take_turn(now, false) && roll.further().chain([0]).any(is_mine);
        if !visits_all && !visits_mine() {
            return false;
        }
        let first = self.first();
        first.and_further().fold(false, |moved, other| {
            let number = other.lanes.own.number();
            let is_deserted =
                visits_all && number != own && other.visits.finds_deserted(other.polls.load(Relaxed));
            moved | ((is_deserted || is_mine(number)) && other.be_visited(is_deserted.then_some(now)))
        })
    }

    /// One round, unless another thread sees to it. A visitor that brings the time also does all that a waiter would.
    fn be_visited(&self, now: Option<Instant>) -> bool {
        let Some(mut lane) = (!self.watch.is_kept()).then(|| self.try_lane(Driver::Visitor)).flatten() else {
            return now.is_some() && self.tasks.run(Driver::Visitor);
        };
        let has_stalled = now.is_some() && lane.stall(Driver::Visitor);
        let moved = self.drive_held(Some(lane), Driver::Visitor, None) | has_stalled;
        if moved && !self.tasks.has_visits() {
            // The helper has no need to take over a lane whose work is done in visits.
            self.note_poll();
        }
        now.into_iter().for_each(|now| self.keep_time(now, Driver::Visitor));
        moved
    }

    /// [`progress`](Self::progress) on the lane of each of these requests, once.
    #[inline]
    pub fn progress_for(&self, ids: impl Iterator<Item = RequestId>) {
        if !self.lanes.roll.has_further() {
            return self.progress();
        }
        let mut driven = 0_u64;
        for id in ids {
            let bit = 1_u64.checked_shl(id.lane().number() as u32).unwrap_or(0);
            if bit & !driven != 0 {
                driven |= bit;
                self.keeper(id).progress();
            }
        }
    }

    /// Returns once `done`, which must follow from the completion of one of `requests`. They are of several lanes.
    pub(crate) fn wait_across(
        &self,
        requests: impl Iterator<Item = Request> + Clone,
        done: impl Fn() -> bool,
    ) -> Result<()> {
        // That makes them this thread's to visit.
        self.progress_for(requests.clone().map(Request::id));
        if self.spin_until(&done) {
            return Ok(());
        }
        let id = self.start_external()?;
        let waker =
            Waker::from(Arc::new(Proxy { engine: self.lanes.first.get().cloned().unwrap_or_default(), id }));
        let is_own = |request: &Request| request.id().lane() == self.lanes.own;
        let mut foreign = requests.clone().filter(|request| !is_own(request));
        if !foreign.any(|request| self.keeper(request.id()).is_complete_or_wake(request, &waker)) {
            let proxy = self.requests.find(id)?;
            let own = || requests.clone().filter(is_own).chain([proxy]);
            self.wait_until(None, &own, || done() || proxy.is_complete());
        }
        waker.wake();
        self.release(id).map(drop)
    }
}
