//! Futures that the engine advances: collectives, and whatever else must finish unattended.

use std::collections::VecDeque;

use async_task::Runnable;
use headway_sync::atomic::AtomicU32;
use headway_sync::atomic::Ordering::{Relaxed, SeqCst};
use headway_sync::{Mutex, lock};

use crate::core::Driver;

/// Which threads may advance a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runs {
    /// Any, so it finishes while the program computes.
    Anywhere,
    /// Only the program's, inside its waits and tests.
    InProgramCalls,
}

impl Runs {
    fn bit(self) -> u32 {
        1 << self as u32
    }
}

const CALLBACKS: u32 = 4;
/// There are other lanes, and no thread of the engine's to drive them.
const VISITS: u32 = 8;

#[derive(Default)]
pub struct Tasks {
    /// A bit for each of `ready` that has tasks, [`CALLBACKS`] and [`VISITS`]. All but the last change under a mutex.
    pending: AtomicU32,
    ready: [Mutex<VecDeque<Runnable>>; 2],
}

impl Tasks {
    #[inline(always)]
    pub fn has_any(&self) -> bool {
        self.pending.load(Relaxed) != 0
    }

    /// Whether `driver` has a task to run.
    pub fn has_ready(&self, driver: Driver) -> bool {
        let program_only = if driver.is_program() { Runs::InProgramCalls.bit() } else { 0 };
        self.pending.load(SeqCst) & (Runs::Anywhere.bit() | program_only) != 0
    }

    pub fn has_callbacks(&self) -> bool {
        self.pending.load(SeqCst) & CALLBACKS != 0
    }

    pub fn note_callbacks(&self, any: bool) {
        self.note(CALLBACKS, any);
    }

    pub fn has_visits(&self) -> bool {
        self.pending.load(SeqCst) & VISITS != 0
    }

    pub fn note_visits(&self, any: bool) {
        self.note(VISITS, any);
    }

    fn note(&self, bit: u32, set: bool) {
        if set {
            self.pending.fetch_or(bit, SeqCst)
        } else {
            self.pending.fetch_and(!bit, SeqCst)
        };
    }

    pub fn push(&self, runs: Runs, task: Runnable) {
        let mut ready = lock(&self.ready[runs as usize]);
        ready.push_back(task);
        self.note(runs.bit(), true);
    }

    fn pop(&self, runs: Runs) -> Option<Runnable> {
        if self.pending.load(Relaxed) & runs.bit() == 0 {
            return None;
        }
        let mut ready = lock(&self.ready[runs as usize]);
        let task = ready.pop_front();
        if ready.is_empty() {
            self.note(runs.bit(), false);
        }
        task
    }

    /// Runs some of the ready tasks, and tells whether there were any.
    pub fn run(&self, driver: Driver) -> bool {
        let for_the_program = || driver.is_program().then(|| self.pop(Runs::InProgramCalls)).flatten();
        let next = || self.pop(Runs::Anywhere).or_else(for_the_program);
        std::iter::from_fn(next).take(16).map(Runnable::run).count() > 0
    }
}
