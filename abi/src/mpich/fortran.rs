//! What MPICH's Fortran bindings need beyond those of the standard ABI.

use std::ffi::CStr;
use std::ptr::{null_mut, without_provenance_mut};

use super::{BUFFER_AUTOMATIC, IN_PLACE};
use crate::args::mpich::MpichStatus;
use crate::fortran::loader::{Symbol, Variables};
use crate::prelude::*;

#[allow(unused_mut, unused_variables, clippy::let_and_return, clippy::undocumented_unsafe_blocks)]
#[allow(clippy::unnecessary_cast)]
mod exports {
    use std::cell::Cell;
    use std::mem::transmute;

    use super::{detached, sentinel};
    use crate::fortran::loader::Symbol;
    use crate::fortran::sections::{Plan, Use, Way, route};
    use crate::fortran::text::{self, Room};
    use crate::fortran::{absent, attribute, count_from_one, index_from_one, is_set, widened};
    use crate::mpich::exports::*;
    use crate::objects::lengths::is_root;
    use crate::prelude::*;

    // Its `unsafe` blocks call a C function by its name in the ABI, which fixes its type.
    include!(concat!(env!("OUT_DIR"), "/mpich_fortran.rs"));
}

const IGNORE: Address = without_provenance_mut(1);
const AUTOMATIC_IN_F08: &CStr = c"__mpi_f08_link_constants_MOD_mpi_buffer_automatic";

/// The variables that `libmpi.so.12` defines, each with what C passes in its place.
static SENTINELS: Variables = Variables::new(&[
    (c"mpipriv1_", 0, MPI_BOTTOM),
    (c"mpipriv1_", 4, IN_PLACE),
    (c"mpipriv1_", 8, IGNORE),
    (c"mpipriv2_", 0, IGNORE),
    (c"mpipriv2_", 20, null_mut()),
    (c"mpiprivc_", 0, null_mut()),
    (c"mpiprivc_", 1, null_mut()),
    (c"mpifcmb5_", 0, MPI_UNWEIGHTED.cast()),
    (c"mpifcmb9_", 0, MPI_WEIGHTS_EMPTY.cast()),
    (c"mpifcmba_", 0, BUFFER_AUTOMATIC),
    (c"MPIR_F08_MPI_BOTTOM", 0, MPI_BOTTOM),
    (c"MPIR_F08_MPI_IN_PLACE", 0, IN_PLACE),
    (c"MPIR_F08_MPI_STATUS_IGNORE_OBJ", 0, IGNORE),
    (c"MPIR_F08_MPI_STATUSES_IGNORE_OBJ", 0, IGNORE),
    (c"__mpi_f08_link_constants_MOD_mpi_argv_null", 0, null_mut()),
    (c"__mpi_f08_link_constants_MOD_mpi_argvs_null", 0, null_mut()),
    (c"__mpi_f08_link_constants_MOD_mpi_errcodes_ignore", 0, null_mut()),
    (c"__mpi_f08_link_constants_MOD_mpi_unweighted", 0, MPI_UNWEIGHTED.cast()),
    (c"__mpi_f08_link_constants_MOD_mpi_weights_empty", 0, MPI_WEIGHTS_EMPTY.cast()),
    (AUTOMATIC_IN_F08, 0, BUFFER_AUTOMATIC),
]);

/// What C passes for an argument at this address.
#[inline]
fn sentinel(address: Address) -> Address {
    SENTINELS.meaning(address).unwrap_or(address)
}

/// The address of a detached buffer, as `mpi_f08` knows it.
fn detached(address: Address) -> Address {
    static AUTOMATIC: Symbol = Symbol::new(AUTOMATIC_IN_F08);
    if address == BUFFER_AUTOMATIC { AUTOMATIC.address().cast_mut().cast() } else { address }
}

/// The modules have a form of `MPI_Sizeof` for each type.
macro_rules! sizes {
    ($($name:ident $size:literal)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(_variable: Address, size: Out<c_int>, code: Option<Out<c_int>>) {
            size.set($size);
            code.inspect(|code| code.set(MPI_SUCCESS));
        }
    )*};
}

sizes!(headway_mpich_sizeof_1 1 headway_mpich_sizeof_2 2 headway_mpich_sizeof_4 4);
sizes!(headway_mpich_sizeof_8 8 headway_mpich_sizeof_16 16 headway_mpich_sizeof_32 32);

#[unsafe(no_mangle)]
extern "C" fn headway_mpich_copy_4(from: Out<c_int>, to: Out<c_int>) {
    to.set(from.get());
}

#[unsafe(no_mangle)]
extern "C" fn headway_mpich_copy_20(from: Out<MpichStatus>, to: Out<MpichStatus>) {
    to.set(from.get());
}

#[unsafe(no_mangle)]
extern "C" fn headway_mpich_assign_status(to: Out<MpichStatus>, from: Out<MpichStatus>) {
    to.set(from.get());
}

#[unsafe(no_mangle)]
extern "C" fn headway_mpich_convert_status(
    from: Out<MpichStatus>,
    to: Out<MpichStatus>,
    code: Option<Out<c_int>>,
) {
    to.set(from.get());
    code.inspect(|code| code.set(MPI_SUCCESS));
}
