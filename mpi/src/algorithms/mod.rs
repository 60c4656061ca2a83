//! The algorithms of the collectives. They know a communicator only as a [`Team`].
//!
//! Each is written once, as an `async fn`. Read in this order: `team`, with `ledger` (the order of its calls) and
//! `label` (their names); `call` and `failure`; `link` (the ranks that an algorithm runs over) and `messages`;
//! `schedule` (how one is run); then `moving` and `reducing`, with `limits` beside them. On a host they meet in a
//! `hall` once there is one. `meeting` serves the calls
//! of several steps, such as those that make communicators, `desertion` those of files, and `report` the hang report.

mod call;
mod desertion;
mod failure;
mod hall;
mod hosts;
mod label;
mod ledger;
mod limits;
mod link;
mod meeting;
mod messages;
mod moving;
#[cfg(test)]
mod probe;
mod reducing;
mod report;
mod schedule;
mod scratch;
mod team;
mod view;

pub(crate) use call::{boxed, finish};
#[cfg(test)]
pub(crate) use hosts::Hosts;
pub(crate) use label::{Form, Label};
pub use label::{Name, Root};
pub(crate) use ledger::{AGREEMENT, Prepared, Turn};
pub(crate) use meeting::Meeting;
pub use moving::allgather::Allgather;
pub use moving::alltoall::Alltoall;
pub use moving::barrier::Barrier;
pub use moving::blocks::Blocks;
pub use moving::broadcast::Broadcast;
pub use moving::neighbors::{Neighborhood, Neighbors};
pub use moving::rooted::{Direction, Rooted};
#[cfg(test)]
pub(crate) use probe::Step;
pub use reducing::operands::{Arithmetic, Vectors};
pub use reducing::reduce::{Allreduce, Reduce, ReduceScatter};
pub use reducing::scan::Scan;
pub use schedule::Schedule;
pub use scratch::Address;
pub use team::Team;
