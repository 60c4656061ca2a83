//! The protocols between two ranks. They run in the lane, never block, and do no I/O but through the network.
//!
//! `frame` is the wire format. `send` and `receive` are the two ends of a message's first frame, and `post`
//! is the receive's own path. Each of `pieces`, `offers`, `rendezvous`, `credit` and `cancel` holds both
//! ends of its frames.

mod arrival;
mod cancel;
mod credit;
mod faults;
mod frame;
mod offers;
mod operations;
mod outbox;
mod peers;
mod pieces;
mod plan;
mod post;
mod receive;
mod rendezvous;
mod send;

pub use arrival::{Arrival, Payload, Store, Summary};
pub use credit::{cost, share_out};
pub use frame::EAGER;
pub use offers::Offers;
pub use operations::{Address, Operations, Role, SendStage};
pub use peers::Peers;
pub use plan::Planner;
pub use rendezvous::{Errand, Step};
pub use send::send_quick;
