//! What the tests can see of a team's work, and do to it.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use headway_engine::RequestId;

use crate::lock;

#[derive(Default)]
pub(crate) struct Probe {
    /// Whether the heap has no working memory to give.
    pub is_full: AtomicBool,
    /// The working bytes that have been asked of it.
    pub memory: AtomicUsize,
    /// See [`Team::is_eager`](super::Team::is_eager).
    pub is_eager: AtomicBool,
    pub refuses_hall: AtomicBool,
    /// If there is a list, blocking calls only note their messages in it, so the other ranks need not exist.
    pub steps: Mutex<Option<Vec<Step>>>,
}

/// What a rank does with messages.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Send {
        to: usize,
        len: usize,
    },
    Receive {
        from: usize,
    },
    /// For the step at this place in the list.
    Wait(usize),
}

impl Probe {
    pub(super) fn refuses_memory(&self, len: usize) -> bool {
        self.memory.fetch_add(len, Relaxed);
        self.is_full.load(Relaxed)
    }

    /// A node and a cache, of sizes that fit no subtree exactly.
    pub(super) fn made_up_locality(&self, rank: usize) -> Option<[u32; 2]> {
        self.is_eager.load(Relaxed).then_some([rank as u32 / 12, rank as u32 / 3])
    }

    /// Notes a send of `len` bytes or a receive, if messages are only noted.
    pub(super) fn pretend(&self, partner: u32, len: Option<usize>) -> Option<RequestId> {
        let (mut steps, partner) = (lock(&self.steps), partner as usize);
        let steps = steps.as_mut()?;
        steps.push(len.map_or(Step::Receive { from: partner }, |len| Step::Send { to: partner, len }));
        Some(RequestId(steps.len() as u64 - 1))
    }

    pub(super) fn pretend_to_wait(&self, request: RequestId) -> bool {
        lock(&self.steps).as_mut().map(|steps| steps.push(Step::Wait(request.0 as usize))).is_some()
    }
}
