//! `libmpi_abi.so.1`: the MPI 5.0 standard ABI for C and Fortran. It turns handles into objects, checks
//! arguments and gives errors to their handlers. It knows nothing of algorithms, which are in
//! `headway-mpi`.
//!
//! Read `args` (what C passes), `handles` and `handle_table` (how a handle finds its object), `error`,
//! `objects`, and then any chapter in `calls`. `fortran` and `mpich` are further faces of those.
//! The exports are generated from `table/functions.txt`.

// The standard fixes each function's parameters.
#![allow(clippy::too_many_arguments)]

mod args;
mod calls;
mod error;
mod fortran;
mod handle_table;
mod handles;
mod mpich;
mod objects;
mod process;
mod surroundings;
mod tool;

#[global_allocator]
static ALLOCATOR: headway_headroom::Allocator = headway_headroom::Allocator;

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
    use crate::error::{Route, enter};
    use crate::prelude::*;

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}

/// What every chapter needs.
mod prelude {
    pub use std::ffi::c_int;

    pub use headway_mpi_internal::raw::methods::*;
    pub use headway_mpi_internal::raw::{MEMORY_KINDS, require_room, require_room_to_queue};
    pub use headway_sync::lock;

    pub use crate::args::{
        Abi, Address, Aint, Array, ArrayOut, AttributeIn, AttributeOut, CStatus, Callback, Count, Form,
        Number, Out, Plain, StatusOut, StatusesOut, Text, TextOut,
    };
    pub use crate::constants::*;
    pub(crate) use crate::error::fail;
    pub use crate::error::{Failure, Result};
    pub use crate::handle_table::{HandleKind, HandleTable};
    pub use crate::handles::*;
}
