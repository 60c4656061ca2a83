//! The Fortran bindings, for gfortran's calling convention.
//!
//! Read `binding` (which functions each binding has, and under which names), then what programs include
//! (`source`, `interface`) and what the library exports (`exports`, and `sections` for array sections).

mod binding;
mod exports;
mod interface;
mod sections;
mod source;

pub use exports::exports;
pub use source::{header, modules};
