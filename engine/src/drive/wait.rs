//! The one waiting routine: spin, yield, then arm and sleep.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use headway_meters::Meter;
use headway_settings::Wait;
use headway_sync::Parker;
use headway_sync::atomic::AtomicBool;
use headway_sync::atomic::Ordering::Relaxed;
use headway_transport::{Arm, Doorbell, Presence};

use super::entry::Guard;
use super::visit::nap;
use crate::core::{Driver, Request, RequestId};
use crate::engine::Engine;
use crate::lane::Lane;
use crate::progress::{Advice, Armed, Pace};
use crate::status::Status;

/// The longest sleep while callbacks want polling.
const CALLBACK_INTERVAL: Duration = Duration::from_micros(500);

/// The polls of the straight line.
const BRIEF_POLLS: usize = 8;

/// The looks of [`Engine::glance`], and its yields on a crowded host.
const GLANCES: (usize, usize) = (64, 2);

/// Wakes one waiting thread, wherever it sleeps.
struct Sleeper {
    parker: Arc<Parker>,
    /// Written in the lane, before any completion can take the waker.
    is_watcher: AtomicBool,
    doorbell: Arc<Doorbell>,
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        if self.is_watcher.load(Relaxed) { self.doorbell.ring() } else { self.parker.unpark() }
    }
}

/// What a wait remembers of its sleeps.
#[derive(Default)]
struct Sleeps {
    /// Whether to leave the watch to others, because other threads drove progress through the last sleep. Each of
    /// their messages would wake the watcher. The helper takes over when they stop.
    stands_back: bool,
    /// How many there have been since anything moved.
    in_a_row: u32,
}

impl Engine {
    /// Returns when `request` is complete.
    #[inline(always)]
    pub(crate) fn wait_for(&self, request: Request) {
        if !request.is_complete() {
            self.wait_for_pending(request, Some(request));
        }
    }

    /// Tells whether `request` is complete, and if not has `waker` woken when it is.
    pub(crate) fn is_complete_or_wake(&self, request: Request, waker: &Waker) -> bool {
        if request.is_complete() {
            return true;
        }
        // A waker is the program's code, so it is neither cloned nor dropped in the lane.
        let mut waker = Some(waker.clone());
        self.with_lane(Driver::Starter, |_| {
            request.is_complete() || {
                request.with_extra(|extra| std::mem::swap(&mut extra.waker, &mut waker));
                false
            }
        })
    }

    /// The straight line of a wait: spins for about a microsecond without letting the lane go, and releases the
    /// request if it has simply succeeded by then.
    #[inline(always)]
    pub(crate) fn wait_briefly(&self, request: Request, id: RequestId) -> Option<Status> {
        let mut lane = self.own_lane(Driver::Waiter)?;
        if !request.is_plainly_complete(id, self.lanes.own) && !self.spin_briefly(&mut lane, request, id) {
            return None;
        }
        let status = request.plain_status(id);
        lane.core.free.end_plain(request, id);
        Some(status)
    }

    #[inline(never)]
    fn spin_briefly(&self, lane: &mut Lane, request: Request, id: RequestId) -> bool {
        let may_spin = self.pacing.spinning_pays() && !self.pacing.is(Wait::Sleep) && !self.tasks.has_any();
        if !may_spin || !lane.network.can_linger() || request.is_complete() || !lane.core.moves.all.is_empty()
        {
            return false;
        }
        self.note_poll();
        lane.core.focus = Some(request);
        for _ in 0..BRIEF_POLLS {
            if lane.core.busy {
                return false;
            }
            lane.network.linger(|| false);
            lane.poll(true);
            if request.is_complete() {
                // What the poll has left to write, such as the answer to a synchronous send, goes out now.
                lane.serve(Driver::Starter);
                return request.is_plainly_complete(id, self.lanes.own);
            }
        }
        false
    }

    /// One poll that takes no lock, no system call and no bulk work, if there can be one. Tells whether anything moved.
    #[inline(never)]
    pub(crate) fn take_arrivals(&self, focus: Option<Request>) -> bool {
        let is_plain = |lane: &Guard<'_>| lane.network.can_linger() && !lane.core.busy;
        let Some(mut lane) = self.own_lane(Driver::Waiter).filter(is_plain) else { return false };
        self.note_poll();
        lane.core.focus = focus;
        let moved = lane.poll(true);
        lane.serve(Driver::Starter);
        drop(lane);
        (self.tasks.has_any() && self.run_tasks(Driver::Waiter)) | moved
    }

    /// [`wait_for`](Self::wait_for), where polls stop early when `focus` completes.
    #[inline(never)]
    pub(crate) fn wait_for_pending(&self, request: Request, focus: Option<Request>) {
        self.wait_until(focus, &|| std::iter::once(request), || request.is_complete());
    }

    /// Returns once `done`. That must follow from the completion of one of `requests`, or from network
    /// traffic. Polls stop early when `focus` is complete.
    #[inline(always)]
    pub(crate) fn wait_until<I: Iterator<Item = Request>>(
        &self,
        focus: Option<Request>,
        requests: &impl Fn() -> I,
        mut done: impl FnMut() -> bool,
    ) {
        let (mut pace, mut sleeps) = (Pace::default(), Sleeps::default());
        self.doorbell.show(Presence::Free);
        loop {
            let moved = self.drive(Driver::Waiter, focus);
            if done() {
                break;
            }
            let advice = if moved { Advice::default() } else { pace.idle(&self.pacing) };
            if moved || advice.now.is_some_and(|now| self.visit(now)) {
                sleeps.in_a_row = 0;
                pace.restart();
            } else if let Some(now) = advice.now {
                let requests: Requests<'_> = &|each| requests().for_each(each);
                self.look_around(now, advice.prod, requests);
                if advice.sleep {
                    if !done() {
                        self.sleep(requests, &mut done, &mut sleeps);
                    }
                    pace.has_slept = true;
                    pace.restart();
                }
            }
        }
        self.doorbell.show(Presence::Away);
        pace.end(&self.pacing);
        if pace.has_slept {
            self.watch.pass_on();
        }
    }

    /// The straight line of [`spin_until`](Self::spin_until): looks for `done` alone, for about a microsecond, or on a
    /// crowded host while the others take their turns. It drives no progress.
    #[inline(always)]
    pub fn glance(&self, done: impl Fn() -> bool) -> bool {
        if !self.pacing.spinning_pays() || self.pacing.is(Wait::Sleep) {
            return done() || self.pacing.is_crowded && (0..GLANCES.1).any(|_| self.pass_turn() && done());
        }
        for _ in 0..GLANCES.0 {
            if done() {
                return true;
            }
            headway_sync::between_looks();
        }
        false
    }

    /// Whether [`glance`](Self::glance) gives up the core.
    #[inline(always)]
    pub fn yields_at_once(&self) -> bool {
        self.pacing.is_crowded
    }

    /// A switch between processes may empty the branch predictor, so a turn costs as much as the code that it runs is long.
    #[inline(never)]
    fn pass_turn(&self) -> bool {
        self.doorbell.show(Presence::Free);
        let has_yielded = self.pacing.try_yield();
        self.doorbell.show(Presence::Away);
        has_yielded
    }

    /// Drives progress until `done`, which a peer brings about by a store to shared memory. Nothing would wake this
    /// thread for that, or tell it of that peer's death, so it returns `false` once a wait would sleep.
    /// `done` must not call the engine.
    #[inline]
    pub fn spin_until(&self, done: impl Fn() -> bool) -> bool {
        if done() {
            return true;
        }
        let mut pace = Pace::default();
        self.doorbell.show(Presence::Free);
        let is_done = loop {
            let mut lane = self.try_lane(Driver::Waiter);
            self.linger(lane.as_mut(), &done);
            if self.drive_held(lane, Driver::Waiter, None) {
                pace.stop_pausing();
            }
            if done() {
                pace.end(&self.pacing);
                break true;
            }
            // Other traffic does not put the end off.
            if let Advice { now: Some(now), prod, is_long, .. } = pace.idle(&self.pacing) {
                self.visit(now);
                self.look_around(now, prod, &|_| {});
                if is_long {
                    break done();
                }
            }
        };
        self.doorbell.show(Presence::Away);
        is_done
    }

    #[inline(never)]
    fn look_around(&self, now: Instant, prods: bool, requests: Requests<'_>) {
        self.keep_time(now, Driver::Waiter);
        if prods {
            self.prod(requests);
        }
    }

    /// Tells the protocols of the stall, and wakes the helpers of the peers that have the next move in these requests.
    fn prod(&self, requests: Requests<'_>) {
        let Some(mut lane) = self.try_lane(Driver::Waiter) else { return };
        lane.stall(Driver::Starter);
        let mut last = None;
        requests(&mut |request| {
            if !request.is_complete()
                && let Some(peer) = lane.protocols.owner(request).and_then(|owner| owner.next_mover(request))
                && last.replace(peer) != Some(peer)
            {
                lane.network.prod(peer);
            }
        });
    }

    /// Sleeps until one of `requests` is complete or there is something to drive. It may return early.
    #[inline(never)]
    fn sleep(&self, requests: Requests<'_>, done: &mut dyn FnMut() -> bool, sleeps: &mut Sleeps) {
        let Sleeps { stands_back, in_a_row } = sleeps;
        *in_a_row = in_a_row.saturating_add(1);
        Meter::Sleeps.add(1);
        let (parker, doorbell) = (Arc::default(), self.doorbell.clone());
        let sleeper = Arc::new(Sleeper { parker, is_watcher: AtomicBool::new(false), doorbell });
        let lane = self.lane(Driver::Waiter).without_grant();
        let (mut is_over, mut replaced) = (false, Vec::new());
        requests(&mut |request| {
            is_over |= request.is_complete();
            if !is_over {
                replaced
                    .extend(request.with_extra(|extra| extra.waker.replace(Waker::from(sleeper.clone()))));
            }
        });
        if is_over {
            return drop(lane);
        }
        let polls = self.polls.load(Relaxed);
        let is_watcher =
            self.watch.take_or_follow(self.helpers.wants_waiter_to_watch(*stands_back), &sleeper.parker);
        sleeper.is_watcher.store(is_watcher, Relaxed);
        self.doorbell.show(Presence::Asleep);
        let stays_awake = || self.tasks.has_ready(Driver::Waiter) || self.pacing.is(Wait::Poll);
        if is_watcher {
            let mut next = Some(lane);
            while let Some(lane) = next {
                self.sleep_on_the_network(lane, Armed::Waiter, nap(*in_a_row), stays_awake);
                self.with_lane(Driver::Starter, |lane| {
                    lane.entries.armed = None;
                    lane.network.disarm();
                });
                next = self.after_idle_check(requests, done, polls);
            }
            self.watch.give_up(self.doorbell.helper());
            *stands_back = self.polls.load(Relaxed).wrapping_sub(polls) > 16;
        } else {
            drop(lane);
            if !stays_awake() {
                sleeper.parker.park(None);
            }
            self.watch.unfollow(&sleeper.parker);
            *stands_back = false;
        }
        self.doorbell.show(Presence::Free);
        self.keep_time(Instant::now(), Driver::Waiter);
    }

    /// If the watcher has woken only for a check, makes that, and gives the lane to sleep on with. It neither spins
    /// nor ends the helper's rest, which would cost an idle rank several times as much.
    fn after_idle_check(
        &self,
        requests: Requests<'_>,
        done: &mut dyn FnMut() -> bool,
        polls: u64,
    ) -> Option<Guard<'_>> {
        if !self.clock.is_due(Instant::now(), 0) || self.polls.load(Relaxed) != polls {
            return None;
        }
        self.do_what_is_due(Driver::Waiter);
        let is_idle = !self.drive(Driver::Executor, None) && !done();
        let lane = self.lane(Driver::Waiter).without_grant();
        let mut sleeps_on =
            is_idle && self.helpers.wants_waiter_to_watch(false) && !self.pacing.is(Wait::Poll);
        requests(&mut |request| sleeps_on &= !request.is_complete());
        sleeps_on.then_some(lane)
    }

    /// Arms, lets the lane go, and sleeps unless there is work or `stays_awake`. The caller has the watch,
    /// and must see to it that the network is disarmed. If it has lanes to visit, it takes only a `nap`.
    pub(super) fn sleep_on_the_network(
        &self,
        mut lane: Guard<'_>,
        who: Armed,
        nap: Duration,
        stays_awake: impl Fn() -> bool,
    ) {
        lane.entries.armed = Some(who);
        // What only lacks room is woken for. All else must be done first.
        let has_work = lane.stall(Driver::Streamer) || !lane.core.moves.steps.is_empty();
        let arm = lane.network.arm();
        drop(lane);
        if let Arm::Armed(limit) = arm
            && !has_work
            && !stays_awake()
        {
            let callbacks = self.tasks.has_callbacks().then_some(CALLBACK_INTERVAL);
            let limits =
                [limit, callbacks, self.tasks.has_visits().then_some(nap), Some(self.clock.sleep_limit())];
            self.doorbell.sleep(limits.into_iter().flatten().min());
        }
    }
}

/// Shows each request of a wait.
type Requests<'a> = &'a dyn Fn(&mut dyn FnMut(Request));
