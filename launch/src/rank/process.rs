//! The calls into the C library that a rank needs.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::fs::{FileType, fstat};

unsafe extern "C" {
    #[link_name = "stdout"]
    static mut C_STDOUT: *mut libc::FILE;
}

/// Makes C's standard output write each line as it ends, as it does on a terminal. A launcher reads it
/// through a pipe, and what waited in the buffer would be lost when the job is killed.
pub(super) fn buffer_by_line() {
    if rustix::fs::fstat(rustix::stdio::stdout())
        .is_ok_and(|file| file.st_mode & libc::S_IFMT == libc::S_IFIFO)
    {
        // SAFETY: `stdout` is the C library's own stream, and with a null buffer only its mode changes.
        unsafe { libc::setvbuf(C_STDOUT, std::ptr::null_mut(), libc::_IOLBF, 0) };
    }
}

/// Writes out what C's standard output holds.
pub(super) fn flush() {
    // SAFETY: `stdout` is the C library's own stream.
    unsafe { libc::fflush(C_STDOUT) };
}

/// Waits, for `limit` at most, until the pipes that are standard output and error are empty.
pub(super) fn wait_for_output_to_be_read(limit: Duration) {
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

pub(super) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a plain function, and the C library runs it before unloading its code.
    unsafe { libc::atexit(handler) };
}

/// The process that made the other end of a Unix socket, if this PID namespace can see it.
pub(super) fn peer_pid(socket: BorrowedFd) -> Option<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: `peer` has room for the `size` bytes of this option. (rustix cannot express a PID of 0.)
    unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut size,
        )
    };
    u32::try_from(peer.pid).ok().filter(|&pid| pid != 0)
}
