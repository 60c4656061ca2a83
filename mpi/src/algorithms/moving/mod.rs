//! Collectives that move data and leave it as it is. They see only packed bytes.

pub(super) mod allgather;
pub(super) mod alltoall;
pub(super) mod barrier;
pub(super) mod blocks;
pub(super) mod broadcast;
pub(super) mod neighbors;
pub(super) mod rooted;
pub(super) mod tree;
