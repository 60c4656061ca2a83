//! The one file that holds the homes of a job's ranks on a host, and what its locks tell.
//!
//! It is a memfd, so nothing is left behind and the size of `/dev/shm` does not matter. Each rank locks
//! one byte of it. The kernel drops that lock when the process ends, but not when it is merely stopped,
//! and tells others the holder's process id as *they* would name it.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::process::{Resource, getrlimit};

use super::home::HOME;
use crate::Error;

/// A process must hold only one descriptor of its own segment: closing any would drop its lock.
pub struct Segment(OwnedFd);

impl Segment {
    /// A new segment for `ranks` ranks. Its pages cost nothing until they are used.
    pub fn create(ranks: usize) -> Result<Self, Error> {
        let size = (ranks * HOME) as u64;
        // Past this limit the kernel would send SIGXFSZ.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < size) {
            let kib = size / 1024;
            return Err(Error(format!(
                "shared memory needs a file size limit of {kib} KiB: raise `ulimit -f`"
            )));
        }
        let fd = memfd_create("headway", MemfdFlags::CLOEXEC)
            .map_err(Error::while_trying("create shared memory"))?;
        rustix::io::retry_on_intr(|| ftruncate(&fd, size))
            .map_err(Error::while_trying("size shared memory"))?;
        Ok(Self(fd))
    }

    /// Marks the rank with this `index` as alive for as long as this process is.
    pub fn hold(&self, index: usize) -> Result<(), Error> {
        self.lock(libc::F_SETLK, index).map(drop).map_err(Error::while_trying("lock shared memory"))
    }

    /// The other process that holds `index`: its id, or 0 if it is in a namespace out of sight.
    pub fn holder(&self, index: usize) -> Option<i32> {
        match self.lock(libc::F_GETLK, index) {
            Ok(lock) => (i32::from(lock.l_type) != libc::F_UNLCK).then_some(lock.l_pid),
            Err(_) => Some(0),
        }
    }

    fn lock(&self, command: i32, index: usize) -> std::io::Result<libc::flock> {
        let mut lock = libc::flock {
            l_type: libc::F_WRLCK as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: index as libc::off_t,
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: both commands take a pointer to a `flock`.
        match unsafe { libc::fcntl(self.0.as_raw_fd(), command, &raw mut lock) } {
            -1 => Err(std::io::Error::last_os_error()),
            _ => Ok(lock),
        }
    }
}

impl From<OwnedFd> for Segment {
    fn from(fd: OwnedFd) -> Self {
        Self(fd)
    }
}

impl AsFd for Segment {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
