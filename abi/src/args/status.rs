//! `MPI_Status`.

use std::cell::Cell;
use std::ffi::c_int;

use headway_mpi_internal::raw::Status;
use zerocopy::{FromBytes, IntoBytes, transmute};

use super::Out;
use crate::constants::{MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_PROC_NULL, MPI_SUCCESS};

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes)]
#[repr(C)]
pub struct CStatus {
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
    /// Bytes, because a status is aligned only as an `int` is.
    length: [u8; 8],
    pub cancelled: c_int,
    unused: [c_int; 2],
}

const _: () = assert!(size_of::<CStatus>() == 32 && align_of::<CStatus>() == 4);

impl CStatus {
    /// What a null or inactive request gives.
    pub const EMPTY: Self = Self::new(MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    /// What a receive from `MPI_PROC_NULL` gives.
    pub const NOBODY: Self = Self::new(MPI_PROC_NULL, MPI_ANY_TAG, 0);

    #[inline(always)]
    pub const fn new(source: c_int, tag: c_int, bytes: usize) -> Self {
        let length = (bytes as u64).to_ne_bytes();
        Self { source, tag, error: MPI_SUCCESS, length, cancelled: 0, unused: [0; 2] }
    }

    /// Fortran's status is the same eight integers.
    pub fn to_integers(self) -> [c_int; 8] {
        transmute!(self)
    }

    pub fn from_integers(integers: [c_int; 8]) -> Self {
        transmute!(integers)
    }

    pub fn bytes(&self) -> usize {
        u64::from_ne_bytes(self.length) as usize
    }

    pub fn set_bytes(&mut self, bytes: usize) {
        self.length = (bytes as u64).to_ne_bytes();
    }
}

impl From<&Status> for CStatus {
    #[inline(always)]
    fn from(status: &Status) -> Self {
        const { assert!(Status::NONE as c_int == MPI_ANY_SOURCE) };
        let tag = if status.tag == Status::NONE { MPI_ANY_TAG } else { status.tag as c_int };
        Self { cancelled: status.cancelled.into(), ..Self::new(status.source as c_int, tag, status.bytes) }
    }
}

/// Where a status goes, or `MPI_STATUS_IGNORE`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct StatusOut<'a>(pub Option<Out<'a, CStatus>>);

impl StatusOut<'_> {
    /// Writes all but the error field, which the standard leaves to the calls that complete several requests.
    #[inline(always)]
    pub fn set(self, status: CStatus) {
        if let Some(out) = self.0 {
            out.set(CStatus { error: out.get().error, ..status });
        }
    }

    /// Writes the status of a null or inactive request, which has no error.
    pub fn set_empty(self) {
        self.0.inspect(|out| out.set(CStatus::EMPTY));
    }

    pub fn set_error(self, error: c_int) {
        if let Some(out) = self.0 {
            out.set(CStatus { error, ..out.get() });
        }
    }
}

/// An array of statuses, or `MPI_STATUSES_IGNORE`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct StatusesOut(pub *const Cell<CStatus>);

impl StatusesOut {
    pub fn is_ignored(self) -> bool {
        self.0.is_null()
    }

    /// The status at `index`, which is below the number of requests that the caller gave.
    #[inline(always)]
    pub fn at<'a>(self, index: usize) -> StatusOut<'a> {
        // SAFETY: the pointer is not null, and the caller of the export vouches for a status a request.
        StatusOut((!self.0.is_null()).then(|| unsafe { &*self.0.add(index) }))
    }
}
