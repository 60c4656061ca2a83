//! Collectives that combine the ranks' vectors.
//!
//! Every algorithm here evaluates the one tree that [`order`] describes, so which of them runs makes
//! no difference to the bits of a result.

pub(super) mod operands;
pub(super) mod order;
pub(super) mod reduce;
pub(super) mod scan;
mod slices;
mod trees;
