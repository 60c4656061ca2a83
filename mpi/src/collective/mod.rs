//! Operations that all ranks of a communicator call together.
//!
//! Each is a blocking method of [`Communicator`](crate::Communicator), such as
//! [`allreduce`](crate::Communicator::allreduce). A [`Planner`] has the same methods for the forms
//! that go on while the program computes:
//!
//! | Form | Buffers | Made by |
//! |---|---|---|
//! | Nonblocking | borrowed | [`Scope::collective`](crate::Scope::collective) |
//! | Nonblocking | owned | [`Communicator::start_collective`](crate::Communicator::start_collective) |
//! | Persistent | owned | [`Communicator::prepare_collective`](crate::Communicator::prepare_collective) |
//!
//! All ranks call a communicator's collectives in the same order, one at a time. On an
//! intercommunicator data goes from each group to the other, and blocks are counted by the remote group.

// Each algorithm is written once, as an `async fn`. Read in this order: `team` (how one is run), `link`
// (the ranks it runs over), `call` (its messages and failures), then `moving` and `reducing` (the
// algorithms), with `limits` beside them. `api` is the safe face, and `meeting` serves this crate.

mod api;
mod call;
mod hosts;
mod limits;
mod link;
mod meeting;
mod moving;
mod reducing;
mod scratch;
mod team;
#[cfg(test)]
mod tests;
mod view;

pub use api::{PersistentCollective, Plan, Planner};
pub(crate) use meeting::Meeting;
pub use team::Root;
pub(crate) use team::{Schedule, Team, finish};

/// The schedules themselves, for the C interface.
pub(crate) mod raw {
    pub use super::moving::allgather::Allgather;
    pub use super::moving::alltoall::Alltoall;
    pub use super::moving::barrier::Barrier;
    pub use super::moving::blocks::Blocks;
    pub use super::moving::broadcast::Broadcast;
    pub use super::moving::neighbors::Neighborhood;
    pub use super::moving::rooted::{Direction, Rooted};
    pub use super::reducing::reduce::{Allreduce, Reduce, ReduceScatter};
    pub use super::reducing::scan::Scan;
    pub use super::reducing::{Arithmetic, Vectors};
    pub use super::scratch::Address;
    pub use super::team::{Schedule, Team};
}
