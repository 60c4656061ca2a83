//! The Fortran bindings, for gfortran's calling convention.
//!
//! Read `binding` (which functions each binding has, and under which names), then what programs include
//! (`source`, `interface`) and what the library exports (`entry`, `exports` and `mpich`, and `sections` for array
//! sections).

pub(crate) mod binding;
mod entry;
mod exports;
mod interface;
mod mpich;
mod sections;
mod source;

pub use exports::exports;
pub use mpich::mpich_exports;
pub use source::{header, modules};
