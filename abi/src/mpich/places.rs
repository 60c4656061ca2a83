//! Stand-ins for the arguments that a call gets by address. Each gives the program only what the call wrote.

use std::cell::Cell;
use std::ptr::{null, null_mut};

use smallvec::SmallVec;

use crate::args::mpich::{Crossing, Family, MpichStatus, UNWRITTEN};
use crate::prelude::*;

/// Arrays up to this length need no allocation.
const FEW: usize = 64;

/// The caller's array. A negative length or a null pointer gives none, and the call itself reports it.
#[inline]
pub fn elements<'a, T>(array: *mut T, len: impl Number) -> &'a mut [T] {
    ArrayOut::of(array).slice(len.wide().max(0) as usize).unwrap_or_default()
}

/// The same for an array that may be read-only, or passed twice.
fn cells<'a>(array: *const c_int, len: impl Number) -> &'a [Cell<c_int>] {
    Array::of(array.cast()).slice(len.wide().max(0) as usize).unwrap_or_default()
}

/// One handle, which the program keeps in an `N`.
pub struct One<'a, H, N> {
    theirs: Option<Out<'a, N>>,
    given: H,
    ours: Cell<H>,
}

impl<'a, H: Crossing, N: Number> One<'a, H, N> {
    pub fn taken(theirs: Option<Out<'a, N>>) -> Self {
        let given = H::take(theirs.map_or(0, |place| place.get().wide() as c_int));
        Self { theirs, given, ours: Cell::new(given) }
    }

    /// No handle is 0.
    pub fn unwritten(theirs: Option<Out<'a, N>>) -> Self {
        Self { theirs, given: H::from_int(0), ours: Cell::new(H::from_int(0)) }
    }

    pub fn place(&self) -> Option<Out<'_, H>> {
        self.theirs.and(Some(&self.ours))
    }

    pub fn give(&self) {
        if let Some(place) = self.theirs.filter(|_| self.ours.get() != self.given) {
            N::narrow(self.ours.get().give().into()).inspect(|&handle| place.set(handle));
        }
    }
}

/// An array of handles.
pub struct Many<'a, H> {
    theirs: &'a [Cell<c_int>],
    ours: SmallVec<[H; FEW]>,
    were_taken: bool,
}

impl<H: Crossing> Many<'_, H> {
    pub fn taken(array: ArrayOut<c_int>, len: impl Number) -> Self {
        let theirs = cells(array.as_ptr(), len);
        Self { ours: theirs.iter().map(|handle| H::take(handle.get())).collect(), theirs, were_taken: true }
    }

    pub fn unwritten(array: ArrayOut<c_int>, len: impl Number) -> Self {
        let theirs = cells(array.as_ptr(), len);
        Self { ours: SmallVec::from_elem(H::from_int(0), theirs.len()), theirs, were_taken: false }
    }

    pub fn read(&mut self) -> Array<H> {
        Array::of(self.write().as_ptr())
    }

    pub fn write(&mut self) -> ArrayOut<H> {
        ArrayOut::of(if self.ours.is_empty() { null_mut() } else { self.ours.as_mut_ptr() })
    }

    pub fn give(&mut self) {
        for (theirs, &ours) in self.theirs.iter().zip(&self.ours) {
            let is_new = if self.were_taken { ours.give() != theirs.get() } else { ours != H::from_int(0) };
            if is_new {
                theirs.set(ours.give());
            }
        }
    }
}

/// One integer of a family.
pub struct Coded<'a> {
    theirs: Option<Out<'a, c_int>>,
    ours: Cell<c_int>,
    family: Family,
}

impl<'a> Coded<'a> {
    pub fn taken(theirs: Option<Out<'a, c_int>>, family: Family) -> Self {
        Self { theirs, ours: Cell::new(theirs.map_or(0, |place| (family.take)(place.get()))), family }
    }

    pub fn unwritten(theirs: Option<Out<'a, c_int>>, family: Family) -> Self {
        Self { theirs, ours: Cell::new(UNWRITTEN), family }
    }

    pub fn place(&self) -> Option<Out<'_, c_int>> {
        self.theirs.and(Some(&self.ours))
    }

    pub fn give(&self) {
        if let Some(place) = self.theirs.filter(|_| self.ours.get() != UNWRITTEN) {
            place.set((self.family.give)(self.ours.get()));
        }
    }
}

/// An array of integers of a family, which the call reads.
pub struct Taken(Vec<c_int>);

impl Taken {
    pub fn read(&self) -> Array<c_int> {
        Array::of(if self.0.is_empty() { null() } else { self.0.as_ptr() })
    }
}

impl Family {
    pub(super) fn take_all(self, array: Array<c_int>, len: c_int) -> Taken {
        Taken(cells(array.as_ptr(), len).iter().map(|value| (self.take)(value.get())).collect())
    }

    /// Converts the array that a call has filled, if its `code` says so.
    pub(super) fn give_all(self, array: ArrayOut<c_int>, len: c_int, code: c_int) {
        let len = if code == MPI_SUCCESS { len } else { 0 };
        elements(array.as_ptr(), len).iter_mut().for_each(|value| *value = (self.give)(*value));
    }
}

/// The status at this address, unless that is `MPI_STATUS_IGNORE` or null.
#[inline(always)]
pub fn status_at<'a>(address: Address) -> Option<&'a mut MpichStatus> {
    // SAFETY: the caller of the export vouches for any other address.
    (address.addr() > 1).then(|| unsafe { &mut *address.cast() })
}

/// The same for an array.
#[inline]
pub fn statuses_at<'a>(address: Address, len: c_int) -> &'a mut [MpichStatus] {
    if address.addr() > 1 { elements(address.cast(), len) } else { &mut [] }
}

const BLANK: CStatus = {
    let mut status = CStatus::new(UNWRITTEN, 0, 0);
    status.error = UNWRITTEN;
    status
};

pub struct OneStatus<'a> {
    theirs: Option<&'a mut MpichStatus>,
    ours: Cell<CStatus>,
}

impl OneStatus<'_> {
    pub fn taken(address: Address) -> Self {
        let theirs = status_at(address);
        Self { ours: Cell::new(theirs.as_ref().map_or(BLANK, |status| status.take())), theirs }
    }

    #[inline]
    pub fn unwritten(address: Address) -> Self {
        Self { theirs: status_at(address), ours: Cell::new(BLANK) }
    }

    #[inline]
    pub fn place(&self) -> Option<Out<'_, CStatus>> {
        self.theirs.is_some().then_some(&self.ours)
    }

    pub fn give(&mut self) {
        if let Some(theirs) = &mut self.theirs {
            theirs.give(self.ours.get_mut());
        }
    }
}

pub struct Statuses<'a> {
    theirs: &'a mut [MpichStatus],
    ours: SmallVec<[Cell<CStatus>; FEW / 2]>,
}

impl Statuses<'_> {
    pub fn new(address: Address, len: c_int) -> Self {
        let theirs = statuses_at(address, len);
        Self { ours: SmallVec::from_elem(Cell::new(BLANK), theirs.len()), theirs }
    }

    pub fn places(&self) -> StatusesOut {
        StatusesOut(if self.ours.is_empty() { null() } else { self.ours.as_ptr() })
    }

    pub fn give(&mut self) {
        self.theirs.iter_mut().zip(&mut self.ours).for_each(|(theirs, ours)| theirs.give(ours.get_mut()));
    }
}
