//! `libmpi_abi.so.1`: the MPI 5.0 standard ABI for C and Fortran. It turns handles into objects, checks
//! arguments and gives errors to their handlers. It knows nothing of algorithms, which are in
//! `headway-mpi`.
//!
//! Read `args` (what C passes), `handles` and `table` (how a handle finds its object), `error`,
//! `objects`, and then any chapter in `calls`.
//!
//! To build a function, write `pub fn mpi_comm_rank` for `MPI_Comm_rank` in a file under `calls`, with
//! the parameters that `table/functions.txt` gives it. Its exports are generated from that table. A
//! `quick_send` beside `mpi_send` is tried first, with the arguments unchecked, and may decline.

// The standard fixes each function's parameters.
#![allow(clippy::too_many_arguments)]

mod args;
mod calls;
mod error;
mod fortran;
mod handles;
mod objects;
mod process;
mod table;

#[allow(dead_code)]
mod constants {
    use std::ffi::c_int;
    use std::ptr::without_provenance_mut;

    use crate::args::Address;
    use crate::handles::*;

    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

#[allow(non_snake_case, unused_variables, clippy::redundant_closure)]
mod exports {
    use std::cell::Cell;

    use crate::args;
    use crate::error::{Route, enter, unsupported};
    use crate::prelude::*;

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}

/// What every chapter needs.
mod prelude {
    pub use std::ffi::c_int;

    pub use crate::args::{
        Address, Aint, Array, ArrayOut, CStatus, Callback, Count, Form, Number, Out, StatusOut, StatusesOut,
        Text, TextOut,
    };
    pub use crate::constants::*;
    pub(crate) use crate::error::fail;
    pub use crate::error::{Failure, Result};
    pub use crate::handles::*;
    pub use crate::table::{Kind, Table};
}
