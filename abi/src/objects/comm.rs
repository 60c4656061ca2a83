//! Communicators.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::atomic::AtomicPtr;
use std::sync::{Arc, Mutex, MutexGuard};

use headway_mpi::{Communicator, Mpi};

use super::attributes::Attributes;
use super::errhandler::Handler;
use crate::prelude::*;
use crate::process;

static COMMS: HandleTable<CommObject> = HandleTable::new(HandleKind::Comm);
/// The error handler of each [`Promise`], by its handle.
static PROMISED: Mutex<BTreeMap<usize, Handler>> = Mutex::new(BTreeMap::new());

fn promised() -> MutexGuard<'static, BTreeMap<usize, Handler>> {
    lock(&PROMISED)
}

pub struct CommObject {
    communicator: Communicator,
    pub attributes: Attributes,
    /// The address of the buffer attached for buffered sends.
    pub attached: AtomicPtr<u8>,
    /// The session that it descends from, or `MPI_SESSION_NULL` for `MPI_Init`.
    pub session: SessionHandle,
    /// `None` until the program sets one.
    handler: Mutex<Option<Handler>>,
}

impl Deref for CommObject {
    type Target = Communicator;

    #[inline(always)]
    fn deref(&self) -> &Communicator {
        &self.communicator
    }
}

impl CommObject {
    fn new(communicator: Communicator, handler: Option<Handler>, session: SessionHandle) -> Self {
        Self {
            communicator,
            attributes: Attributes::new(),
            attached: AtomicPtr::default(),
            session,
            handler: Mutex::new(handler),
        }
    }

    pub fn handler(&self) -> Handler {
        self.chosen_handler().clone().unwrap_or(Handler::FATAL)
    }

    fn chosen_handler(&self) -> MutexGuard<'_, Option<Handler>> {
        lock(&self.handler)
    }
}

impl CommHandle {
    pub fn create(communicator: Communicator, handler: Handler, session: SessionHandle) -> Result<Self> {
        COMMS.insert(CommObject::new(communicator, Some(handler), session)).map(Self)
    }

    #[inline(always)]
    pub fn get(self) -> Result<&'static CommObject> {
        COMMS.get(self.0).ok_or_else(|| self.invalid())
    }

    #[inline(always)]
    pub fn get_quickly(self) -> Option<&'static CommObject> {
        COMMS.get_quickly(self.0)
    }

    /// The communicator for a call that blocks, during which another thread may free it.
    #[inline(always)]
    pub fn hold(self) -> Result<Cow<'static, Communicator>> {
        let communicator = &self.get()?.communicator;
        Ok(if process::is_threaded() {
            Cow::Owned(communicator.clone())
        } else {
            Cow::Borrowed(communicator)
        })
    }

    /// The object for a call that runs the program's callbacks, which may free it.
    pub fn share(self) -> Result<Arc<CommObject>> {
        COMMS.share(self.0).ok_or_else(|| self.invalid())
    }

    pub fn remove(self) -> Result<Arc<CommObject>> {
        COMMS.remove(self.0).ok_or_else(|| self.invalid())
    }

    pub fn handler(self) -> Result<Handler> {
        let early = promised().get(&self.0).cloned();
        early.map_or_else(|| Ok(self.get()?.handler()), Ok)
    }

    pub fn set_handler(self, handler: Handler) -> Result {
        if let Some(early) = promised().get_mut(&self.0) {
            *early = handler;
            return Ok(());
        }
        *self.get()?.chosen_handler() = Some(handler);
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn invalid(self) -> Failure {
        let is_predefined = matches!(self, MPI_COMM_WORLD | MPI_COMM_SELF);
        if let Some(failure) = if is_predefined { process::world().err() } else { process::mpi().err() } {
            return failure;
        }
        match self {
            MPI_COMM_NULL => fail!(MPI_ERR_COMM, "the communicator is MPI_COMM_NULL"),
            _ if promised().contains_key(&self.0) => {
                fail!(MPI_ERR_COMM, "the communicator is still being made; wait for its request first")
            }
            _ => fail!(MPI_ERR_COMM, "{:#x} is not a communicator, or has been freed", self.0),
        }
    }
}

/// The handle of a communicator that is still being made. Until then it has only an error handler,
/// which language bindings set as soon as they get a handle.
pub struct Promise {
    pub handle: CommHandle,
    pub attributes: Attributes,
    session: SessionHandle,
}

impl Promise {
    /// The communicator starts with the error handler that `parent` has now.
    pub fn new(parent: &CommObject) -> Result<Self> {
        let (handle, handler) = (CommHandle(COMMS.reserve()?), parent.handler());
        promised().insert(handle.0, handler);
        Ok(Self { handle, attributes: Attributes::new(), session: parent.session })
    }

    pub fn keep(mut self, communicator: Communicator) {
        // Held throughout, so that other threads find the handler in one place or the other.
        let mut promised = promised();
        let object = CommObject::new(communicator, promised.remove(&self.handle.0), self.session);
        COMMS
            .occupy(self.handle.0, CommObject { attributes: std::mem::take(&mut self.attributes), ..object });
        self.handle = MPI_COMM_NULL;
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if promised().remove(&self.handle.0).is_some() {
            COMMS.give_back(self.handle.0);
        }
    }
}

pub fn predefine(mpi: &Mpi) -> Result {
    let object = |communicator: &Communicator| CommObject::new(communicator.clone(), None, MPI_SESSION_NULL);
    COMMS.predefine(MPI_COMM_WORLD.0, object(mpi.world()));
    COMMS.predefine(MPI_COMM_SELF.0, object(mpi.alone()));
    mpi.parent().map_or(Ok(()), |parent| COMMS.insert(object(parent)).map(drop))
}

/// Ends the handles that descend from `session`, and returns their communicators.
pub fn remove_all(session: SessionHandle) -> Vec<Arc<CommObject>> {
    let is_its = |&handle: &usize| COMMS.share(handle).is_some_and(|comm| comm.session == session);
    COMMS.handles().into_iter().filter(is_its).filter_map(|handle| COMMS.remove(handle)).collect()
}

/// The communicator that has the context with this id, or `MPI_COMM_NULL` if it has been freed.
pub fn owner_of(context: u32) -> CommHandle {
    // A communicator's two contexts differ in the lowest bit.
    let owns = |&handle: &usize| COMMS.share(handle).is_some_and(|comm| comm.context().id() == context & !1);
    COMMS.handles().into_iter().find(owns).map_or(MPI_COMM_NULL, CommHandle)
}

/// The handler for an error on `comm`, and the communicator that it belongs to.
///
/// An error with no valid communicator goes to `MPI_COMM_SELF`. Before MPI 4.0 it went to
/// `MPI_COMM_WORLD`, so it still does in a program that has set no handler on `MPI_COMM_SELF`.
pub fn handler_for(comm: CommHandle) -> (CommHandle, Handler) {
    if let Some(object) = COMMS.share(comm.0) {
        return (comm, object.handler());
    }
    let chosen = |comm: CommHandle| Some((comm, COMMS.share(comm.0)?.chosen_handler().clone()?));
    chosen(MPI_COMM_SELF).or_else(|| chosen(MPI_COMM_WORLD)).unwrap_or((MPI_COMM_NULL, Handler::FATAL))
}
