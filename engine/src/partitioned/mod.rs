//! Partitioned communication: a send and a receive that are paired once, and then move one buffer in each *round*.
//!
//! When the receive starts a round it *clears* the send. From then on each run of ready partitions goes at once:
//! in a frame if it is short, and as a bulk move if not. So nothing ever arrives unexpected, and no credit is needed.
//!
//! Read `frame`, then `sender` and `receiver`, which `protocol` joins for the core. `calls` is what a program's
//! threads do, and `marks` what they share with the lane.

mod calls;
mod frame;
mod marks;
pub mod protocol;
mod receiver;
mod sender;

pub use calls::{PartitionedReceive, PartitionedSend};
pub use frame::Pairing;
