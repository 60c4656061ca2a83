//! `MPI_IN_PLACE` and its like, which in Fortran are variables in the common block of `mpif.h`.

use std::ffi::CStr;
use std::mem::{MaybeUninit, offset_of};
use std::ptr::{null, null_mut};

use super::loader::Variables;
use crate::prelude::*;

#[repr(C, align(32))]
struct Common {
    status_ignore: [c_int; 8],
    statuses_ignore: [c_int; 8],
    bottom: c_int,
    in_place: c_int,
    buffer_automatic: c_int,
    errcodes_ignore: c_int,
    unweighted: c_int,
    weights_empty: c_int,
    argv_null: c_int,
    argvs_null: c_int,
}

// The linker warns if two definitions differ in size.
const _: () = assert!(size_of::<Common>() == 96);

/// In `.bss` the linker would take it for one more common block, and not for their definition.
#[unsafe(link_section = ".data")]
#[unsafe(export_name = "mpi_sentinels_")]
static mut COMMON: MaybeUninit<Common> = MaybeUninit::zeroed();

const STATUS_IGNORE: usize = offset_of!(Common, status_ignore);
const STATUSES_IGNORE: usize = offset_of!(Common, statuses_ignore);
const BUFFER_AUTOMATIC: usize = offset_of!(Common, buffer_automatic);
const BLOCK: &CStr = c"mpi_sentinels_";

/// Each variable, with what C passes in its place.
static SENTINELS: Variables = Variables::new(&[
    (BLOCK, STATUS_IGNORE, null_mut()),
    (BLOCK, STATUSES_IGNORE, null_mut()),
    (BLOCK, offset_of!(Common, bottom), MPI_BOTTOM),
    (BLOCK, offset_of!(Common, in_place), MPI_IN_PLACE),
    (BLOCK, BUFFER_AUTOMATIC, MPI_BUFFER_AUTOMATIC),
    (BLOCK, offset_of!(Common, errcodes_ignore), null_mut()),
    (BLOCK, offset_of!(Common, unweighted), MPI_UNWEIGHTED.cast()),
    (BLOCK, offset_of!(Common, weights_empty), MPI_WEIGHTS_EMPTY.cast()),
    (BLOCK, offset_of!(Common, argv_null), null_mut()),
    (BLOCK, offset_of!(Common, argvs_null), null_mut()),
]);

#[unsafe(no_mangle)]
static mut MPI_F_STATUS_IGNORE: Address = (&raw mut COMMON).cast::<u8>().wrapping_add(STATUS_IGNORE);
#[unsafe(no_mangle)]
static mut MPI_F_STATUSES_IGNORE: Address = (&raw mut COMMON).cast::<u8>().wrapping_add(STATUSES_IGNORE);
#[unsafe(no_mangle)]
static mut MPI_F08_STATUS_IGNORE: Address = (&raw mut COMMON).cast::<u8>().wrapping_add(STATUS_IGNORE);
#[unsafe(no_mangle)]
static mut MPI_F08_STATUSES_IGNORE: Address = (&raw mut COMMON).cast::<u8>().wrapping_add(STATUSES_IGNORE);

/// The address of a detached buffer, as Fortran knows it.
pub fn detached(address: Address) -> Address {
    let automatic = (&raw mut COMMON).cast::<u8>().wrapping_add(BUFFER_AUTOMATIC);
    if address == MPI_BUFFER_AUTOMATIC { automatic } else { address }
}

pub fn buffer(address: Address) -> Address {
    SENTINELS.meaning(address).unwrap_or(address)
}

pub fn is_no_arguments(list: Array<u8>) -> bool {
    SENTINELS.meaning(list.as_ptr()).is_some()
}

/// Programs mix the two up, and C cannot tell them apart either.
fn is_ignored<T>(status: *const T) -> bool {
    SENTINELS.meaning(status).is_some()
}

pub trait Ignorable {
    fn or_ignored(self) -> Self;
}

impl Ignorable for StatusOut<'_> {
    fn or_ignored(self) -> Self {
        Self(self.0.filter(|status| !is_ignored(*status)))
    }
}

impl Ignorable for StatusesOut {
    fn or_ignored(self) -> Self {
        if is_ignored(self.0) { Self(null()) } else { self }
    }
}

pub trait Sentinel {
    fn or_sentinel(self) -> Self;
}

impl Sentinel for ArrayOut<c_int> {
    fn or_sentinel(self) -> Self {
        Self::of(buffer(self.as_ptr().cast()).cast())
    }
}

impl Sentinel for Array<c_int> {
    fn or_sentinel(self) -> Self {
        Self::of(ArrayOut::of(self.as_ptr().cast_mut()).or_sentinel().as_ptr())
    }
}
