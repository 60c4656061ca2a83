//! Safe MPI for Rust, with operations that finish while the program computes.

mod error;
mod group;
mod info;

pub use error::{Error, ErrorClass, Result};
pub use group::{Group, Likeness};
pub use info::Info;

/// What the C interface needs beyond the safe API. Nothing here is a promise to other users.
#[doc(hidden)]
pub mod raw {
    pub use headway_engine::*;
}
