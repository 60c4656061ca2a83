//! The program's own functions, polled with the engine's progress.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Poll;

use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};
use headway_sync::atomic::{AtomicU64, AtomicUsize};
use headway_sync::{Mutex, lock, thread_id};

use crate::Engine;

type Function = Box<dyn FnMut() -> Poll<()> + Send>;

/// Names a registered callback. It is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallbackId(pub u64);

#[derive(Default)]
pub struct Callbacks {
    /// In the order of their ids.
    all: Mutex<Vec<(CallbackId, Arc<Mutex<Function>>)>>,
    last_id: AtomicU64,
    /// The thread that is running them, or 0. So none runs twice at once, even if it tests requests.
    runner: AtomicUsize,
}

impl Engine {
    /// Has `callback` polled by whichever thread drives progress, with no lock held, until it is ready
    /// or removed. It may start and test operations, but must not block.
    pub fn add_callback(&self, callback: impl FnMut() -> Poll<()> + Send + 'static) -> CallbackId {
        let mut all = lock(&self.callbacks.all);
        let id = CallbackId(self.callbacks.last_id.fetch_add(1, Relaxed) + 1);
        all.push((id, Arc::new(Mutex::new(Box::new(callback)))));
        self.tasks.note_callbacks(true);
        drop(all);
        self.attract_attention();
        id
    }

    /// Removes a callback, and tells whether it was still registered. It will not be called again, and
    /// unless the caller is a callback, it is not running either.
    pub fn remove_callback(&self, id: CallbackId) -> bool {
        let mut all = lock(&self.callbacks.all);
        let removed = all.iter().position(|&(other, _)| other == id).map(|at| all.remove(at).1);
        self.tasks.note_callbacks(!all.is_empty());
        drop(all);
        if let Some(function) =
            removed.as_ref().filter(|_| self.callbacks.runner.load(Relaxed) != thread_id())
        {
            // The runner may have picked it just before.
            let last = std::mem::replace(&mut *lock(function), Box::new(|| Poll::Pending));
            drop(last);
        }
        removed.is_some()
    }

    pub(crate) fn remove_callbacks(&self) {
        let ids: Vec<_> = lock(&self.callbacks.all).iter().map(|&(id, _)| id).collect();
        for id in ids {
            self.remove_callback(id);
        }
    }

    /// Polls each callback once, and tells whether any has ended. One that panics has.
    pub(super) fn run_callbacks(&self) -> bool {
        let callbacks = &self.callbacks;
        if callbacks.runner.compare_exchange(0, thread_id(), Acquire, Relaxed).is_err() {
            return false;
        }
        let (mut last, newest, mut any_ended) = (0, callbacks.last_id.load(Relaxed), false);
        let after = |last| {
            let all = lock(&callbacks.all);
            all.get(all.partition_point(|(id, _)| id.0 <= last)).filter(|(id, _)| id.0 <= newest).cloned()
        };
        while let Some((id, function)) = after(last) {
            last = id.0;
            if catch_unwind(AssertUnwindSafe(|| lock(&function)())).map_or(true, |poll| poll.is_ready()) {
                any_ended |= self.remove_callback(id);
            }
        }
        callbacks.runner.store(0, Release);
        any_ended
    }
}
