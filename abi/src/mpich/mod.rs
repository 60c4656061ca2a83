//! MPICH's ABI. Its generated entry points convert their arguments, with `args::mpich` and `places`, and call
//! the standard ABI's. `straight` spares the commonest calls that work, and `fortran` has what its three
//! Fortran bindings need. `libmpi.so.12` gives them MPICH's names.

mod fortran;
mod places;
mod straight;

use std::ptr::without_provenance_mut;

use crate::args::mpich::ANY_CODE;
use crate::error::enter;
use crate::prelude::*;

#[allow(non_snake_case, unused_mut, unused_variables, clippy::let_and_return, clippy::unnecessary_cast)]
mod exports {
    use std::cell::Cell;

    use super::places::{Coded, Many, One, OneStatus, Statuses};
    use super::*;
    use crate::args::mpich::*;
    use crate::exports::*;
    use crate::objects::lengths::*;

    include!(concat!(env!("OUT_DIR"), "/mpich_exports.rs"));
}

const IN_PLACE: Address = without_provenance_mut(-1_isize as usize);
const BUFFER_AUTOMATIC: Address = without_provenance_mut(-2_isize as usize);

#[inline]
fn take_buffer(address: Address) -> Address {
    match address {
        IN_PLACE => MPI_IN_PLACE,
        BUFFER_AUTOMATIC => MPI_BUFFER_AUTOMATIC,
        _ => address,
    }
}

/// Gives the address of the buffer that a call has detached.
fn detached(place: Option<Out<Address>>, code: c_int) {
    place.filter(|place| code == MPI_SUCCESS && place.get() == MPI_BUFFER_AUTOMATIC).inspect(|place| {
        place.set(BUFFER_AUTOMATIC);
    });
}

/// Swaps the two values of `MPI_DISPLACEMENT_CURRENT`.
fn displacement(bytes: Count) -> Count {
    const CURRENT: Count = -54_278_278;
    match bytes {
        CURRENT => -1,
        -1 => CURRENT,
        _ => bytes,
    }
}

#[inline(always)]
fn give_code(code: c_int) -> c_int {
    #[cold]
    #[inline(never)]
    fn give_error(code: c_int) -> c_int {
        (ANY_CODE.give)(code)
    }
    if code == MPI_SUCCESS { code } else { give_error(code) }
}

/// Stands in for one of MPICH's extensions.
#[cold]
#[inline(never)]
fn lacks(name: &'static &'static str, comm: CommHandle) -> c_int {
    give_code(enter(name, comm, || {
        Err(fail!(
            MPI_ERR_UNSUPPORTED_OPERATION,
            "Headway does not have this extension of MPICH's; turn off the part of the program that calls it, \
             or run it on MPICH"
        ))
    }))
}

/// `MPI_COMM_DUP_FN` and its like, which in MPICH are a real function.
#[unsafe(no_mangle)]
extern "C" fn headway_mpich_duplicate(
    _object: c_int,
    _key: c_int,
    _state: Address,
    value: Address,
    copy: Out<Address>,
    keep: Out<c_int>,
) -> c_int {
    copy.set(value);
    keep.set(1);
    MPI_SUCCESS
}
