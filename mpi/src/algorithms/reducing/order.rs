//! The order in which the ranks' values are combined.
//!
//! The ranks take a power of two of *seats*, in order, with the lowest ranks two to a seat as far as
//! is needed. Two ranks on a seat are combined first, and then the seats as a perfect binary tree.
//! The lower ranks are always the left operand. For six ranks: `((0·1)·(2·3))·(4·5)`.

use std::ops::Range;

#[derive(Clone, Copy)]
pub(in crate::algorithms) struct Seats {
    pub count: usize,
    /// How many seats hold two ranks.
    shared: usize,
}

impl Seats {
    #[inline(always)]
    pub fn new(ranks: usize) -> Self {
        let count = 1 << ranks.ilog2();
        Self { count, shared: ranks - count }
    }

    #[inline(always)]
    pub fn of(self, rank: usize) -> usize {
        if rank < 2 * self.shared { rank / 2 } else { rank - self.shared }
    }

    /// The lowest rank on `seat`.
    #[inline(always)]
    pub fn first(self, seat: usize) -> usize {
        seat + seat.min(self.shared)
    }

    /// The other rank on the seat of `rank`.
    #[inline(always)]
    pub fn mate(self, rank: usize) -> Option<usize> {
        (rank < 2 * self.shared).then_some(rank ^ 1)
    }

    /// The rank that acts for `seat`: its lowest, unless the root sits there.
    #[inline(always)]
    pub fn speaker(self, seat: usize, root: Option<usize>) -> usize {
        root.filter(|&root| self.of(root) == seat).unwrap_or(self.first(seat))
    }

    /// The lowest rank of the right operand, in the subtree over two or more `ranks`.
    pub fn middle(self, ranks: &Range<usize>) -> usize {
        let (low, high) = (self.of(ranks.start), self.of(ranks.end - 1));
        if low == high { ranks.start + 1 } else { self.first((low + high).div_ceil(2)) }
    }
}
