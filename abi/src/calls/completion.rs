//! Waits and tests.
//!
//! A test looks, and only if it finds too little does it drive progress once and look again. The
//! `MPI_Request_get_status` calls are tests that release nothing.

use headway_mpi_internal::raw::{Engine, RequestId, Status};

use crate::args;
use crate::objects::outcome::Outcome;
use crate::prelude::*;
use crate::process;

#[inline(always)]
pub fn quick_wait(request: Option<Out<RequestHandle>>, status: StatusOut) -> Option<()> {
    let request = request?;
    status.set((&process::engine_if_started()?.release_plain(request.get().id())?).into());
    request.set(MPI_REQUEST_NULL);
    Some(())
}

#[inline(always)]
pub fn mpi_wait(request: Out<RequestHandle>, status: StatusOut) -> Result {
    let (engine, mut handle) = (process::engine()?, request.get());
    let Some(id) = handle.operation()? else {
        status.set_empty();
        return Ok(());
    };
    engine.wait_all(&[id])?;
    let outcome = handle.release(engine, id)?;
    request.set(handle);
    outcome.give(status)
}

pub fn mpi_test(request: Out<RequestHandle>, flag: Out<c_int>, status: StatusOut) -> Result {
    let mut handles = [request.get()];
    let result = test_any(Releasing(&mut handles), &Default::default(), flag, status);
    request.set(handles[0]);
    result
}

pub fn mpi_request_get_status(request: RequestHandle, flag: Out<c_int>, status: StatusOut) -> Result {
    test_any(Keeping(&[request]), &Default::default(), flag, status)
}

pub fn mpi_waitany(
    count: c_int,
    requests: ArrayOut<RequestHandle>,
    index: Out<c_int>,
    status: StatusOut,
) -> Result {
    let requests = Releasing(requests.slice(count.count()?)?);
    let engine = process::engine()?;
    give_one(engine, wait_for_first(engine, &requests)?, requests, index, status)
}

pub fn mpi_testany(
    count: c_int,
    requests: ArrayOut<RequestHandle>,
    index: Out<c_int>,
    flag: Out<c_int>,
    status: StatusOut,
) -> Result {
    test_any(Releasing(requests.slice(count.count()?)?), index, flag, status)
}

pub fn mpi_request_get_status_any(
    count: c_int,
    requests: Array<RequestHandle>,
    index: Out<c_int>,
    flag: Out<c_int>,
    status: StatusOut,
) -> Result {
    test_any(Keeping(requests.slice(count.count()?)?), index, flag, status)
}

pub fn mpi_waitsome(
    count: c_int,
    requests: ArrayOut<RequestHandle>,
    found: Out<c_int>,
    indices: ArrayOut<c_int>,
    statuses: StatusesOut,
) -> Result {
    let requests = Releasing(requests.slice(count.count()?)?);
    let engine = process::engine()?;
    give_some(engine, wait_for_first(engine, &requests)?, requests, found, indices, statuses)
}

pub fn mpi_testsome(
    count: c_int,
    requests: ArrayOut<RequestHandle>,
    found: Out<c_int>,
    indices: ArrayOut<c_int>,
    statuses: StatusesOut,
) -> Result {
    test_some(Releasing(requests.slice(count.count()?)?), found, indices, statuses)
}

pub fn mpi_request_get_status_some(
    count: c_int,
    requests: Array<RequestHandle>,
    found: Out<c_int>,
    indices: ArrayOut<c_int>,
    statuses: StatusesOut,
) -> Result {
    test_some(Keeping(requests.slice(count.count()?)?), found, indices, statuses)
}

#[inline(always)]
pub fn mpi_waitall(count: c_int, requests: ArrayOut<RequestHandle>, statuses: StatusesOut) -> Result {
    let (engine, handles) = (process::engine()?, requests.slice(count.count()?)?);
    let (ids, null, mut report) = (RequestHandle::ids(handles), MPI_REQUEST_NULL.id(), Report::new(statuses));
    let released = if statuses.is_ignored() {
        engine.wait_plain_run(ids, null, &mut |_| {})
    } else {
        engine.wait_plain_run(ids, null, &mut |status| report.add_plain(status))
    };
    if released == handles.len() { Ok(()) } else { wait_for_all(engine, &mut handles[released..], report) }
}

#[inline(never)]
fn wait_for_all(engine: &Engine, handles: &mut [RequestHandle], report: Report) -> Result {
    if handles.iter().fold(true, |all, handle| all & handle.is_id()) {
        engine.wait_all(RequestHandle::ids(handles))?;
    } else {
        // A bad handle is refused before anything blocks.
        all_complete(engine, handles)?;
        for handle in handles.iter().rev() {
            engine.wait_all(handle.operation()?.as_slice())?;
        }
    }
    give_all(engine, Releasing(handles), report)
}

pub fn mpi_testall(
    count: c_int,
    requests: ArrayOut<RequestHandle>,
    flag: Out<c_int>,
    statuses: StatusesOut,
) -> Result {
    test_all(Releasing(requests.slice(count.count()?)?), flag, statuses)
}

pub fn mpi_request_get_status_all(
    count: c_int,
    requests: Array<RequestHandle>,
    flag: Out<c_int>,
    statuses: StatusesOut,
) -> Result {
    test_all(Keeping(requests.slice(count.count()?)?), flag, statuses)
}

/// A call's requests, and what it does to a complete one.
trait Requests {
    fn handles(&self) -> &[RequestHandle];
    fn take(&mut self, engine: &Engine, place: usize, id: RequestId) -> Result<Outcome>;
}

struct Releasing<'a>(&'a mut [RequestHandle]);
struct Keeping<'a>(&'a [RequestHandle]);

impl Requests for Releasing<'_> {
    fn handles(&self) -> &[RequestHandle] {
        self.0
    }

    #[inline(always)]
    fn take(&mut self, engine: &Engine, place: usize, id: RequestId) -> Result<Outcome> {
        self.0[place].release(engine, id)
    }
}

impl Requests for Keeping<'_> {
    fn handles(&self) -> &[RequestHandle] {
        self.0
    }

    fn take(&mut self, engine: &Engine, place: usize, id: RequestId) -> Result<Outcome> {
        self.0[place].peek(engine, id)
    }
}

/// The first complete request of some.
#[derive(Clone, Copy, PartialEq, Eq)]
enum First {
    At(usize, RequestId),
    NoneYet,
    NoneActive,
}

#[inline]
fn first(engine: &Engine, handles: &[RequestHandle], from: usize) -> Result<First> {
    let mut found = First::NoneActive;
    for (place, handle) in handles.iter().enumerate().skip(from) {
        match handle.operation()? {
            Some(id) if engine.is_complete(id)? => return Ok(First::At(place, id)),
            Some(_) => found = First::NoneYet,
            None => {}
        }
    }
    Ok(found)
}

/// Drives the lanes that these requests are in.
#[inline]
fn progress(engine: &Engine, handles: &[RequestHandle]) {
    engine.progress_for(handles.iter().filter_map(|handle| handle.operation().ok()?));
}

#[inline]
fn test_for_first(engine: &Engine, requests: &impl Requests) -> Result<First> {
    match first(engine, requests.handles(), 0)? {
        First::NoneYet => {
            progress(engine, requests.handles());
            first(engine, requests.handles(), 0)
        }
        found => Ok(found),
    }
}

fn wait_for_first(engine: &Engine, requests: &impl Requests) -> Result<First> {
    let handles = requests.handles();
    let found = first(engine, handles, 0)?;
    if found != First::NoneYet {
        return Ok(found);
    }
    let none = MPI_REQUEST_NULL.id();
    let mut active = args::collect(handles.iter().map(|handle| Ok(handle.operation()?.unwrap_or(none))))?;
    active.retain(|&id| id != none);
    engine.wait_any(&active)?;
    first(engine, handles, 0)
}

/// It checks every handle, whatever the answer.
fn all_complete(engine: &Engine, handles: &[RequestHandle]) -> Result<bool> {
    handles.iter().try_fold(true, |all, handle| {
        Ok(all & handle.operation()?.map_or(Ok(true), |id| engine.is_complete(id))?)
    })
}

#[inline]
fn test_any(requests: impl Requests, index: Out<c_int>, flag: Out<c_int>, status: StatusOut) -> Result {
    let engine = process::engine()?;
    let found = test_for_first(engine, &requests)?;
    flag.set((found != First::NoneYet).into());
    give_one(engine, found, requests, index, status)
}

fn test_some(
    requests: impl Requests,
    found: Out<c_int>,
    indices: ArrayOut<c_int>,
    statuses: StatusesOut,
) -> Result {
    let engine = process::engine()?;
    // A call that finds one complete request must not starve the others for ever.
    if !all_complete(engine, requests.handles())? {
        progress(engine, requests.handles());
    }
    give_some(engine, first(engine, requests.handles(), 0)?, requests, found, indices, statuses)
}

fn test_all(requests: impl Requests, flag: Out<c_int>, statuses: StatusesOut) -> Result {
    let engine = process::engine()?;
    let complete = all_complete(engine, requests.handles())? || {
        progress(engine, requests.handles());
        all_complete(engine, requests.handles())?
    };
    flag.set(complete.into());
    if complete { give_all(engine, requests, Report::new(statuses)) } else { Ok(()) }
}

#[inline]
fn give_one(
    engine: &Engine,
    found: First,
    mut requests: impl Requests,
    index: Out<c_int>,
    status: StatusOut,
) -> Result {
    let First::At(place, id) = found else {
        index.set(MPI_UNDEFINED);
        if found == First::NoneActive {
            status.set_empty();
        }
        return Ok(());
    };
    index.set(place as c_int);
    requests.take(engine, place, id)?.give(status)
}

fn give_some(
    engine: &Engine,
    mut next: First,
    mut requests: impl Requests,
    found: Out<c_int>,
    indices: ArrayOut<c_int>,
    statuses: StatusesOut,
) -> Result {
    found.set(if next == First::NoneActive { MPI_UNDEFINED } else { 0 });
    let indices = indices.slice(requests.handles().len())?;
    let mut report = Report::new(statuses);
    while let First::At(place, id) = next {
        indices[report.len] = place as c_int;
        report.add(requests.take(engine, place, id));
        found.set(report.len as c_int);
        next = first(engine, requests.handles(), place + 1)?;
    }
    report.end()
}

#[inline]
fn give_all(engine: &Engine, mut requests: impl Requests, mut report: Report) -> Result {
    for place in 0..requests.handles().len() {
        // The standard leaves the field alone on success, but partitioned programs written for MPICH read it.
        if requests.handles()[place].is_partitioned() {
            report.statuses.at(report.len).set_error(MPI_SUCCESS);
        }
        match requests.handles()[place].operation().transpose() {
            Some(id) => report.add(id.and_then(|id| requests.take(engine, place, id))),
            None => report.add_plain(None),
        }
    }
    report.end()
}

/// Fills an array of statuses. Their error fields are written only if one of the operations failed.
struct Report {
    statuses: StatusesOut,
    len: usize,
    first_failure: Option<Failure>,
}

impl Report {
    fn new(statuses: StatusesOut) -> Self {
        Self { statuses, len: 0, first_failure: None }
    }

    /// Adds the status of a request that has simply succeeded, or of a null one.
    #[inline(always)]
    fn add_plain(&mut self, status: Option<Status>) {
        match status {
            Some(status) => self.statuses.at(self.len).set((&status).into()),
            None => self.statuses.at(self.len).set_empty(),
        }
        self.len += 1;
    }

    #[inline(always)]
    fn add(&mut self, outcome: Result<Outcome>) {
        let result = outcome.and_then(|outcome| outcome.give(self.statuses.at(self.len)));
        if result.is_err() || self.first_failure.is_some() {
            self.add_error(result);
        }
        self.len += 1;
    }

    #[cold]
    fn add_error(&mut self, result: Result) {
        self.statuses.at(self.len).set_error(result.as_ref().map_or_else(Failure::record, |()| MPI_SUCCESS));
        if self.first_failure.is_none() {
            (0..self.len).for_each(|earlier| self.statuses.at(earlier).set_error(MPI_SUCCESS));
            self.first_failure = result.err();
        }
    }

    fn end(self) -> Result {
        self.first_failure.map_or(Ok(()), |failure| Err(failure.within(MPI_ERR_IN_STATUS)))
    }
}
