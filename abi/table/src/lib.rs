//! The table of the MPI standard ABI, and the text generated from it: the C headers, the library's
//! exports, the Fortran bindings, MPICH's ABI and the list of supported functions. It knows nothing of what a
//! function does.
//!
//! Read `functions.txt` and `constants.txt`, then `kind` (what a parameter can hold), `parameter` and
//! `table` (the two files, parsed). Each other module writes one output. A binding goes by the kinds and
//! lengths that the table declares, converts its arguments, and calls what `rust` generates.

pub mod c;
pub mod fortran;
mod kind;
pub mod mpich;
mod parameter;
pub mod rust;
pub mod support;
mod table;

pub use table::Table;
