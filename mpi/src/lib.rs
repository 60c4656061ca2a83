//! Safe MPI for Rust, with operations that finish while the program computes.
//!
//! ```
//! headway_mpi::run(|mpi| -> headway_mpi::Result {
//!     let world = mpi.world();
//!     let (next, mut previous) = ((world.rank() + 1) % world.size(), 0usize);
//!     world.exchange(&world.rank(), (next, 0), &mut previous, (headway_mpi::Any, 0))?;
//!     println!("rank {} follows rank {previous}", world.rank());
//!     Ok(())
//! })
//! # .unwrap();
//! ```
//!
//! Start such a program with `mpiexec -n 4 PROGRAM`; with no launcher it is a job of one rank.
//!
//! [`Mpi`] is the running library, and a [`Communicator`] has the calls that communicate. A nonblocking
//! call either borrows its buffer inside a [`Scope`], or gives it to a [`Request`], which is a future.
//! [`datatype`] says what can be sent, and [`collective`] and [`op`] what all ranks can do together.
//!
//! The crate knows nothing of C, or of how messages travel. Read its source in this order: `startup`,
//! `communicator`, `messages`, `requests`, then `datatype`, `op`, `collective`, `topology` and `dynamic`.

pub mod collective;
mod communicator;
pub mod datatype;
mod dynamic;
mod error;
mod group;
mod info;
mod memory;
mod messages;
pub mod op;
mod requests;
mod startup;
mod topology;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use communicator::{Assertions, Attribute, Communicator};
pub use datatype::{Datatype, Element};
pub use dynamic::{MAX_PORT_NAME, Program};
pub use error::{Error, ErrorClass, Result};
pub use group::{Group, Likeness};
pub use info::Info;
pub use memory::Memory;
pub use messages::{Any, Buffering, Capacity, MAX_TAG, Message, Owned, Persistent, Source, Status, Tag};
pub use op::Op;
pub use requests::{Completer, Pending, Receiving, Request, Scope};
pub use startup::{Builder, Mpi, init, run};
pub use topology::{Adjacency, Axis, Edge, Graph, Grid, Neighbor, Topology, balance_lengths};

/// What the C interface needs beyond the safe API. Nothing here is a promise to other users.
#[doc(hidden)]
pub mod raw {
    pub use headway_engine::*;

    pub use crate::dynamic::{Stop, Work};
    pub use crate::messages::{Destination, Exchange};
}

/// The examples in the manual run as tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;

/// No state behind this crate's locks is left half changed by a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The values that another rank laid end to end in `bytes`.
fn records<T: zerocopy::FromBytes>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).filter_map(|record| T::read_from_bytes(record).ok())
}
