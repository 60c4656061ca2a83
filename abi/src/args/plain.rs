//! Buffers whose length follows from a table, which is all that a straight line needs of a datatype.

use super::{Address, FIRST_PAGE, Number};

/// Whether the address is neither null nor a sentinel of either ABI. MPICH's are negative.
#[inline(always)]
pub fn is_data(address: Address) -> bool {
    address.addr() as isize >= FIRST_PAGE as isize
}

/// A datatype's handle, of either ABI.
pub trait Plain: Copy {
    /// The size of a predefined type that has no gaps, and 0 for any other handle.
    fn plain_size(self) -> usize;

    /// Gives `act` the bytes in `count` of a predefined type that has no gaps, if they are few but not none. It is
    /// compiled a second time for 8, the commonest.
    #[inline(always)]
    fn with_short_len<N: Number, R>(self, count: N, act: impl FnOnce(usize) -> Option<R>) -> Option<R> {
        let count =
            if size_of::<N>() == 4 { count.wide() as u32 } else { u32::try_from(count.wide()).ok()? };
        // A type that is not plain has the size 0.
        match count as usize * self.plain_size() {
            8 => act(8),
            len @ 1..=headway_mpi_internal::raw::SHORT => act(len),
            _ => None,
        }
    }

    /// The bytes in a buffer of a predefined type that has no gaps, if nothing is unusual.
    #[inline(always)]
    fn plain_len(self, address: Address, count: i64) -> Option<usize> {
        let size = self.plain_size();
        // Up to this count no size overflows, and for an `int` only the sign needs a test.
        let is_plain = size != 0 && is_data(address) && (0..=i32::MAX.into()).contains(&count);
        is_plain.then(|| count as usize * size)
    }
}
