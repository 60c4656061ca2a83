//! Taking the lane and letting it go.
//!
//! A thread that comes back again and again is granted the lock, and then enters with plain stores. Every
//! unusual state (a sleeper on the network, deferred work, a progress core) shows as the lack of a grant,
//! so the quick paths check nothing else.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use headway_sync::{Owned, Shared, thread_id};

use crate::core::{Driver, Request};
use crate::engine::Engine;
use crate::lane::Lane;
use crate::progress::Armed;

/// Entries in a row that send a sleeping helper away, although none of them waited or tested.
const BUSY: u32 = 256;

enum Hold<'a> {
    Owned(Owned<'a, Lane>),
    Shared(Shared<'a, Lane>),
}

/// The lane. Dropping it lets go, and then does what had to wait for that.
pub struct Guard<'a> {
    hold: ManuallyDrop<Hold<'a>>,
    engine: &'a Engine,
    driver: Driver,
    /// Whether another thread slept on the network when this one came.
    found_armed: bool,
}

impl Engine {
    /// The lane, if it is granted to this thread. The caller must leave nothing for outside it.
    #[inline(always)]
    pub(crate) fn enter(&self) -> Option<Owned<'_, Lane>> {
        // SAFETY: nothing that runs in the lane calls the engine.
        unsafe { self.lane.enter() }
    }

    /// The lane, if it is granted to this thread.
    #[inline(always)]
    pub(crate) fn own_lane(&self, driver: Driver) -> Option<Guard<'_>> {
        let hold = ManuallyDrop::new(Hold::Owned(self.enter()?));
        Some(Guard { hold, engine: self, driver, found_armed: false })
    }

    /// The lane, unless another thread is in it.
    #[inline(always)]
    pub(crate) fn try_lane(&self, driver: Driver) -> Option<Guard<'_>> {
        self.own_lane(driver).or_else(|| self.try_lock(driver))
    }

    #[inline(always)]
    pub(crate) fn lane(&self, driver: Driver) -> Guard<'_> {
        self.own_lane(driver).unwrap_or_else(|| self.lock(driver))
    }

    /// The lane, once it has taken on whatever another thread has deferred for `request`.
    pub(crate) fn lane_for(&self, request: Request) -> Guard<'_> {
        let lane = self.lane(Driver::Starter);
        if request.is_pooled() { lane.without_grant() } else { lane }
    }

    #[inline(always)]
    pub(crate) fn with_lane<R>(&self, driver: Driver, act: impl FnOnce(&mut Lane) -> R) -> R {
        act(&mut self.lane(driver))
    }

    #[inline(never)]
    fn try_lock(&self, driver: Driver) -> Option<Guard<'_>> {
        self.lane.try_lock().map(|shared| self.entered(shared, driver))
    }

    #[inline(never)]
    fn lock(&self, driver: Driver) -> Guard<'_> {
        self.try_lock(driver).unwrap_or_else(|| {
            let _queued = self.helpers.hold_pollers_back();
            self.entered(self.lane.lock(), driver)
        })
    }

    fn entered<'a>(&'a self, mut lane: Shared<'a, Lane>, driver: Driver) -> Guard<'a> {
        if driver.is_program() {
            self.lanes.roll.note_user(self.lanes.own.number(), thread_id());
        }
        let revoked = lane.revoked;
        let entries = &mut lane.entries;
        entries.note(thread_id(), driver, revoked);
        if entries.armed == Some(Armed::Helper) && (driver.attends() || entries.streak >= BUSY) {
            // The program is back. From now on, arrivals need wake nobody.
            entries.armed = None;
            self.helpers.send_away(&self.doorbell);
            lane.network.disarm();
        }
        if !self.deferred.is_empty() {
            self.deferred.take().for_each(|deferred| deferred(&mut lane));
            lane.serve(Driver::Starter);
        }
        let found_armed = lane.entries.armed.is_some();
        Guard { hold: ManuallyDrop::new(Hold::Shared(lane)), engine: self, driver, found_armed }
    }

    /// Leaves work for the lane's holder, and never waits for it.
    pub(crate) fn defer(&self, deferred: impl FnOnce(&mut Lane) + Send + 'static) {
        self.deferred.leave_for_holder(&self.lane, Box::new(deferred));
        // If that fails, the holder looks when it lets go. If it holds by a grant it does not, but then
        // nobody sleeps on the network, and the helper or the next call will.
        drop(self.try_lock(Driver::Starter));
    }

    #[inline(never)]
    fn let_go(&self, mut lane: Shared<'_, Lane>, driver: Driver, found_armed: bool) {
        let outside = std::mem::take(&mut lane.core.outside);
        let entries = &lane.entries;
        let must_ring = found_armed && entries.armed.is_some() && lane.core.busy;
        if entries.earn_grant() && !self.is_dedicated() {
            lane.grant();
        }
        drop(lane);
        if must_ring {
            self.doorbell.ring();
        }
        outside.into_iter().for_each(|outside| outside.run());
        if self.deferred.was_left_for_holder(&self.lane) {
            drop(self.try_lock(driver));
        }
    }
}

impl Guard<'_> {
    /// Makes sure that this thread holds the lane by no grant, so that it can arm.
    pub fn without_grant(self) -> Self {
        if matches!(*self.hold, Hold::Shared(_)) {
            return self;
        }
        let (engine, driver) = (self.engine, self.driver);
        drop(self);
        engine.lock(driver)
    }
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this is its last use.
        match unsafe { ManuallyDrop::take(&mut self.hold) } {
            Hold::Owned(lane) if lane.core.outside.is_empty() => {}
            Hold::Owned(lane) => let_go_and_run(lane),
            Hold::Shared(lane) => self.engine.let_go(lane, self.driver, self.found_armed),
        }
    }
}

#[inline(never)]
fn let_go_and_run(mut lane: Owned<'_, Lane>) {
    // A task's one waker is the usual case, and it keeps the list's memory.
    let last = lane.core.outside.pop();
    let others =
        if lane.core.outside.is_empty() { Vec::new() } else { std::mem::take(&mut lane.core.outside) };
    drop(lane);
    others.into_iter().chain(last).for_each(|outside| outside.run());
}

impl Deref for Guard<'_> {
    type Target = Lane;

    #[inline(always)]
    fn deref(&self) -> &Lane {
        match &*self.hold {
            Hold::Owned(lane) => lane,
            Hold::Shared(lane) => lane,
        }
    }
}

impl DerefMut for Guard<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Lane {
        match &mut *self.hold {
            Hold::Owned(lane) => lane,
            Hold::Shared(lane) => lane,
        }
    }
}
