//! Keeps a job's connections from using up the descriptors of its processes.
//!
//! The soft limit is often 1,024, for the sake of programs that call `select`. It stays until it is nearly reached.

use std::os::fd::{AsRawFd, OwnedFd};

use rustix::io::{Errno, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Doubles the soft limit, as far as the hard one allows, if `used` is three quarters of it. Tells whether it did.
fn make_room(used: u64) -> bool {
    let Rlimit { current: Some(soft), maximum } = getrlimit(Resource::Nofile) else { return false };
    let raised = soft.saturating_mul(2).min(maximum.unwrap_or(u64::MAX));
    used >= soft / 4 * 3
        && raised > soft
        && setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum }).is_ok()
}

/// The descriptor that `open` makes, with room left for the program's own.
pub(crate) fn open(mut open: impl FnMut() -> Result<OwnedFd>) -> Result<OwnedFd> {
    loop {
        match open() {
            Err(Errno::MFILE) if make_room(u64::MAX) => {}
            // The kernel gives out the lowest free number, so all below it are in use.
            opened => return opened.inspect(|fd| _ = make_room(fd.as_raw_fd() as u64)),
        }
    }
}
