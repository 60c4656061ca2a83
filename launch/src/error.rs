//! What can go wrong between a rank and its launcher.

/// A failure to join a job or to use its launcher. Its text is one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    /// The process was started as one of many, by a launcher that Headway cannot talk to.
    #[error(
        "{launcher} offers neither PMI nor PMIx, so each process would run as its own rank 0; use {instead}"
    )]
    NoPmi {
        /// What started the process.
        launcher: &'static str,
        /// The command to use.
        instead: &'static str,
    },
    /// The launcher offers PMIx, and its library cannot be loaded or cannot reach it.
    #[error(
        "the launcher offers PMIx, and libpmix fails: {0}; install it (Debian: libpmix2) or put the launcher's own \
         in LD_LIBRARY_PATH, or use Headway's `mpiexec`"
    )]
    Pmix(String),
    /// A variable that the launcher sets is missing or makes no sense.
    #[error(
        "the launcher's {variable} {problem}; start the program directly under mpiexec or srun --mpi=pmi2"
    )]
    Environment {
        /// The variable.
        variable: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// The launcher's socket failed or was closed.
    #[error("lost the launcher: {0}")]
    Lost(String),
    /// The launcher refused a request, or answered something else.
    #[error("the launcher answered {reply:?} to {request:?}")]
    Refused {
        /// The command, with its key if it has one.
        request: String,
        /// The answer.
        reply: String,
    },
    /// No rank put this key before the last barrier.
    #[error("no rank has published {0:?} to the launcher")]
    MissingKey(String),
    /// A key or value is outside the limits of [`Job::put`](crate::Job::put).
    #[error("{0:?} cannot be published: a key is 1 to 48 letters, digits or -_./: and a value at most 4 KiB")]
    BadEntry(String),
    /// The process has told its launcher that it is done.
    #[error("the launcher answers no rank that has finalized; start a session before MPI_Finalize, too")]
    Finalized,
    /// A progress core was named that the job may not use.
    #[error("core {core} is outside the allowed set; use one of {}", headway_settings::format_cores(allowed))]
    CoreNotAllowed {
        /// The core named.
        core: usize,
        /// The cores that may be named.
        allowed: Vec<usize>,
    },
}
