//! Calls to the system that ranks and launchers both make.

use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, Result, retry_on_intr};

/// Runs `transfer` as a blocking call, even if whoever shares `fd` has made it nonblocking.
pub(crate) fn blocking(
    fd: BorrowedFd,
    ready: PollFlags,
    mut transfer: impl FnMut() -> Result<usize>,
) -> Result<usize> {
    loop {
        match retry_on_intr(&mut transfer) {
            Err(Errno::AGAIN) => retry_on_intr(|| poll(&mut [PollFd::new(&fd, ready)], None))?,
            outcome => return outcome,
        };
    }
}

/// Ends the process without its exit handlers.
pub(crate) fn exit_now(status: u8) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status.into()) }
}
