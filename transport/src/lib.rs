//! Internal to Headway: moves frames and remote memory between processes.
//!
//! It knows nothing of tags or requests. Read `contract` first, then `directory` (who the peers are).

#![allow(dead_code)]

mod contract;
mod directory;
mod error;
mod gate;
mod shm;

pub use contract::{
    Access, Arm, Committed, Flow, Key, Limits, NoRoom, Peer, Region, Remote, Sink, Started, Transfer,
    Transport,
};
pub use directory::{Card, Directory, Identity, Roster, Secret};
pub use error::Error;
pub use shm::Copy;
