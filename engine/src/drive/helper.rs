//! The engine's own threads: the helper of `interrupt`, and the pollers of `dedicated`.
//!
//! While the program keeps polling, the helper only looks at a counter now and then. Once the program is
//! quiet, the helper drives progress and sleeps on the network, until the program waits or tests again.

use std::cell::Cell;
use std::io::Write;
use std::sync::{Arc, MutexGuard, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use headway_launch::{Job, cpus};
use headway_meters::Meter;
use headway_settings::{IoUring, Progress, format_cores};
use headway_sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use headway_transport::Presence;

use super::entry::Guard;
use crate::core::Driver;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::progress::{Armed, Mode};
use crate::thread::Absence;

/// The time between the helper's looks: at first, and after the program has kept polling for a while.
const LOOKS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(4));
/// The time between looks, and for how many, once the program has left a bulk move between hosts to the helper. It is
/// likely to do so again, and no peer can prod from there.
const KEEN: (Duration, u32) = (Duration::from_micros(150), 64);
/// So many ranks can share a CPU and look that often. More look less often, so that the CPU has no more to bear.
const LOOKERS: usize = 4;
/// Idle polls after which a poller lets another thread on its core run.
const POLLER_PATIENCE: u32 = 64;

thread_local!(static IS_ENGINE_THREAD: Cell<bool> = const { Cell::new(false) });

/// Whether the calling thread is a helper or a poller.
pub fn is_engine_thread() -> bool {
    IS_ENGINE_THREAD.get()
}

/// Threads that have been told to end. Dropping this waits for them.
struct Retired(Vec<JoinHandle<()>>);

impl Drop for Retired {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Engine {
    #[inline(always)]
    pub(crate) fn is_dedicated(&self) -> bool {
        self.helpers.is(Mode::Dedicated)
    }

    /// Has the engine's threads take over now, and tells whether there are any.
    pub(crate) fn hand_over(&self) -> bool {
        if self.helpers.is(Mode::Interrupt) && !self.watch.is_kept() {
            self.doorbell.helper().unpark();
        }
        !self.helpers.is(Mode::Manual)
    }

    /// Replaces the threads of this engine, and of those that it has opened, with what `progress` calls for.
    pub(crate) fn set_progress(self: &Arc<Self>, progress: &Progress) -> Result<()> {
        let changed = self.replace_threads(progress);
        self.align_lanes(self.lanes.lock());
        changed.map(drop)
    }

    /// Gives the further lanes this one's policy of waiting, and a helper each if this one has any thread. Where some
    /// lane has none, it has waiters visit.
    pub(crate) fn align_lanes(&self, changing: MutexGuard<'_, ()>) {
        let (wait, is_manual) = (self.settings().wait, self.helpers.is(Mode::Manual));
        let progress = if is_manual { Progress::Manual } else { Progress::Interrupt };
        let further = self.lanes.further.iter().filter_map(OnceLock::get);
        let astray = further.filter(|lane| lane.helpers.is(Mode::Manual) != is_manual);
        let retired: Vec<_> = astray.map(|lane| lane.replace_threads(&progress)).collect();
        // Visits also make up for a helper that cannot be had.
        // Once threads are no longer expected, there may be tasks that no helper runs.
        let is_manual = is_manual || !self.lanes.expects_threads.load(Relaxed);
        let needs_visits = self.lanes.roll.has_further() && (is_manual || retired.iter().any(Result::is_err));
        for lane in self.and_further() {
            lane.pacing.set(wait);
            lane.tasks.note_visits(needs_visits);
            lane.doorbell.ring();
            lane.watch.rouse(true);
        }
        // A retired thread may be in a task that wants the lock.
        drop(changing);
        drop(retired);
    }

    /// On an error in `progress` nothing changes.
    fn replace_threads(self: &Arc<Self>, progress: &Progress) -> Result<Retired> {
        let cores = match progress {
            Progress::Dedicated(named) => self.poller_cores(named)?,
            _ => Vec::new(),
        };
        let mode = match progress {
            Progress::Manual => Mode::Manual,
            _ if cores.is_empty() => Mode::Interrupt,
            _ => Mode::Dedicated,
        };
        let helpers = &self.helpers;
        let mut threads = helpers.threads.lock().unwrap_or_else(PoisonError::into_inner);
        let shift = helpers.shift.fetch_add(1, SeqCst) + 1;
        let has_retired = !threads.is_empty();
        // The first new thread waits for the old ones, so that there are never two helpers.
        let mut spawn =
            |name, cores, body| self.spawn_thread(name, cores, shift, std::mem::take(&mut *threads), body);
        let started = match mode {
            Mode::Manual => Ok(Vec::new()),
            Mode::Interrupt => spawn("headway-helper", cpus::allowed(), Self::help).map(|it| vec![it]),
            Mode::Dedicated => {
                cores.iter().map(|&core| spawn("headway-poller", vec![core], Self::poll_always)).collect()
            }
        };
        helpers.mode.store(if started.is_ok() { mode } else { Mode::Manual } as u8, SeqCst);
        // Each sleeper may be sleeping in a way that suits only the old mode.
        drop(self.lane(Driver::Starter).without_grant());
        if has_retired {
            self.doorbell.helper().unpark();
        }
        self.doorbell.ring();
        self.watch.rouse(true);
        // A callback on one of the engine's threads cannot wait for them, so the next change does.
        let retired = if IS_ENGINE_THREAD.get() { Vec::new() } else { std::mem::take(&mut *threads) };
        let result = started.map(|started| threads.extend(started));
        drop(threads);
        let retired = Retired(retired);
        result.map(|()| retired).map_err(|why| {
            Error::new(ErrorKind::NoMemory, format_args!("cannot start a progress thread: {why}"))
        })
    }

    fn poller_cores(&self, named: &[usize]) -> Result<Vec<usize>> {
        let cores = self.job.as_ref().map_or_else(|| Ok(named.to_vec()), |job| job.progress_cores(named));
        let mut cores = cores.map_err(|why| Error::new(ErrorKind::Setting, why))?;
        let line = if cores.is_empty() && self.rank() == 0 && !self.helpers.has_warned.swap(true, Relaxed) {
            "headway: no core is spare for dedicated progress, so it works as interrupt does; \
             start fewer ranks, or name cores as in HEADWAY_PROGRESS=dedicated:6,7\n"
                .to_owned()
        } else if !cores.is_empty() && self.settings().report_placement {
            format!("headway: rank {} polls on core {}\n", self.rank(), format_cores(&cores))
        } else {
            String::new()
        };
        // The mode works whether or not anybody can be told.
        let _ = std::io::stderr().write_all(line.as_bytes());
        if self.settings().io_uring == IoUring::Poll {
            // The last is the polling ring's. A poller beside it would wait a time slice for each turn.
            cores.pop();
        }
        Ok(cores)
    }

    fn spawn_thread(
        self: &Arc<Self>,
        name: &str,
        cores: Vec<usize>,
        shift: u32,
        predecessors: Vec<JoinHandle<()>>,
        body: fn(&Self, &dyn Fn() -> bool),
    ) -> std::io::Result<JoinHandle<()>> {
        let engine = self.clone();
        headway_sync::spawn_thread(name, move || {
            IS_ENGINE_THREAD.set(true);
            predecessors.into_iter().for_each(|thread| drop(thread.join()));
            // It works on any core, if less well.
            let _ = cpus::bind_thread(&cores);
            body(&engine, &|| engine.helpers.shift.load(SeqCst) != shift);
        })
    }

    fn help(&self, is_retired: &dyn Fn() -> bool) {
        let crowding = self.job.as_ref().map_or(1, Job::ranks_per_cpu).div_ceil(LOOKERS).max(1) as u32;
        if crowding == 1 {
            // In a crowd that would shorten the turns of the ranks too.
            crate::thread::prefer_short_turns();
        }
        let (first, longest) = (LOOKS.0 * crowding, LOOKS.1 * crowding.max(self.pacing.timer_rarity()));
        let (parker, mut look) = (self.doorbell.helper(), first);
        let (mut absence, mut keen_looks) = (Absence::default(), 0_u32);
        while !is_retired() {
            let polls = self.polls.load(Relaxed);
            let prodded = parker.park(Some(if keen_looks > 0 { KEEN.0 } else { look }));
            (look, keen_looks) = (longest.min(2 * look), keen_looks.saturating_sub(1));
            if self.doorbell.shown() == Presence::Free || (!prodded && self.polls.load(Relaxed) != polls) {
                // The program keeps time itself, unless it never finds the network idle.
                if self.clock.is_due(Instant::now(), 1) {
                    self.do_what_is_due(Driver::Helper);
                }
            } else if self.watch.lets_helper_rest() {
                if !is_retired() {
                    parker.park(None);
                }
            } else if prodded {
                self.stand_in(self.lane(Driver::Helper), is_retired);
                look = first;
            } else if !(self.pacing.is_crowded && absence.is_unscheduled(polls))
                // Otherwise the program is inside a call, and has only lost its CPU.
                && let Some(lane) = self.try_lane(Driver::Helper)
            {
                if self.stand_in(lane, is_retired) && !self.pacing.is_crowded {
                    keen_looks = KEEN.1;
                }
                look = first;
            }
        }
    }

    /// Drives progress until the program does so again. Tells whether a bulk move between hosts may have needed that.
    fn stand_in(&self, lane: Guard<'_>, is_retired: &dyn Fn() -> bool) -> bool {
        Meter::HelperTurns.add(1);
        let (polls, mut held) = (self.polls.load(Relaxed), Some(lane));
        let mut was_needed = false;
        let is_needless = || is_retired() || self.polls.load(Relaxed) != polls;
        while let Some(lane) = held.take().or_else(|| (!is_needless()).then(|| self.lane(Driver::Helper))) {
            was_needed |= !lane.core.moves.all.is_empty() && !lane.network.can_linger();
            if self.drive_held(Some(lane), Driver::Helper, None) {
                continue;
            }
            self.keep_time(Instant::now(), Driver::Helper);
            let lane = self.lane(Driver::Helper);
            if is_needless() || !self.watch.take_for_helper() {
                break;
            }
            self.sleep_on_the_network(lane, Armed::Helper, Duration::MAX, || {
                is_retired() || self.tasks.has_ready(Driver::Helper)
            });
            let sent_away = || self.helpers.sent_away.swap(false, Acquire);
            let is_sent_away = sent_away()
                || self.with_lane(Driver::Helper, |lane| {
                    if lane.entries.armed.take().is_some() {
                        lane.network.disarm();
                    }
                    sent_away()
                });
            // A prod that came during the sleep is out of date.
            self.doorbell.helper().clear();
            self.watch.give_up(self.doorbell.helper());
            if is_sent_away {
                break;
            }
        }
        self.watch.pass_on();
        was_needed
    }

    fn poll_always(&self, is_retired: &dyn Fn() -> bool) {
        let (mut idle, mut polls, mut is_stalled) = (0_u32, 0, false);
        while !is_retired() {
            // The lane is better left to a program that is polling it too.
            let is_attended = std::mem::replace(&mut polls, self.polls.load(Relaxed)) != polls;
            if !is_attended && self.helpers.queued.load(Relaxed) == 0 {
                let mut lane = self.try_lane(Driver::Poller);
                if let Some(lane) = &mut lane
                    && std::mem::take(&mut is_stalled)
                {
                    lane.stall(Driver::Starter);
                }
                if self.drive_held(lane, Driver::Poller, None) {
                    idle = 0;
                    continue;
                }
            }
            (0..if is_attended { 256 } else { 8 }).for_each(|_| headway_sync::spin_loop());
            idle += if is_attended { 8 } else { 1 };
            if idle >= POLLER_PATIENCE {
                (idle, is_stalled) = (0, !is_attended);
                self.keep_time(Instant::now(), Driver::Poller);
                headway_sync::yield_now();
            }
        }
    }
}
