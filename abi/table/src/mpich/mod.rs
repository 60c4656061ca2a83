//! MPICH's ABI: a second face of the one library, which converts its arguments and calls the first.
//!
//! The two share their names, so the library exports this one under a prefix, and `libmpi.so.12` is only a
//! jump for each name and the data that programs link to. Read `mpich.txt` and `values`, then `exports` (C),
//! `fortran` and `library` (the jumps). `cxx` writes `libmpicxx.so.12`.

mod cxx;
pub(crate) mod exports;
pub(crate) mod fortran;
mod library;
mod values;

pub use cxx::cxx;
pub use exports::exports;
pub use library::library;
pub use values::values;
