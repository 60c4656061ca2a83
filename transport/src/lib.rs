//! Internal to Headway: moves frames and remote memory between processes.
//!
//! It knows nothing of tags or requests.
//!
//! Read `contract` first: every transport keeps it, and `tests/suite` holds each to it. `bulk` is its part for
//! long payloads, and `rdma` that for registered memory. [`Network`] joins a process's transports, `join` opens them, and `routing` says which
//! leads to each peer. [`Directory`] says who the peers are, and [`Doorbell`] is where a thread sleeps. Each
//! transport is one folder, and keeps an *endpoint* for each peer in use; `sim` is one for tests of the layers
//! above. `connector` makes the authenticated connections between hosts, and `cache` keeps registrations.

mod buffer;
mod bulk;
mod cache;
mod connector;
mod contract;
mod copy;
mod descriptors;
mod directory;
mod doorbell;
mod error;
mod fallback;
mod guests;
mod join;
mod local_roster;
mod network;
mod peer_table;
mod place;
mod poller;
mod random;
mod rdma;
mod region;
mod registered;
mod routes;
mod routing;
mod shm;
mod sim;
mod single_copy;
mod tcp;
mod valgrind;
mod verbs;

pub use buffer::{Buffer, Layout};
pub use bulk::{Bulk, Eager, Effort, HEADER, Plan};
pub use contract::{
    Arm, Committed, Flow, Limits, NoRoom, Peer, Rdma, Remote, Sink, Started, Transfer, Transport,
};
pub use copy::{SHORT, copy, copy_in};
pub use directory::{Card, Directory, Identity, Roster, Secret};
pub use doorbell::{Doorbell, Presence};
pub use error::{Error, descriptor_shortage};
pub use join::{Assembly, Notice, describe};
pub use local_roster::LocalRoster;
pub use network::{Network, Refusals};
pub use peer_table::{Blank, PeerTable};
pub use place::Place;
use random::random;
pub use rdma::{Atomic, Verb, Work};
pub use region::{Access, Key, Region};
pub use registered::Registration;
pub use shm::{Block, Line, Mailbox, Mapping, ONE_LINE, RECORDS, Record, Records, Stores};
pub use sim::Simulation;
pub use single_copy::Copy;
pub use valgrind::mark_defined;

/// Why a rank of another job is lost once it has closed in order.
const FINALIZED: &str = "it has finalized";
