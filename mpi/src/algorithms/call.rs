//! One collective call on one rank.
//!
//! A failure is noted and the algorithm carries on. So every request is waited for before its memory goes away,
//! and no other rank waits for a message that never comes.

use std::pin::{Pin, pin};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{self, Poll, Waker};

use super::desertion::Desertion;
use super::failure::Failure;
use super::team::Team;
use crate::error::{Error, Result, error};

/// What a call does when a message is not there yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Waits {
    /// It waits in the engine, so its future is ready the first time that it is polled.
    Block,
    /// It returns to the engine, which polls it again.
    Yield,
}

/// One collective call on one rank.
pub struct Call<'a> {
    pub(super) team: &'a Team,
    pub(super) tag: u32,
    pub(super) waits: Waits,
    /// The first one counts.
    pub(super) failure: OnceLock<Box<Failure>>,
    /// Whether it has been refused working memory. It has failed then, and reads and writes no buffer any more.
    pub(super) is_starved: AtomicBool,
    /// Whether it has failed, and cannot know if the others take part. It then only sends.
    pub(super) is_deaf: bool,
    /// There if ranks may leave it early. It then blocks.
    pub(super) desertion: Option<&'a Desertion>,
    /// Whether it has its turn in the hall.
    pub(super) is_in_hall: AtomicBool,
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub(super) fn new(team: &'a Team, tag: u32, waits: Waits) -> Self {
        Self {
            team,
            tag,
            waits,
            failure: OnceLock::new(),
            is_starved: AtomicBool::new(false),
            is_deaf: false,
            desertion: None,
            is_in_hall: AtomicBool::new(false),
        }
    }

    #[cold]
    pub(super) fn note(&self, failure: Failure) {
        let _ = self.failure.set(Box::new(failure));
    }

    /// Notes a failure of this rank's own.
    #[cold]
    pub(super) fn fail(&self, error: Error) {
        self.note(Failure::new(&self.team.engine, &error, None));
    }

    /// Notes that there is no memory for `len` working bytes.
    #[cold]
    pub(super) fn starve(&self, len: usize) {
        self.fail(error!(NoMemory, "no memory for a collective's {len} working bytes"));
        self.is_starved.store(true, Relaxed);
    }

    #[inline(always)]
    pub(super) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    #[inline(always)]
    pub(super) fn outcome(&self) -> Result {
        self.failure.get().map_or(Ok(()), |failure| Err(failure.error(&self.team.engine)))
    }
}

/// Runs a future whose waits all block.
#[inline(always)]
pub(crate) fn finish<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut task::Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => unreachable!("a blocking collective never yields"),
    }
}

/// Makes a task for the engine on the heap. Passed by value, it would be copied through several frames, and a
/// thread may have only 32 KiB of stack.
#[inline(never)]
pub(crate) fn boxed<F: Future>(task: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::pin(task())
}
