//! What can go wrong.

use std::fmt;

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// No such rank.
    Rank,
    /// No such tag.
    Tag,
    /// No such request.
    Request,
    /// A message was longer than its receive.
    Truncated,
    /// A message was shorter than a receive that was promised to fit it.
    Count,
    /// A peer has died or cannot be reached.
    PeerLost,
    /// An operation reaches outside its window.
    Range,
    /// A call on a window is outside its epoch.
    Epoch,
    /// Memory or a stated limit ran out.
    NoMemory,
    /// A setting is misspelt or cannot be applied.
    Setting,
    /// The engine could not start.
    Start,
    /// The engine has stopped.
    Stopped,
    /// A task panicked.
    Panicked,
    /// An error of a layer above, by its own number.
    Other(i32),
}

/// A failure and its cause in words. It is one pointer, so that results stay small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

/// The result of an engine call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error of this `kind`.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string())))
    }

    /// Its sort.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    #[cold]
    pub(crate) fn stopped() -> Self {
        Self::new(ErrorKind::Stopped, "MPI has been shut down in this process")
    }

    #[cold]
    pub(crate) fn no_memory(what: &str) -> Self {
        Self::new(
            ErrorKind::NoMemory,
            format_args!("there is no memory for {what}; free some, or raise `ulimit -v`"),
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}
