//! Starting, cancelling and freeing requests, and the requests that the program completes itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;

use headway_mpi_internal::raw::{Error, ErrorKind, Status};

use crate::objects::generalized::Callbacks;
use crate::prelude::*;
use crate::process;

pub fn mpi_start(request: Out<RequestHandle>) -> Result {
    request.get().start()
}

pub fn mpi_startall(count: c_int, requests: ArrayOut<RequestHandle>) -> Result {
    requests.slice(count.count()?)?.iter().try_for_each(|request| request.start())
}

pub fn mpi_cancel(request: Out<RequestHandle>) -> Result {
    request.get().cancel()
}

pub fn mpi_request_free(request: Out<RequestHandle>) -> Result {
    request.get().free()?;
    request.set(MPI_REQUEST_NULL);
    Ok(())
}

pub fn mpi_grequest_start(
    query: Callback,
    free: Callback,
    cancel: Callback,
    state: Address,
    request: Out<RequestHandle>,
) -> Result {
    request.set(RequestHandle::generalized(Callbacks::new(query, free, cancel, state)?)?);
    Ok(())
}

pub fn mpi_grequest_complete(request: RequestHandle) -> Result {
    request.complete()
}

pub fn mpix_progress_register(function: Callback, state: Address, request: Out<RequestHandle>) -> Result {
    let (function, state, engine) = (function.required()?, state.expose_provenance(), process::engine()?);
    let id = engine.start_external()?;
    // The function may look at its own request the first time that it runs.
    request.set(id.into());
    let cancelled = Arc::new(AtomicBool::new(false));
    let flag = cancelled.clone();
    engine.on_cancel(id, move || flag.store(true, Relaxed))?;
    // Only the callback completes the request, so the function is not running once a wait has returned.
    engine.add_callback(move || {
        let status = match (!cancelled.load(Relaxed)).then(|| function.progress(state)) {
            Some(Ok(false)) => return Poll::Pending,
            Some(Ok(true)) => Status::empty(),
            Some(Err(failure)) => Status::failed(Error::new(
                ErrorKind::Other(failure.number()),
                "a progress function returned it",
            )),
            None => Status { cancelled: true, ..Status::empty() },
        };
        // If MPI has stopped meanwhile, that has failed the request already.
        let _ = engine.complete_external(id, status);
        Poll::Ready(())
    });
    Ok(())
}
