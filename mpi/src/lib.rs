//! Safe MPI for Rust, with operations that finish while the program computes.

pub mod collective;
pub mod datatype;
mod error;
mod group;
mod info;
pub mod op;

pub use datatype::{Datatype, Element};
pub use error::{Error, ErrorClass, Result};
pub use group::{Group, Likeness};
pub use info::Info;
pub use op::Op;

/// What the C interface needs beyond the safe API. Nothing here is a promise to other users.
#[doc(hidden)]
pub mod raw {
    pub use headway_engine::*;
}
