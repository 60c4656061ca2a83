//! Calls to the system that ranks and launchers both make.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, fstat};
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

/// Waits, for `limit` at most, until the pipes that are standard output and error are empty.
pub(crate) fn wait_for_output_to_be_read(limit: Duration) {
    let is_unread = |fd: BorrowedFd| {
        fstat(fd).is_ok_and(|file| FileType::from_raw_mode(file.st_mode) == FileType::Fifo)
            && rustix::io::ioctl_fionread(fd).is_ok_and(|bytes| bytes > 0)
    };
    let began = Instant::now();
    while [rustix::stdio::stdout(), rustix::stdio::stderr()].into_iter().any(is_unread)
        && began.elapsed() < limit
    {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Ends the process without its exit handlers.
pub(crate) fn exit_now(status: u8) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status.into()) }
}

/// The process that made the other end of a Unix socket, if this PID namespace can see it.
pub(crate) fn peer_pid(socket: BorrowedFd) -> Option<u32> {
    u32::try_from(headway_sync::peer_credentials(socket).pid).ok().filter(|&pid| pid != 0)
}

/// A word that nobody can guess.
pub(crate) fn random_word() -> Result<String> {
    let mut bytes = [0; 16];
    retry_on_intr(|| rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty()))?;
    Ok(hex::encode(bytes))
}
