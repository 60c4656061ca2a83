//! `MPI_IN_PLACE` and its like, which in Fortran are variables in the common block of `mpif.h`.

use std::mem::offset_of;
use std::ptr::{null, null_mut};

use super::common::{self, COMMON, Common};
use crate::prelude::*;

const STATUS_IGNORE: usize = offset_of!(Common, status_ignore);
const STATUSES_IGNORE: usize = offset_of!(Common, statuses_ignore);
const BOTTOM: usize = offset_of!(Common, bottom);
const IN_PLACE: usize = offset_of!(Common, in_place);
const BUFFER_AUTOMATIC: usize = offset_of!(Common, buffer_automatic);
const ERRCODES_IGNORE: usize = offset_of!(Common, errcodes_ignore);
const UNWEIGHTED: usize = offset_of!(Common, unweighted);
const WEIGHTS_EMPTY: usize = offset_of!(Common, weights_empty);
const ARGV_NULL: usize = offset_of!(Common, argv_null);
const ARGVS_NULL: usize = offset_of!(Common, argvs_null);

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
    match common::offset_of(address) {
        Some(BOTTOM) => MPI_BOTTOM,
        Some(IN_PLACE) => MPI_IN_PLACE,
        Some(BUFFER_AUTOMATIC) => MPI_BUFFER_AUTOMATIC,
        _ => address,
    }
}

pub fn is_no_arguments(list: Array<u8>) -> bool {
    matches!(common::offset_of(list.as_ptr()), Some(ARGV_NULL | ARGVS_NULL))
}

/// Programs mix the two up, and C cannot tell them apart either.
fn is_ignored<T>(status: *const T) -> bool {
    matches!(common::offset_of(status), Some(STATUS_IGNORE | STATUSES_IGNORE))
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
        Self::of(match common::offset_of(self.as_ptr()) {
            Some(ERRCODES_IGNORE) => null_mut(),
            Some(UNWEIGHTED) => MPI_UNWEIGHTED,
            Some(WEIGHTS_EMPTY) => MPI_WEIGHTS_EMPTY,
            _ => self.as_ptr(),
        })
    }
}

impl Sentinel for Array<c_int> {
    fn or_sentinel(self) -> Self {
        Self::of(ArrayOut::of(self.as_ptr().cast_mut()).or_sentinel().as_ptr())
    }
}
