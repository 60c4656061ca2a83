//! Memory that a peer may read or write.

use std::ops::Range;

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Names exposed memory to the peer that may use it. Its meaning is the transport's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Key(pub [u64; 2]);

/// What is done to remote memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It is read.
    Read,
    /// It is written.
    Write,
}

/// Some of this process's memory.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// The first byte.
    pub start: *mut u8,
    /// The number of bytes, never 0.
    pub len: usize,
}

impl Region {
    /// The addresses of the whole pages that it lies in.
    pub fn pages(self) -> Range<usize> {
        let (start, page) = (self.start.expose_provenance(), rustix::param::page_size());
        start / page * page..(start + self.len).next_multiple_of(page)
    }
}

// SAFETY: a region only describes memory; the unsafe methods that take one say who may touch it.
unsafe impl Send for Region {}
