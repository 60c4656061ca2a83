//! The engine's own threads: the helper of `interrupt`, and the pollers of `dedicated`.
//!
//! While the program keeps polling, the helper only looks at a counter now and then. Once the program is
//! quiet, the helper drives progress and sleeps on the network, until the program waits or tests again.

use std::cell::Cell;
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use headway_launch::cpus;
use headway_settings::{Progress, format_cores};
use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use headway_sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use headway_transport::{Doorbell, Presence};

use super::Driver;
use super::entry::Armed;
use crate::{Engine, Error, ErrorKind, Result};

/// The time between the helper's looks: at first, and after the program has kept polling for a while.
const LOOKS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(4));
/// Idle polls after which a poller lets another thread on its core run.
const POLLER_PATIENCE: u32 = 64;

thread_local!(static IS_ENGINE_THREAD: Cell<bool> = const { Cell::new(false) });

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Manual,
    Interrupt,
    Dedicated,
}

#[derive(Default)]
pub struct Helpers {
    mode: AtomicU8,
    /// A thread ends when this is no longer the value that it was started with.
    shift: AtomicU32,
    /// Set in the lane when the program takes the network back from the sleeping helper.
    sent_away: AtomicBool,
    /// Threads that wait for the lane.
    queued: AtomicU32,
    threads: Mutex<Vec<JoinHandle<()>>>,
    has_warned: AtomicBool,
}

/// Keeps pollers out of the lane, which they would otherwise take back at once.
pub struct Queued<'a>(&'a AtomicU32);

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Helpers {
    #[inline(always)]
    fn is(&self, mode: Mode) -> bool {
        self.mode.load(Relaxed) == mode as u8
    }

    pub fn hold_pollers_back(&self) -> Queued<'_> {
        self.queued.fetch_add(1, Relaxed);
        Queued(&self.queued)
    }

    pub fn send_away(&self, doorbell: &Doorbell) {
        self.sent_away.store(true, Release);
        doorbell.ring();
    }

    /// Whether a waiter that goes to sleep should take the watch.
    pub fn wants_waiter_to_watch(&self, stands_back: bool) -> bool {
        self.is(Mode::Manual) || (self.is(Mode::Interrupt) && !stands_back)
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

    /// Replaces the engine's threads with those that `progress` calls for. On an error nothing changes.
    pub(crate) fn set_progress(self: &Arc<Self>, progress: &Progress) -> Result<()> {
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
        retired.into_iter().for_each(|thread| drop(thread.join()));
        result.map_err(|why| {
            Error::new(ErrorKind::NoMemory, format_args!("cannot start a progress thread: {why}"))
        })
    }

    fn poller_cores(&self, named: &[usize]) -> Result<Vec<usize>> {
        let cores = self.job.as_ref().map_or_else(|| Ok(named.to_vec()), |job| job.progress_cores(named));
        let cores = cores.map_err(|why| Error::new(ErrorKind::Setting, why))?;
        let line = if cores.is_empty() && self.rank() == 0 && !self.helpers.has_warned.swap(true, Relaxed) {
            "headway: no core is spare for dedicated progress, so it works as interrupt does; \
             start fewer ranks, or name cores as in HEADWAY_PROGRESS=dedicated:6,7\n"
                .to_owned()
        } else if !cores.is_empty() && self.reports_placement {
            format!("headway: rank {} polls on core {}\n", self.rank(), format_cores(&cores))
        } else {
            String::new()
        };
        // The mode works whether or not anybody can be told.
        let _ = std::io::stderr().write_all(line.as_bytes());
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
        crate::thread::spawn(name, move || {
            IS_ENGINE_THREAD.set(true);
            predecessors.into_iter().for_each(|thread| drop(thread.join()));
            // It works on any core, if less well.
            let _ = cpus::bind_thread(&cores);
            body(&engine, &|| engine.helpers.shift.load(SeqCst) != shift);
        })
    }

    fn help(&self, is_retired: &dyn Fn() -> bool) {
        crate::thread::prefer_short_turns();
        let (parker, mut look) = (self.doorbell.helper(), LOOKS.0);
        while !is_retired() {
            let polls = self.polls.load(Relaxed);
            let prodded = parker.park(Some(look));
            let is_waiting = self.doorbell.shown() == Presence::Free;
            if is_waiting || (!prodded && self.polls.load(Relaxed) != polls) {
                look = LOOKS.1.min(2 * look);
                self.keep_time(Instant::now(), Driver::Helper);
            } else if self.watch.lets_helper_rest() {
                if !is_retired() {
                    parker.park(None);
                }
            } else {
                self.stand_in(is_retired);
                look = LOOKS.0;
            }
        }
    }

    /// Drives progress until the program does so again.
    fn stand_in(&self, is_retired: &dyn Fn() -> bool) {
        let polls = self.polls.load(Relaxed);
        let is_needless = || is_retired() || self.polls.load(Relaxed) != polls;
        while !is_needless() {
            if self.drive(Driver::Helper, None) {
                continue;
            }
            self.keep_time(Instant::now(), Driver::Helper);
            let lane = self.lane(Driver::Helper);
            if is_needless() || !self.watch.take_for_helper() {
                break;
            }
            self.sleep_on_the_network(lane, Armed::Helper, || {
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
    }

    fn poll_always(&self, is_retired: &dyn Fn() -> bool) {
        let (mut idle, mut polls) = (0_u32, 0);
        while !is_retired() {
            // The lane is better left to a program that is polling it too.
            let is_attended = std::mem::replace(&mut polls, self.polls.load(Relaxed)) != polls;
            if !is_attended && self.helpers.queued.load(Relaxed) == 0 && self.drive(Driver::Poller, None) {
                idle = 0;
                continue;
            }
            (0..if is_attended { 256 } else { 8 }).for_each(|_| headway_sync::spin_loop());
            idle += if is_attended { 8 } else { 1 };
            if idle >= POLLER_PATIENCE {
                idle = 0;
                self.keep_time(Instant::now(), Driver::Poller);
                headway_sync::yield_now();
            }
        }
    }
}
