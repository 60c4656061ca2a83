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

pub use headway_mpi_internal::*;

#[expect(hidden_glob_reexports, reason = "the module of this name is for the C interface alone")]
mod raw {}

#[cfg(doctest)]
mod no_back_door;

/// The examples in the manual run as tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/windows.md")]
struct Windows;

#[cfg(doctest)]
#[doc = include_str!("../../docs/collectives.md")]
struct Collectives;

#[cfg(doctest)]
#[doc = include_str!("../../docs/datatypes.md")]
struct Datatypes;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
