//! Why a transport cannot start, or cannot reach a peer.

use std::io;

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use crate::descriptors;

/// What went wrong, in words that say what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl Error {
    /// For `map_err`: says what was being done when `cause` came.
    pub fn while_trying<Cause: Into<Self>>(to: &str) -> impl FnOnce(Cause) -> Self {
        move |cause| Self(format!("cannot {to}: {}", cause.into()))
    }
}

/// Where a limit was reached, the message names it.
impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self(match Errno::from_io_error(&cause) {
            Some(Errno::MFILE) => format!(
                "this process is out of file descriptors; raise `ulimit -n` (RLIMIT_NOFILE), which is {}",
                getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
            ),
            Some(Errno::NFILE) => "this host is out of file descriptors; raise the sysctl fs.file-max".into(),
            _ => cause.to_string(),
        })
    }
}

impl From<Errno> for Error {
    fn from(cause: Errno) -> Self {
        io::Error::from(cause).into()
    }
}

impl From<postcard::Error> for Error {
    fn from(cause: postcard::Error) -> Self {
        Self(cause.to_string())
    }
}

/// The error for it, if this process cannot open one more descriptor.
pub fn descriptor_shortage() -> Option<Error> {
    let failure = descriptors::open(|| eventfd(0, EventfdFlags::CLOEXEC)).err();
    failure.filter(|why| [Errno::MFILE, Errno::NFILE].contains(why)).map(Error::from)
}

/// Why a peer in that state is lost.
pub(crate) const PEER_IS_FULL: &str = "it is out of file descriptors; raise its `ulimit -n` (RLIMIT_NOFILE)";
