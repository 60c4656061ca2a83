//! Internal to Headway: the code of the safe Rust API, and what the C interface needs beyond it.
//!
//! Programs depend on `headway-mpi`, in the folder `api`, which passes on everything here but [`raw`].
//!
//! The crate knows nothing of C, or of how messages travel. Read its source in this order: `startup`,
//! `communicator`, `messages`, `requests`, then `datatype`, `op`, `algorithms`, `collective`,
//! `window`, `file`, `topology` and `dynamic`.

mod algorithms;
pub mod collective;
mod communicator;
pub mod datatype;
mod dynamic;
mod error;
pub mod file;
mod group;
mod info;
mod memory;
mod messages;
pub mod op;
mod process;
pub mod raw;
mod requests;
mod startup;
mod topology;
mod window;

use headway_sync::lock;

pub use communicator::{Assertions, Attribute, Communicator};
pub use datatype::{Datatype, Element};
pub use dynamic::{MAX_PORT_NAME, Program};
pub use error::{Error, ErrorClass, Result};
pub use group::{Group, Likeness};
pub use info::Info;
pub use memory::Memory;
pub use messages::{
    Any, Buffering, Capacity, MAX_TAG, Message, Owned, Partition, PartitionedReceive, PartitionedSend,
    Persistent, ReceivingPartitions, SendingPartitions, Source, Status, Tag,
};
pub use op::Op;
pub use requests::{Completer, Pending, Receiving, Request, Scope};
pub use startup::{Builder, Mpi, init, run};
pub use topology::{Adjacency, Axis, Edge, Graph, Grid, Neighbor, Topology, balance_lengths};
pub use window::{Epoch, Exposure, Fetching, Lock, Window, WindowMemory};

/// The values that another rank laid end to end in `bytes`.
fn decoded<T: zerocopy::FromBytes>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).filter_map(|record| T::read_from_bytes(record).ok())
}
