//! A block of memory for each rank.

use std::ops::Range;

use headway_engine::Buffer;

use crate::algorithms::view::join;

/// Where the block for, or from, each rank lies.
pub enum Blocks {
    /// Blocks of one length, which is the same at all ranks.
    Even {
        /// All of them, one after another.
        whole: Buffer,
        /// The packed bytes of each.
        len: usize,
    },
    /// One block that goes to every rank.
    Same(Buffer),
    /// Any blocks.
    Listed(Vec<Buffer>),
}

impl Blocks {
    /// The block of `rank`.
    #[inline]
    pub fn get(&self, rank: usize) -> Buffer {
        match self {
            Self::Even { whole, len } => whole.part(rank * len..(rank + 1) * len),
            Self::Same(buffer) => buffer.clone(),
            Self::Listed(buffers) => buffers[rank].clone(),
        }
    }

    /// The blocks of `ranks` as one message.
    pub(super) fn join(&self, ranks: impl IntoIterator<Item = usize>) -> Buffer {
        join(ranks.into_iter().map(|rank| self.get(rank)))
    }

    /// The same for `runs` of ranks, in a time that does not grow with their lengths if the blocks are even.
    pub(super) fn join_runs(&self, runs: impl IntoIterator<Item = Range<usize>>) -> Buffer {
        match self {
            Self::Even { whole, len } => {
                join(runs.into_iter().map(|run| whole.part(run.start * len..run.end * len)))
            }
            _ => self.join(runs.into_iter().flatten()),
        }
    }

    /// The blocks of all `ranks`, in order, as one message.
    pub(super) fn whole(&self, ranks: usize) -> Buffer {
        match self {
            Self::Even { whole, .. } => whole.clone(),
            _ => self.join(0..ranks),
        }
    }

    #[inline]
    pub(super) fn even_len(&self) -> Option<usize> {
        match self {
            Self::Even { len, .. } => Some(*len),
            _ => None,
        }
    }
}
