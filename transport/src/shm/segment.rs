//! The one file that holds the homes of a job's ranks on a host, and what its locks tell.
//!
//! It is a memfd, so nothing is left behind and the size of `/dev/shm` does not matter. Each rank locks
//! one byte of it. The kernel drops that lock when the process ends, but not when it is merely stopped,
//! and tells others the holder's process id as *they* would name it.

use std::hash::{BuildHasher, RandomState};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, LazyLock};

use headway_sync::atomic::Ordering::Relaxed;
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, ftruncate, memfd_create};
use rustix::io::{pread, pwrite, retry_on_intr};
use rustix::process::{Resource, getrlimit};
use zerocopy::{FromZeros, IntoBytes};

use super::home::Homes;
use super::layout::Layout;
use super::status::{self, Life};
use crate::Error;

/// A segment takes no more than this part of a limited address space for rings.
const SHARE: usize = 8;

/// A process must hold only one descriptor of its own segment: closing any would drop its lock.
pub struct Segment {
    fd: OwnedFd,
    /// The homes of the first lane. Their statuses tell who is alive.
    pub homes: Arc<Homes>,
}

/// A random number for this process. Record locks say nothing about a process's own endpoints.
pub fn process_mark() -> u64 {
    static MARK: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));
    *MARK
}

fn limit(resource: Resource) -> usize {
    getrlimit(resource).current.map_or(usize::MAX, |bytes| bytes as usize)
}

/// Past the limit on a file's size the kernel would send SIGXFSZ.
fn require_file(len: usize) -> Result<(), Error> {
    (len <= limit(Resource::Fsize)).then_some(()).ok_or_else(|| {
        Error(format!("shared memory needs a file size limit of {} KiB: raise `ulimit -f`", len / 1024))
    })
}

impl Segment {
    /// A new segment for `ranks` ranks. Its pages cost nothing until they are used.
    pub fn create(ranks: usize) -> Result<Self, Error> {
        let layout = Layout::new(ranks, limit(Resource::Fsize).min(limit(Resource::As) / SHARE));
        require_file(layout.len())?;
        let made = memfd_create("headway", MemfdFlags::CLOEXEC).and_then(|fd| {
            retry_on_intr(|| ftruncate(&fd, layout.len() as u64))?;
            retry_on_intr(|| fallocate(&fd, FallocateFlags::empty(), 0, layout.table() as u64))?;
            retry_on_intr(|| pwrite(&fd, layout.as_bytes(), 0)).map(|_| fd)
        });
        Self::adopt(made.map_err(Error::while_trying("create shared memory"))?)
    }

    /// The segment that another process has made.
    pub fn adopt(fd: OwnedFd) -> Result<Self, Error> {
        let mut layout = Layout::new_zeroed();
        retry_on_intr(|| pread(&fd, layout.as_mut_bytes(), 0))
            .map_err(Error::while_trying("read shared memory"))?;
        if !layout.is_known() {
            return Err(Error("processes that share memory must use the same version of Headway".into()));
        }
        Ok(Self { homes: Homes::map(fd.as_fd(), layout, 0)?, fd })
    }

    /// Maps the homes of a further lane, which follow those of the lanes before it.
    pub fn lane(&self, number: usize) -> Result<Arc<Homes>, Error> {
        let layout = self.homes.layout;
        let (start, end) = (number * layout.len(), (number + 1) * layout.len());
        require_file(end)?;
        // Unlike `ftruncate`, this never shortens a file that another rank has made longer.
        [(end - 1, 1), (start, layout.table())]
            .into_iter()
            .try_for_each(|(from, len)| {
                retry_on_intr(|| fallocate(&self.fd, FallocateFlags::empty(), from as u64, len as u64))
            })
            .map_err(Error::while_trying("allocate shared memory"))?;
        Homes::map(self.fd.as_fd(), layout, start)
    }

    /// Marks the rank with this `index` as alive for as long as this process is.
    pub fn hold(&self, index: usize) -> Result<(), Error> {
        self.lock(libc::F_SETLK, index).map(drop).map_err(Error::while_trying("lock shared memory"))
    }

    /// The process of the rank with this `index`, if it runs: its id, or 0 if it is in a namespace out of sight.
    pub fn holder(&self, index: usize) -> Option<i32> {
        if self.homes.status(index).process.load(Relaxed) == process_mark() {
            return Some(std::process::id() as i32);
        }
        match self.lock(libc::F_GETLK, index) {
            Ok(lock) => (i32::from(lock.l_type) != libc::F_UNLCK).then_some(lock.l_pid),
            Err(_) => Some(0),
        }
    }

    /// How far the rank with this `index` has come, as far as anybody has noticed.
    pub fn life(&self, index: usize) -> Life {
        self.homes.status(index).life()
    }

    /// Marks the dead among the ranks from `first` on, round the segment. Tells whether there have been endings
    /// that were not `seen`.
    pub fn look_for_endings(&self, first: usize, seen: &mut u32) -> bool {
        let (preamble, ranks) = (self.homes.preamble(), self.homes.layout.ranks);
        let wards = (first..first + ranks).map(|index| (index % ranks, self.homes.status(index % ranks)));
        preamble.look_after(wards, status::now(), |index| self.holder(index).is_some());
        let endings = preamble.endings();
        std::mem::replace(seen, endings) != endings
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
        match unsafe { libc::fcntl(self.fd.as_raw_fd(), command, &raw mut lock) } {
            -1 => Err(std::io::Error::last_os_error()),
            _ => Ok(lock),
        }
    }
}

impl AsFd for Segment {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
