//! Futures that the engine advances: collectives, and whatever else must finish unattended.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use async_task::Runnable;
use headway_sync::atomic::AtomicU32;
use headway_sync::atomic::Ordering::{Relaxed, SeqCst};
use headway_sync::{Mutex, lock};

use super::Driver;
use crate::{Engine, Error, ErrorKind, RequestId, Result, Status};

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

#[derive(Default)]
pub struct Tasks {
    /// A bit for each of `ready` that has tasks, and [`CALLBACKS`]. Each is changed under its own mutex.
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

    fn note(&self, bit: u32, set: bool) {
        if set {
            self.pending.fetch_or(bit, SeqCst)
        } else {
            self.pending.fetch_and(!bit, SeqCst)
        };
    }

    fn push(&self, runs: Runs, task: Runnable) {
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
}

impl Engine {
    /// Runs `task` until it first waits, and has the engine advance it from then on. The request is
    /// complete when the task has ended and been dropped. A task must not block.
    pub fn spawn<T>(self: &Arc<Self>, task: T, runs: Runs) -> Result<RequestId>
    where
        T: Future<Output = Result<Status>> + Send + 'static,
    {
        let id = self.start_external()?;
        let engine = self.clone();
        let supervised = async move {
            let status = {
                let mut task = pin!(task);
                let panicked =
                    |_| Poll::Ready(Err(Error::new(ErrorKind::Panicked, "a background operation panicked")));
                std::future::poll_fn(|context| {
                    catch_unwind(AssertUnwindSafe(|| task.as_mut().poll(context))).unwrap_or_else(panicked)
                })
                .await
            };
            // If the engine has stopped meanwhile, that has failed the request already.
            let _ = engine.complete_external(id, status.unwrap_or_else(Status::failed));
        };
        let engine = Arc::downgrade(self);
        let schedule = move |task| {
            if let Some(engine) = engine.upgrade() {
                engine.tasks.push(runs, task);
                engine.attract_attention();
                if runs == Runs::InProgramCalls {
                    engine.watch.rouse(false);
                }
            }
        };
        let (first, handle) = async_task::spawn(supervised, schedule);
        handle.detach();
        first.run();
        Ok(id)
    }

    /// Runs some of the ready tasks, and the callbacks. Tells whether any task ran or callback ended.
    #[inline(never)]
    pub(crate) fn run_tasks(&self, driver: Driver) -> bool {
        let next = || self.tasks.pop(Runs::Anywhere).or_else(|| self.tasks.pop(Runs::InProgramCalls));
        let next = || if driver.is_program() { next() } else { self.tasks.pop(Runs::Anywhere) };
        let ran = std::iter::from_fn(next).take(16).map(Runnable::run).count();
        (self.tasks.has_callbacks() && self.run_callbacks()) | (ran > 0)
    }
}
