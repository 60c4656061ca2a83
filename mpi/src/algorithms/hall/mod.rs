//! The *hall*: shared memory in which a communicator's ranks on one host meet for its collectives.
//!
//! They go through numbered *rounds*. In each, every rank fills a *cell* of its own. The last rank of a group to do so
//! fills the group's cell, and so on up a tree. The round is complete once the cells at the top are filled. Nobody
//! waits on the way up, so a rank needs its core once for a round, however many ranks there are.
//!
//! Read `memory` and `shape`, which make up the `state`; then `rounds` and `sleep`; then the collectives in `moving`
//! and `reducing`, with `short` as its straight line.
//! `entry` decides which calls use the hall, `opening` makes it, and `locality` tells where a rank runs.

pub(super) mod entry;
mod locality;
mod memory;
pub(super) mod moving;
mod opening;
pub(super) mod reducing;
pub(super) mod rounds;
mod shape;
mod short;
mod sleep;
pub(super) mod state;
