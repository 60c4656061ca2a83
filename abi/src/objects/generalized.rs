//! Generalized requests: the program completes them, and its callbacks give their status.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use headway_mpi_internal::raw::{RequestId, Status};

use super::request::{Outcome, REQUESTS, RequestObject};
use crate::prelude::*;
use crate::process;

const COMPLETED: u8 = 1;
const FREED: u8 = 2;

#[derive(Clone, Copy)]
pub struct Callbacks {
    pub query: Callback,
    pub free: Callback,
    pub cancel: Callback,
    pub state: usize,
}

pub(super) struct Generalized {
    id: RequestId,
    callbacks: Callbacks,
    /// Which of `MPI_Grequest_complete` and `MPI_Request_free` have been called. The second one ends it.
    calls: AtomicU8,
}

pub fn start(callbacks: Callbacks) -> Result<RequestHandle> {
    let id = process::engine()?.start_external()?;
    let request = Generalized { id, callbacks, calls: AtomicU8::new(0) };
    REQUESTS.insert(RequestObject::Generalized(request)).map(RequestHandle)
}

pub fn complete(handle: RequestHandle) -> Result {
    // A waiter may release the request the moment that it is complete.
    let object = REQUESTS.share(handle.0);
    let Some(RequestObject::Generalized(request)) = object.as_deref() else {
        return Err(fail!(
            MPI_ERR_REQUEST,
            "{:#x} is not a generalized request, or has been released",
            handle.0
        ));
    };
    let before = request.calls.fetch_or(COMPLETED, AcqRel);
    process::engine()?.complete_external(request.id, Status::empty())?;
    if before == FREED { request.discard(handle) } else { Ok(()) }
}

impl Generalized {
    pub fn operation(&self) -> Result<RequestId> {
        if self.calls.load(Acquire) & FREED != 0 {
            return Err(fail!(MPI_ERR_REQUEST, "the request has been freed"));
        }
        Ok(self.id)
    }

    pub fn query(&self) -> Outcome {
        let mut status = CStatus::EMPTY;
        let result = self.callbacks.query.query_request(self.callbacks.state, &mut status);
        Outcome { status, result }
    }

    pub fn cancel(&self) -> Result {
        self.operation()?;
        self.callbacks.cancel.cancel_request(self.callbacks.state, self.calls.load(Acquire) & COMPLETED != 0)
    }

    /// Ends the request, whose operation has been released.
    pub fn release(&self, handle: RequestHandle) -> Outcome {
        let Outcome { status, result } = self.query();
        Outcome { status, result: result.and(end(handle, self.callbacks)) }
    }

    pub fn free(&self, handle: RequestHandle) -> Result {
        self.operation()?;
        if self.calls.fetch_or(FREED, AcqRel) == COMPLETED { self.discard(handle) } else { Ok(()) }
    }

    fn discard(&self, handle: RequestHandle) -> Result {
        process::engine()?.detach(self.id, ())?;
        end(handle, self.callbacks)
    }
}

fn end(handle: RequestHandle, callbacks: Callbacks) -> Result {
    REQUESTS.remove(handle.0);
    callbacks.free.free_request(callbacks.state)
}
