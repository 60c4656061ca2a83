//! `MPI_IN_PLACE` and its like, which in Fortran are variables in the common block of `mpif.h`.

use std::mem::{MaybeUninit, offset_of};
use std::ptr::{null, null_mut};

use crate::prelude::*;

/// The common block. A Fortran program has its own copy, to which the dynamic linker binds this name.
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

// The linker warns if the two copies differ in size.
const _: () = assert!(size_of::<Common>() == 96);

#[unsafe(export_name = "mpi_sentinels_")]
static mut COMMON: MaybeUninit<Common> = MaybeUninit::zeroed();

/// The address of one of the variables.
macro_rules! place {
    ($field:ident) => {
        (&raw mut COMMON).cast::<u8>().wrapping_add(offset_of!(Common, $field))
    };
}

#[unsafe(no_mangle)]
static mut MPI_F_STATUS_IGNORE: Address = place!(status_ignore);
#[unsafe(no_mangle)]
static mut MPI_F_STATUSES_IGNORE: Address = place!(statuses_ignore);

pub fn buffer(address: Address) -> Address {
    match address {
        _ if address == place!(bottom) => MPI_BOTTOM,
        _ if address == place!(in_place) => MPI_IN_PLACE,
        _ if address == place!(buffer_automatic) => MPI_BUFFER_AUTOMATIC,
        _ => address,
    }
}

pub fn is_no_arguments(list: Array<u8>) -> bool {
    [place!(argv_null), place!(argvs_null)].contains(&list.as_ptr().cast_mut())
}

/// Programs mix the two up, and C cannot tell them apart either.
fn is_ignored<T>(status: *const T) -> bool {
    [place!(status_ignore), place!(statuses_ignore)].contains(&status.cast_mut().cast())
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
        Self::of(match self.as_ptr().cast() {
            address if address == place!(errcodes_ignore) => null_mut(),
            address if address == place!(unweighted) => MPI_UNWEIGHTED,
            address if address == place!(weights_empty) => MPI_WEIGHTS_EMPTY,
            _ => self.as_ptr(),
        })
    }
}

impl Sentinel for Array<c_int> {
    fn or_sentinel(self) -> Self {
        Self::of(ArrayOut::of(self.as_ptr().cast_mut()).or_sentinel().as_ptr())
    }
}
