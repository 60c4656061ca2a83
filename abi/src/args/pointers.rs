//! Buffers, results and arrays.

use std::cell::Cell;
use std::slice;

use crate::constants::{MPI_ERR_ARG, MPI_ERR_NO_MEM};
use crate::error::{Failure, Result, fail};

/// Nothing is ever mapped below this address. Null and the standard's sentinels lie there.
pub const FIRST_PAGE: usize = 4096;

/// Any `void *`.
pub type Address = *mut u8;

/// Where one result goes. It is a `Cell` because callers pass one variable for several unwanted results.
pub type Out<'a, T> = &'a Cell<T>;

/// Refuses a null pointer. The name is a thin pointer so that the check costs the caller no register.
#[inline(always)]
pub fn required<'a, T>(pointer: Option<Out<'a, T>>, name: &'static &'static str) -> Result<Out<'a, T>> {
    pointer.ok_or_else(|| null(name))
}

#[cold]
#[inline(never)]
pub(super) fn null(name: &&str) -> Failure {
    fail!(MPI_ERR_ARG, "{name} is a null pointer")
}

/// An array that the call reads.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Array<T>(*const T);

impl<T> Array<T> {
    /// Views an argument of the export as an array.
    pub const fn of(argument: *const T) -> Self {
        Self(argument)
    }

    pub fn as_ptr(&self) -> *const T {
        self.0
    }

    /// The first `len` elements, where `len` is the length that the standard gives this argument.
    #[inline(always)]
    pub fn slice<'a>(&self, len: usize) -> Result<&'a [T]> {
        // SAFETY: the pointer is not null, and the caller of the export vouches for `len` elements.
        Ok(unsafe { slice::from_raw_parts(start(self.0.cast_mut(), len)?, len) })
    }
}

/// An array that the call writes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct ArrayOut<T>(*mut T);

impl<T> ArrayOut<T> {
    /// Views an argument of the export as an array.
    pub fn of(argument: *mut T) -> Self {
        Self(argument)
    }

    pub fn as_ptr(&self) -> *mut T {
        self.0
    }

    /// The first `len` elements, where `len` is the length that the standard gives this argument.
    #[inline(always)]
    pub fn slice<'a>(self, len: usize) -> Result<&'a mut [T]> {
        // SAFETY: the pointer is not null, and the caller of the export vouches for `len` elements
        // that no other argument overlaps.
        Ok(unsafe { slice::from_raw_parts_mut(start(self.0, len)?, len) })
    }
}

/// Where a slice of `len` elements may start. The first page holds only null and the standard's sentinels.
#[inline(always)]
fn start<T>(pointer: *mut T, len: usize) -> Result<*mut T> {
    match len {
        0 => Ok(std::ptr::dangling_mut()),
        _ if pointer.addr() < FIRST_PAGE => Err(null(&"an array argument")),
        _ => Ok(pointer),
    }
}

/// The converted elements of an array, which may be too long for the memory that is left.
pub fn collect<T>(elements: impl ExactSizeIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut all, count) = (Vec::new(), elements.len());
    let no_memory =
        |_| fail!(MPI_ERR_NO_MEM, "there is no memory for an array of {count} elements; free some");
    all.try_reserve_exact(count).map_err(no_memory)?;
    for element in elements {
        all.push(element?);
    }
    Ok(all)
}
