//! Internal to Headway: requests, flow control, progress and waiting, and the protocols that stand on them.
//!
//! It knows nothing of datatypes, and nothing of which transport carries a frame.
//!
//! Read upwards from `core`, which is what all protocols share. Each protocol has a folder, such as `tagged`, and a
//! line in `protocols`. The `lane` joins them with the network, and the `engine` joins that with the state of
//! `progress`. `drive` is which thread runs the lane when, and `calls` is what a program does with a request.
//! `start`, `lanes`, `guests` and `stop` are an engine's life.

mod calls;
mod core;
mod drive;
mod engine;
mod error;
mod guests;
mod lane;
mod lanes;
#[cfg(all(test, loom))]
mod loom_tests;
mod partitioned;
mod progress;
mod protocols;
mod reporter;
mod roll_call;
mod start;
mod status;
mod stop;
mod tagged;
mod thread;
pub mod window;

pub use calls::Completion;
pub use drive::is_engine_thread;
pub use engine::Engine;
pub use error::{Error, ErrorKind, Result};
pub use headway_matching::Pattern;
pub use headway_settings::{Progress, Settings, Wait};
pub use headway_sync::spawn_thread;
pub use headway_transport::{
    Assembly, Block, Buffer, Identity, Layout, Mailbox, Mapping, Notice, Peer, SHORT, Simulation,
    mark_defined,
};
pub use partitioned::{Pairing, PartitionedReceive, PartitionedSend};
pub use progress::Runs;
pub use reporter::Reporter;
pub use status::Status;
pub use tagged::context::{Assertions, Context, Contexts, MAX_TAG, Message, Reservation, SendMode};
pub use tagged::protocol::{Bid, Member, Members, Series};

pub use crate::core::{RequestId, RequestName};
