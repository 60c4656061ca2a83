//! Requests. Most handles are the engine's own ids; persistent, generalized and staged ones are in a table.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};

use headway_mpi_internal::raw::{
    Engine, PartitionedReceive, PartitionedSend, RequestId, RequestName, Status,
};

use super::generalized::{Callbacks, Generalized};
use super::outcome::Outcome;
use crate::args::mpich::{Crossing, REQUEST};
use crate::prelude::*;
use crate::process;

static REQUESTS: HandleTable<RequestObject> = HandleTable::new(HandleKind::Request);

enum RequestObject {
    Persistent(Persistent),
    Generalized(Generalized),
    /// Another request, which works on copies of the program's buffers.
    Staged(RequestHandle, Mutex<Box<dyn Staging>>),
}

/// Copies that stand in for buffers.
pub trait Staging: Send {
    /// Fills them before the operation starts again.
    fn copy_in(&mut self);
    /// Gives the program what the complete operation has written.
    fn copy_out(&mut self);
}

impl<S: Staging> Staging for Vec<S> {
    fn copy_in(&mut self) {
        self.iter_mut().for_each(S::copy_in);
    }

    fn copy_out(&mut self) {
        self.iter_mut().for_each(S::copy_out);
    }
}

type Starter = Box<dyn FnMut() -> Result<RequestId> + Send>;

struct Persistent {
    comm: CommHandle,
    start: Mutex<Starter>,
    /// The id of the operation that was started and not yet released, else 0.
    active: AtomicU64,
    partitions: Option<Partitions>,
}

/// How many partitions a partitioned request has, and its end, unless that is with `MPI_PROC_NULL`.
#[derive(Clone)]
pub enum Partitions {
    Send(u32, Option<Arc<PartitionedSend>>),
    Receive(u32, Option<Arc<PartitionedReceive>>),
}

impl From<RequestId> for RequestHandle {
    #[inline(always)]
    fn from(id: RequestId) -> Self {
        Self(id.0 as usize)
    }
}

impl RequestName for RequestHandle {
    #[inline(always)]
    fn of(id: RequestId) -> Self {
        id.into()
    }

    #[inline(always)]
    fn slot(self) -> u32 {
        self.id().index()
    }
}

/// An operation with `MPI_PROC_NULL`, which is complete at once.
pub fn with_nobody() -> Result<RequestId> {
    let engine = process::engine()?;
    let id = engine.start_external()?;
    engine.complete_external(id, Status { source: MPI_PROC_NULL as u32, ..Status::empty() })?;
    Ok(id)
}

impl RequestHandle {
    /// An inactive request on `comm`, each start of which calls `start`.
    pub fn persistent(comm: CommHandle, start: Starter) -> Result<Self> {
        Self::partitioned(comm, start, None)
    }

    /// The same with `partitions`.
    pub fn partitioned(comm: CommHandle, start: Starter, partitions: Option<Partitions>) -> Result<Self> {
        let request = Persistent { comm, start: Mutex::new(start), active: AtomicU64::new(0), partitions };
        REQUESTS.insert(RequestObject::Persistent(request)).map(Self)
    }

    #[inline]
    pub fn is_partitioned(self) -> bool {
        !self.is_id()
            && matches!(
                REQUESTS.get(self.0),
                Some(RequestObject::Persistent(Persistent { partitions: Some(_), .. }))
            )
    }

    /// Gives `act` the partitions of a partitioned request, and whether it is active.
    pub fn with_partitions<T>(self, act: impl FnOnce(&Partitions, bool) -> Result<T>) -> Result<T> {
        let Some(RequestObject::Persistent(request @ Persistent { partitions: Some(partitions), .. })) =
            REQUESTS.get(self.0)
        else {
            return Err(fail!(
                MPI_ERR_REQUEST,
                "this is not a request of MPI_Psend_init or MPI_Precv_init, or it has been freed"
            ));
        };
        // Once the last partition is ready, another thread may complete the request and free it.
        let (partitions, comm) = (partitions.clone(), request.comm);
        act(&partitions, request.operation().is_some()).map_err(|failure| failure.on(comm))
    }

    /// A request that the program completes.
    pub fn generalized(callbacks: Callbacks) -> Result<Self> {
        let handle = REQUESTS.reserve()?;
        let request = Generalized::start(callbacks).inspect_err(|_| REQUESTS.give_back(handle))?;
        REQUESTS.occupy(handle, RequestObject::Generalized(request));
        Ok(Self(handle))
    }

    /// The request of the collective that `begin` makes on `copies`, unless that fails.
    pub fn staged(copies: Box<dyn Staging>, begin: impl FnOnce() -> Option<Self>) -> Result<Option<Self>> {
        let handle = REQUESTS.reserve()?;
        let begun = begin();
        match begun {
            Some(inner) => REQUESTS.occupy(handle, RequestObject::Staged(inner, Mutex::new(copies))),
            None => REQUESTS.give_back(handle),
        }
        Ok(begun.and(Some(Self(handle))))
    }

    /// Completes a generalized request.
    pub fn complete(self) -> Result {
        // A waiter may release the request the moment that it is complete.
        match REQUESTS.share(self.0).as_deref() {
            Some(RequestObject::Generalized(request)) => request.complete(|| self.remove()),
            _ => Err(fail!(
                MPI_ERR_REQUEST,
                "{:#x} is not a generalized request, or has been released",
                self.0
            )),
        }
    }

    fn remove(self) {
        REQUESTS.remove(self.0);
    }

    /// The handle as an id. The engine recognises one that is none.
    #[inline(always)]
    pub fn id(self) -> RequestId {
        RequestId(self.0 as u64)
    }

    /// Whether the handle can only be an id.
    #[inline(always)]
    pub fn is_id(self) -> bool {
        self.0 > u32::MAX as usize
    }

    /// The handles as ids.
    #[inline(always)]
    pub fn ids(handles: &mut [Self]) -> &mut [RequestId] {
        const { assert!(size_of::<Self>() == size_of::<RequestId>()) };
        // SAFETY: both are transparent wrappers of a 64-bit integer.
        unsafe { std::slice::from_raw_parts_mut(handles.as_mut_ptr().cast(), handles.len()) }
    }

    /// The operation under way, unless the request is null or inactive.
    #[inline(always)]
    pub fn operation(self) -> Result<Option<RequestId>> {
        Ok(match self {
            _ if self.is_id() => Some(self.id()),
            MPI_REQUEST_NULL => None,
            _ => match self.object()? {
                RequestObject::Persistent(request) => request.operation(),
                RequestObject::Generalized(request) => Some(request.operation()?),
                RequestObject::Staged(inner, _) => inner.staged_operation()?,
            },
        })
    }

    #[cold]
    #[inline(never)]
    fn staged_operation(self) -> Result<Option<RequestId>> {
        self.operation()
    }

    pub fn start(self) -> Result {
        let request = match REQUESTS.get(self.0) {
            Some(RequestObject::Persistent(request)) => request,
            Some(RequestObject::Staged(inner, copies)) => {
                if inner.staged_operation()?.is_none() {
                    lock(copies).copy_in();
                }
                return inner.start();
            }
            _ => {
                return Err(fail!(
                    MPI_ERR_REQUEST,
                    "{:#x} is not a persistent request, or has been freed",
                    self.0
                ));
            }
        };
        if request.operation().is_some() {
            return Err(
                fail!(MPI_ERR_REQUEST, "the request is active already; wait for it first").on(request.comm)
            );
        }
        let started = lock(&request.start)();
        request.active.store(started.map_err(|failure| failure.on(request.comm))?.0, Release);
        Ok(())
    }

    /// The outcome of its complete operation `id`, which stays as it is.
    pub fn peek(self, engine: &Engine, id: RequestId) -> Result<Outcome> {
        let status = || Ok::<_, Failure>(Outcome::from(engine.status(id)?.unwrap_or_else(Status::empty)));
        match REQUESTS.get(self.0) {
            None => status(),
            Some(RequestObject::Persistent(request)) => Ok(request.claim(status()?)),
            Some(RequestObject::Generalized(request)) => Ok(request.query()),
            Some(RequestObject::Staged(inner, copies)) => {
                lock(copies).copy_out();
                inner.peek(engine, id)
            }
        }
    }

    /// Releases its complete operation `id`. The handle becomes null unless it is persistent.
    #[inline(always)]
    pub fn release(&mut self, engine: &Engine, id: RequestId) -> Result<Outcome> {
        let outcome = Outcome::from(engine.release(id)?);
        if !self.is_id() {
            return self.release_object(outcome);
        }
        *self = MPI_REQUEST_NULL;
        Ok(outcome)
    }

    #[inline(never)]
    fn release_object(&mut self, outcome: Outcome) -> Result<Outcome> {
        let _alive = self.keep_generalized();
        match self.object()? {
            RequestObject::Persistent(request) => {
                request.active.store(0, Release);
                Ok(request.claim(outcome))
            }
            RequestObject::Generalized(request) => {
                let handle = std::mem::replace(self, MPI_REQUEST_NULL);
                Ok(request.release(|| handle.remove()))
            }
            &RequestObject::Staged(mut inner, ref copies) => {
                lock(copies).copy_out();
                if !inner.is_id() {
                    return inner.release_object(outcome);
                }
                std::mem::replace(self, MPI_REQUEST_NULL).remove();
                Ok(outcome)
            }
        }
    }

    pub fn cancel(self) -> Result {
        let engine = process::engine()?;
        if self.is_id() {
            return Ok(engine.cancel(self.id())?);
        }
        match self.object()? {
            RequestObject::Persistent(request) => {
                request.operation().map_or(Ok(()), |id| Ok(engine.cancel(id)?))
            }
            RequestObject::Generalized(request) => request.cancel(),
            RequestObject::Staged(inner, _) => inner.cancel(),
        }
    }

    /// Gives up the handle. An operation under way goes on.
    pub fn free(self) -> Result {
        let engine = process::engine()?;
        if self.is_id() {
            return Ok(engine.detach(self.id(), ())?);
        }
        let _alive = self.keep_generalized();
        match self.object()? {
            RequestObject::Persistent(request) => {
                if let Some(Partitions::Send(_, Some(end))) = &request.partitions {
                    end.give_up();
                }
                let (operation, object) = (request.operation(), REQUESTS.remove(self.0));
                operation.map_or(Ok(()), |id| Ok(engine.detach(id, object)?))
            }
            RequestObject::Generalized(request) => request.free(|| self.remove()),
            RequestObject::Staged(inner, _) if inner.staged_operation()?.is_some() => Err(fail!(
                MPI_ERR_REQUEST,
                "a collective on an array section is under way; wait for it first"
            )),
            RequestObject::Staged(inner, _) => inner.free().map(|()| self.remove()),
        }
    }

    /// A generalized request leaves the table from within its own methods.
    fn keep_generalized(self) -> Option<Arc<RequestObject>> {
        REQUESTS.get(self.0).filter(|object| matches!(object, RequestObject::Generalized(_)))?;
        REQUESTS.share(self.0)
    }

    fn object(self) -> Result<&'static RequestObject> {
        REQUESTS.get(self.0).ok_or_else(|| match self {
            MPI_REQUEST_NULL => fail!(MPI_ERR_REQUEST, "the request is MPI_REQUEST_NULL"),
            _ => fail!(MPI_ERR_REQUEST, "this is not a request, or it has been completed or freed already"),
        })
    }
}

impl Persistent {
    fn operation(&self) -> Option<RequestId> {
        Some(self.active.load(Acquire)).filter(|&id| id != 0).map(RequestId)
    }

    /// Sends the outcome's error to this request's communicator.
    fn claim(&self, outcome: Outcome) -> Outcome {
        Outcome { result: outcome.result.map_err(|failure| failure.on(self.comm)), ..outcome }
    }
}

/// An id is a negative integer: its index, below seven of its other bits that tell most stale ones apart.
impl Handle for RequestHandle {
    fn to_int(self) -> c_int {
        if self.is_id() {
            c_int::MIN | ((self.0 >> 32 << 24) as u32 | self.id().index()) as c_int
        } else {
            self.0 as c_int
        }
    }

    fn from_int(value: c_int) -> Self {
        if value >= 0 {
            return Self(value as usize);
        }
        let id = process::engine().ok().and_then(|engine| engine.request_at(value as u32 % (1 << 24)));
        id.map(Self::from).filter(|handle| handle.to_int() == value).unwrap_or(Self(0))
    }
}

/// An id is its low half. As in MPICH, a stale handle is recognised only until its place is used again.
impl Crossing for RequestHandle {
    #[inline]
    fn take(integer: c_int) -> Self {
        if integer >= 0 {
            return Self((REQUEST.take)(integer) as usize);
        }
        let id = process::engine_if_started().and_then(|engine| engine.request_at(integer.slot()));
        id.map(Self::from)
            .filter(|handle| integer.names(handle.id()))
            .unwrap_or(Self(integer as u32 as usize))
    }

    #[inline]
    fn give(self) -> c_int {
        (REQUEST.give)(self.0 as c_int)
    }
}
