//! Communicators.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::attributes::Attributes;
use super::errhandler::Handler;
use crate::prelude::*;

static COMMS: Table<CommObject> = Table::new(Kind::Comm);

pub struct CommObject {
    pub attributes: Attributes,
    /// `None` until the program sets one.
    handler: Mutex<Option<Handler>>,
}

impl CommObject {
    pub fn handler(&self) -> Handler {
        self.chosen_handler().clone().unwrap_or(Handler::FATAL)
    }

    pub fn set_handler(&self, handler: Handler) {
        *self.chosen_handler() = Some(handler);
    }

    fn chosen_handler(&self) -> MutexGuard<'_, Option<Handler>> {
        self.handler.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CommHandle {
    #[inline(always)]
    pub fn get(self) -> Result<&'static CommObject> {
        COMMS.get(self.0).ok_or_else(|| self.invalid())
    }

    #[cold]
    #[inline(never)]
    fn invalid(self) -> Failure {
        match self {
            MPI_COMM_NULL => fail!(MPI_ERR_COMM, "the communicator is MPI_COMM_NULL"),
            _ => fail!(MPI_ERR_COMM, "{:#x} is not a communicator, or has been freed", self.0),
        }
    }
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
