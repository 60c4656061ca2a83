//! The integers that are wider in a large-count function, so that one body serves both forms.

use std::ffi::c_int;
use std::fmt::Display;

use crate::constants::MPI_ERR_COUNT;
use crate::error::{Failure, Result, fail};

pub type Aint = isize;
pub type Count = i64;

/// `int`, `MPI_Aint` or `MPI_Count`.
pub trait Number: Copy + Display + Send + Sync + 'static {
    fn wide(self) -> i64;

    fn narrow(value: i64) -> Option<Self>;

    /// The number as a count, which may not be negative.
    #[inline(always)]
    fn count(self) -> Result<usize> {
        usize::try_from(self.wide()).map_err(|_| negative(self.wide()))
    }
}

#[cold]
#[inline(never)]
fn negative(count: i64) -> Failure {
    fail!(MPI_ERR_COUNT, "the count {count} is negative")
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Number for $number {
            #[inline(always)]
            fn wide(self) -> i64 {
                self as i64
            }

            #[inline(always)]
            fn narrow(value: i64) -> Option<Self> {
                Self::try_from(value).ok()
            }
        }
    )*};
}

numbers!(c_int Aint Count);
