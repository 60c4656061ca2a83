//! What the tests can see of a team's work, and do to it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub(crate) struct Probe {
    /// Whether the heap has no working memory to give.
    pub is_full: AtomicBool,
}

impl Probe {
    pub(super) fn refuses_memory(&self) -> bool {
        self.is_full.load(Relaxed)
    }
}
