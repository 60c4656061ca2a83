//! What the generated Fortran entry points use to turn their arguments into C's and back.
//!
//! Fortran passes everything by reference, handles as integers, strings padded with blanks and with their
//! lengths last, and sentinels as the addresses of variables in a common block. The modules may pass a buffer
//! as a `descriptor`, and `sections` then makes an address of it.

#[macro_use]
mod derived_types;

mod descriptor;
mod handles;
pub mod loader;
mod procedures;
pub mod sections;
mod sentinels;
mod staging;
pub mod text;

use std::cell::Cell;

use crate::prelude::*;

#[allow(unused_mut, unused_variables, clippy::let_and_return)]
mod exports {
    use std::cell::Cell;

    use super::handles::{Handles, OneHandle};
    use super::loader::Symbol;
    use super::sections::{Plan, Use, Way, route};
    use super::sentinels::{self, Ignorable, Sentinel, detached};
    use super::text::{self, Room};
    use super::*;
    use crate::exports::*;
    use crate::objects::lengths::*;

    include!(concat!(env!("OUT_DIR"), "/fortran.rs"));
}

/// The zero or null that stands for an argument that Fortran does not have.
pub trait Absent {
    const ABSENT: Self;
}

impl Absent for c_int {
    const ABSENT: Self = 0;
}

impl Absent for Address {
    const ABSENT: Self = std::ptr::null_mut();
}

impl<T> Absent for Array<T> {
    const ABSENT: Self = Array::of(std::ptr::null());
}

pub fn absent<T: Absent>() -> T {
    T::ABSENT
}

pub fn is_set(flag: Option<Out<c_int>>) -> bool {
    flag.is_some_and(|flag| flag.get() != 0)
}

/// An attribute's value. For a predefined one C gets the address of a number, and Fortran the number.
pub fn attribute(key: c_int, value: usize) -> Aint {
    let value: Address = std::ptr::with_exposed_provenance_mut(value);
    match key {
        MPI_TAG_UB..=MPI_UNIVERSE_SIZE | MPI_WIN_DISP_UNIT | MPI_WIN_CREATE_FLAVOR | MPI_WIN_MODEL => {
            Array::of(value.cast::<c_int>()).slice(1).map_or(0, |int| int[0] as Aint)
        }
        MPI_WIN_SIZE => Array::of(value.cast::<Aint>()).slice(1).map_or(0, |size| size[0]),
        _ => value as Aint,
    }
}

/// Displacements that are default integers. A negative length gives none, and the call itself reports it.
pub fn widened(numbers: Array<c_int>, len: c_int) -> Vec<Aint> {
    numbers.slice(len.max(0) as usize).unwrap_or_default().iter().map(|&number| number as Aint).collect()
}

pub fn index_from_one(index: Option<Out<c_int>>) {
    if let Some(index) = index.filter(|index| index.get() >= 0) {
        index.set(index.get().saturating_add(1));
    }
}

pub fn count_from_one(indices: ArrayOut<c_int>, count: Option<Out<c_int>>, code: c_int) {
    let count = count.filter(|_| matches!(code, MPI_SUCCESS | MPI_ERR_IN_STATUS)).map_or(0, Cell::get);
    indices.slice(count.max(0) as usize).unwrap_or_default().iter_mut().for_each(|index| *index += 1);
}
