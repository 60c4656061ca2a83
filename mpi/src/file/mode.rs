//! How a file is opened.

use std::ops::BitOr;

use crate::error::{Result, error};

/// How a file is opened: one of the first three constants, joined by `|` with any of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(u32);

impl Mode {
    /// For reading only.
    pub const READ: Self = Self(16);
    /// For writing only.
    pub const WRITE: Self = Self(256);
    /// For both.
    pub const READ_WRITE: Self = Self(32);
    /// Makes the file if there is none. One that exists keeps its contents.
    pub const CREATE: Self = Self(2);
    /// With `CREATE`, refuses a file that exists.
    pub const EXCLUSIVE: Self = Self(8);
    /// All pointers start at the end of the file.
    pub const APPEND: Self = Self(1);
    /// Closing the file deletes it.
    pub const DELETE_ON_CLOSE: Self = Self(4);
    /// Only the shared pointer is used.
    pub const SEQUENTIAL: Self = Self(64);
    /// A promise that nobody else has the file open.
    pub const UNIQUE_OPEN: Self = Self(128);

    /// The mode that is this sum of `MPI_MODE_` constants. Opening a file checks it.
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// Its sum of `MPI_MODE_` constants.
    pub const fn bits(self) -> u32 {
        self.0
    }

    /// Whether it has all of `other`.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub(super) fn check(self) -> Result {
        let accesses = self.0 & (Self::READ | Self::WRITE | Self::READ_WRITE).0;
        let fault = match () {
            () if self.0 >= 2 * Self::WRITE.0 => "has bits that mean nothing for a file",
            () if accesses.count_ones() != 1 => {
                "must have exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"
            }
            () if self.contains(Self::READ | Self::CREATE) || self.contains(Self::READ | Self::EXCLUSIVE) => {
                "cannot have MPI_MODE_CREATE or MPI_MODE_EXCL with MPI_MODE_RDONLY"
            }
            () if self.contains(Self::READ_WRITE | Self::SEQUENTIAL) => {
                "cannot have MPI_MODE_SEQUENTIAL with MPI_MODE_RDWR"
            }
            () => return Ok(()),
        };
        Err(error!(AccessMode, "the access mode {} {fault}", self.0))
    }
}

impl BitOr for Mode {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
