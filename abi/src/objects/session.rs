//! Sessions. All of them, and `MPI_COMM_WORLD`, share the process's one engine.

use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Arc, Mutex, MutexGuard};

use headway_mpi_internal::raw::Pool;

use super::errhandler::Handler;
use crate::prelude::*;

static SESSIONS: HandleTable<Session> = HandleTable::new(HandleKind::Session);

pub struct Session {
    pub thread_level: c_int,
    /// For the buffered sends of its communicators, with the address of the buffer that is attached.
    pub pool: Pool,
    pub attached: AtomicPtr<u8>,
    /// After a failure to finalize, the handle stays for the sake of its error handler.
    pub has_ended: AtomicBool,
    handler: Mutex<Handler>,
}

impl Session {
    pub fn handler(&self) -> MutexGuard<'_, Handler> {
        lock(&self.handler)
    }
}

impl SessionHandle {
    pub fn create(thread_level: c_int, handler: Handler) -> Result<Self> {
        let (pool, attached, has_ended) = Default::default();
        SESSIONS
            .insert(Session { thread_level, pool, attached, has_ended, handler: Mutex::new(handler) })
            .map(Self)
    }

    pub fn get(self) -> Result<&'static Session> {
        SESSIONS.get(self.0).ok_or_else(|| self.invalid())
    }

    pub fn share(self) -> Option<Arc<Session>> {
        SESSIONS.share(self.0)
    }

    pub fn remove(self) -> Result {
        SESSIONS.remove(self.0).map(drop).ok_or_else(|| self.invalid())
    }

    fn invalid(self) -> Failure {
        match self {
            MPI_SESSION_NULL => fail!(MPI_ERR_SESSION, "the session is MPI_SESSION_NULL"),
            _ => fail!(MPI_ERR_SESSION, "{:#x} is not a session, or has been finalized", self.0),
        }
    }
}
