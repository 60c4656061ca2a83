//! The program's own functions, polled with the engine's progress.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Poll;

use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};
use headway_sync::atomic::{AtomicU64, AtomicUsize};
use headway_sync::{Mutex, lock, thread_id};

use super::tasks::Tasks;

type Function = Box<dyn FnMut() -> Poll<()> + Send>;

#[derive(Default)]
pub struct Callbacks {
    /// In the order of their ids.
    all: Mutex<Vec<(u64, Arc<Mutex<Function>>)>>,
    last_id: AtomicU64,
    /// The thread that is running them, or 0. So none runs twice at once, even if it tests requests.
    runner: AtomicUsize,
}

impl Callbacks {
    pub fn add(&self, tasks: &Tasks, callback: Function) {
        let mut all = lock(&self.all);
        let id = self.last_id.fetch_add(1, Relaxed) + 1;
        all.push((id, Arc::new(Mutex::new(callback))));
        tasks.note_callbacks(true);
    }

    fn remove(&self, tasks: &Tasks, id: u64) -> bool {
        let mut all = lock(&self.all);
        let removed = all.iter().position(|&(other, _)| other == id).map(|at| all.remove(at).1);
        tasks.note_callbacks(!all.is_empty());
        drop(all);
        if let Some(function) = removed.as_ref().filter(|_| self.runner.load(Relaxed) != thread_id()) {
            // The runner may have picked it just before.
            let last = std::mem::replace(&mut *lock(function), Box::new(|| Poll::Pending));
            drop(last);
        }
        removed.is_some()
    }

    pub fn clear(&self, tasks: &Tasks) {
        let ids: Vec<_> = lock(&self.all).iter().map(|&(id, _)| id).collect();
        for id in ids {
            self.remove(tasks, id);
        }
    }

    /// Polls each callback once, and tells whether any has ended. One that panics has.
    pub fn run(&self, tasks: &Tasks) -> bool {
        if self.runner.compare_exchange(0, thread_id(), Acquire, Relaxed).is_err() {
            return false;
        }
        let (mut last, newest, mut any_ended) = (0, self.last_id.load(Relaxed), false);
        let after = |last| {
            let all = lock(&self.all);
            all.get(all.partition_point(|&(id, _)| id <= last)).filter(|&&(id, _)| id <= newest).cloned()
        };
        while let Some((id, function)) = after(last) {
            last = id;
            if catch_unwind(AssertUnwindSafe(|| lock(&function)())).map_or(true, |poll| poll.is_ready()) {
                any_ended |= self.remove(tasks, id);
            }
        }
        self.runner.store(0, Release);
        any_ended
    }
}
