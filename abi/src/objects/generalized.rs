//! Generalized requests: the program completes them, and its callbacks give their status.

use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use headway_mpi_internal::raw::{RequestId, Status};

use super::outcome::Outcome;
use crate::prelude::*;
use crate::process;

const COMPLETED: u8 = 1;
const FREED: u8 = 2;

pub struct Callbacks {
    query: Callback,
    free: Callback,
    cancel: Callback,
    state: AtomicUsize,
    /// The address of Fortran's variable for the state. It may be gone, so it is touched only if a callback
    /// changes the state, as programs do that count on other libraries to pass it by reference.
    variable: usize,
}

impl Callbacks {
    /// `state` is C's own, or the address of Fortran's.
    pub fn new(query: Callback, free: Callback, cancel: Callback, state: Address) -> Result<Self> {
        let variable = state.expose_provenance();
        let state = if query.is_fortran() { Array::of(state.cast::<usize>()).slice(1)?[0] } else { variable };
        Ok(Self { query, free, cancel, state: state.into(), variable })
    }

    fn with_state(&self, call: impl FnOnce(&mut usize) -> Result) -> Result {
        let before = self.state.load(Acquire);
        let mut state = before;
        let result = call(&mut state);
        if state != before {
            self.state.store(state, Release);
            ArrayOut::of(with_exposed_provenance_mut(self.variable)).slice(1)?[0] = state;
        }
        result
    }
}

pub(super) struct Generalized {
    id: RequestId,
    callbacks: Callbacks,
    /// Which of `MPI_Grequest_complete` and `MPI_Request_free` have been called. The second one ends it.
    calls: AtomicU8,
}

/// A method that may end the request is told how to `remove` its handle, which comes before the last callback.
impl Generalized {
    pub fn start(callbacks: Callbacks) -> Result<Self> {
        Ok(Self { id: process::engine()?.start_external()?, callbacks, calls: AtomicU8::new(0) })
    }

    pub fn complete(&self, remove: impl FnOnce()) -> Result {
        let before = self.calls.fetch_or(COMPLETED, AcqRel);
        process::engine()?.complete_external(self.id, Status::empty())?;
        if before == FREED { self.discard(remove) } else { Ok(()) }
    }

    pub fn operation(&self) -> Result<RequestId> {
        if self.calls.load(Acquire) & FREED != 0 {
            return Err(fail!(MPI_ERR_REQUEST, "the request has been freed"));
        }
        Ok(self.id)
    }

    pub fn query(&self) -> Outcome {
        let mut status = CStatus::EMPTY;
        let result =
            self.callbacks.with_state(|state| self.callbacks.query.query_request(state, &mut status));
        Outcome { status, result }
    }

    pub fn cancel(&self) -> Result {
        self.operation()?;
        let complete = self.calls.load(Acquire) & COMPLETED != 0;
        self.callbacks.with_state(|state| self.callbacks.cancel.cancel_request(state, complete))
    }

    /// Ends the request, whose operation has been released.
    pub fn release(&self, remove: impl FnOnce()) -> Outcome {
        let Outcome { status, result } = self.query();
        Outcome { status, result: result.and(self.end(remove)) }
    }

    pub fn free(&self, remove: impl FnOnce()) -> Result {
        self.operation()?;
        if self.calls.fetch_or(FREED, AcqRel) == COMPLETED { self.discard(remove) } else { Ok(()) }
    }

    fn discard(&self, remove: impl FnOnce()) -> Result {
        process::engine()?.detach(self.id, ())?;
        self.end(remove)
    }

    fn end(&self, remove: impl FnOnce()) -> Result {
        remove();
        self.callbacks.with_state(|state| self.callbacks.free.free_request(state))
    }
}
