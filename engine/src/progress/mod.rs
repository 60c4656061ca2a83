//! Who drives the lane, and what the others do meanwhile.
//!
//! `entry` takes the lane, and `drive` makes one round of progress. `wait` is the one waiting routine:
//! `pace` times it, and `watch` decides which sleeper listens to the network. `helper` is the engine's
//! own threads. `tasks` and `callbacks` are the work that they advance for the layers above.

mod callbacks;
mod clock;
mod drive;
mod entry;
mod helper;
mod pace;
mod tasks;
mod wait;
mod watch;

pub use callbacks::CallbackId;
pub(crate) use callbacks::Callbacks;
pub(crate) use clock::Clock;
pub(crate) use entry::Entries;
pub(crate) use helper::Helpers;
pub(crate) use pace::Pacing;
pub use tasks::Runs;
pub(crate) use tasks::Tasks;
pub(crate) use watch::Watch;

/// Why a thread is in the lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Driver {
    /// The program, in a call that returns at once and does no bulk work.
    Starter,
    /// A thread that is about to sleep: it writes all that it can, but starts no single copy.
    Streamer,
    /// The program, in a blocking call.
    Waiter,
    /// The program, in a test or a probe.
    Tester,
    /// The program, polling a future that will then sleep in its own executor.
    Executor,
    /// The helper thread, on time taken from the program.
    Helper,
    /// A thread on a core of its own.
    Poller,
}

impl Driver {
    /// Whether it runs single copies.
    #[inline(always)]
    pub fn copies(self) -> bool {
        !matches!(self, Self::Starter | Self::Streamer)
    }

    /// Whether it will poll again at once.
    #[inline(always)]
    pub fn spins(self) -> bool {
        matches!(self, Self::Waiter | Self::Poller)
    }

    /// Whether the helper may count on it for progress.
    #[inline(always)]
    pub fn attends(self) -> bool {
        matches!(self, Self::Waiter | Self::Tester)
    }

    #[inline(always)]
    pub fn is_program(self) -> bool {
        !matches!(self, Self::Helper | Self::Poller)
    }
}
