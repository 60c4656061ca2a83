//! How a rank tells the ranks of other jobs who it is, and where its home is.

use rustix::fs::Stat;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Place;

/// Where a rank's home is.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Address {
    pub place: Place,
    pub inode: u64,
    pub pid: u32,
    pub fd: i32,
    pub index: u32,
    /// The writer numbers below this belong to its own job.
    pub ranks: u32,
}

impl Address {
    /// Where its segment can be opened.
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", self.pid, self.fd)
    }

    /// Whether `file` is its segment.
    pub fn is_of(&self, file: &Stat) -> bool {
        file.st_ino == self.inode && file.st_nlink == 0
    }

    /// Whether its process still has the segment.
    pub fn exists(&self) -> bool {
        rustix::fs::stat(self.path()).is_ok_and(|file| self.is_of(&file))
    }
}

/// A guest's first inbox entry.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Hello {
    pub job: u64,
    pub rank: u64,
    pub address: Address,
}
