//! Calls to the system that several crates make, and that neither std nor rustix offers safely.

use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::thread::{Builder, JoinHandle};

/// Starts a thread that never handles the program's signals.
pub fn spawn_thread<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<JoinHandle<T>> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read. The new thread inherits the full mask.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let thread = Builder::new().name(name.to_owned()).spawn(body);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        thread
    }
}

/// Who made the other end of a Unix socket. The process is 0 if this PID namespace cannot see it, which rustix
/// cannot express. On a failure the user is one that nobody can be.
pub fn peer_credentials(socket: BorrowedFd) -> libc::ucred {
    let mut peer = libc::ucred { pid: 0, uid: libc::uid_t::MAX, gid: libc::gid_t::MAX };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let (socket, place) = (socket.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `peer` has room for the `size` bytes of this option.
    unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut size) };
    peer
}
