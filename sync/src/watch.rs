//! Which sleeping thread listens to the network.
//!
//! One thread at a time, the *watcher*, sleeps on the doorbell. Other sleepers are *followers*: each
//! sleeps on its own word, so that a completion wakes only its own waiter. A thread that stops driving
//! progress passes the watch on, so followers are never left with nobody to complete their requests.

use std::sync::Arc;

use crate::parker::Parker;
use crate::primitives::{Mutex, lock};

/// Who has the watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Watcher {
    Waiter,
    Helper,
}

#[derive(Default)]
struct State {
    watcher: Option<Watcher>,
    followers: Vec<Arc<Parker>>,
    /// Whether the helper rests until the waiter gives up the watch.
    helper_rests: bool,
}

/// The watch of one process.
#[derive(Default)]
pub struct Watch(Mutex<State>);

impl Watch {
    /// Gives a waiter the watch if it is free and `wanted`. Otherwise the waiter follows, on `parker`.
    pub fn take_or_follow(&self, wanted: bool, parker: &Arc<Parker>) -> bool {
        let mut state = lock(&self.0);
        let takes = wanted && state.watcher.is_none();
        if takes {
            state.watcher = Some(Watcher::Waiter);
        } else {
            state.followers.push(parker.clone());
        }
        takes
    }

    /// Gives the helper the watch if it is free.
    pub fn take_for_helper(&self) -> bool {
        let mut state = lock(&self.0);
        state.watcher.is_none() && {
            state.watcher = Some(Watcher::Helper);
            true
        }
    }

    /// Ends the following of a waiter that has woken.
    pub fn unfollow(&self, parker: &Arc<Parker>) {
        lock(&self.0).followers.retain(|follower| !Arc::ptr_eq(follower, parker));
    }

    /// Gives up the watch after a sleep, and ends the helper's rest. The caller goes on to drive
    /// progress, or calls [`pass_on`](Self::pass_on).
    pub fn give_up(&self, helper: &Parker) {
        let mut state = lock(&self.0);
        state.watcher = None;
        if std::mem::take(&mut state.helper_rests) {
            drop(state);
            helper.unpark();
        }
    }

    /// Wakes a follower to take the watch, if nobody has it.
    pub fn pass_on(&self) {
        let follower = {
            let mut state = lock(&self.0);
            if state.watcher.is_none() { state.followers.pop() } else { None }
        };
        follower.into_iter().for_each(|follower| follower.unpark());
    }

    /// Wakes one follower, or all, whoever has the watch.
    pub fn rouse(&self, all: bool) {
        let mut state = lock(&self.0);
        let keep = if all { 0 } else { state.followers.len().saturating_sub(1) };
        state.followers.drain(keep..).for_each(|follower| follower.unpark());
    }

    /// Whether a waiter has the watch. If so, the helper may rest until it is unparked.
    pub fn lets_helper_rest(&self) -> bool {
        let mut state = lock(&self.0);
        state.helper_rests = state.watcher == Some(Watcher::Waiter);
        state.helper_rests
    }

    /// Whether any thread has the watch.
    pub fn is_kept(&self) -> bool {
        lock(&self.0).watcher.is_some()
    }
}
