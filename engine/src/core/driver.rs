//! The reasons for which a thread drives the lane.

use headway_transport::Effort;

/// Why a thread is in the lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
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
    /// The program, in a wait or a test on another lane.
    Visitor,
    /// The helper thread, on time taken from the program.
    Helper,
    /// A thread on a core of its own.
    Poller,
}

impl Driver {
    /// What it can give to a bulk move.
    #[inline(always)]
    pub fn effort(self) -> Effort {
        match self {
            Self::Starter | Self::Streamer => Effort::None,
            Self::Helper => Effort::Borrowed,
            Self::Tester | Self::Executor | Self::Visitor | Self::Poller => Effort::Passing,
            Self::Waiter => Effort::Waiting,
        }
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
