//! Datatypes: making them, asking about them, and packing with them.

pub mod contents;
pub mod create;
pub mod inquire;
pub mod pack;

use crate::prelude::*;

/// A result that has no `MPI_UNDEFINED` to fall back on.
fn fitting<N: Number>(value: usize) -> Result<N> {
    N::narrow(value as i64)
        .ok_or_else(|| fail!(MPI_ERR_VALUE_TOO_LARGE, "{value} does not fit an int; use this call's _c form"))
}
