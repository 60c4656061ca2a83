//! The table of the MPI standard ABI, and the text generated from it: the C headers, the library's
//! exports, the Fortran bindings and the list of supported functions. It knows nothing of what a
//! function does.
//!
//! Read `functions.txt` and `constants.txt`, then `kind` (what a parameter can be), `table` (the two
//! files, parsed) and `bodies` (which functions are built). Each other module writes one output.

mod bodies;
pub mod c;
pub mod fortran;
mod kind;
pub mod rust;
pub mod support;
mod table;

pub use table::Table;
