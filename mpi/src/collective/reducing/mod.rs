//! Collectives that combine the ranks' vectors.
//!
//! Every algorithm here evaluates the one tree that [`order`] describes, so which of them runs makes
//! no difference to the bits of a result.

mod operands;
mod order;
mod pair;
pub(super) mod reduce;
pub(super) mod scan;
mod short;
mod slices;
mod trees;

pub use operands::{Arithmetic, Vectors};
