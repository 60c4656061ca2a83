//! Error handlers. The program and each communicator that uses one hold it separately, under one handle.

use std::sync::Mutex;

use crate::args::mpich::ERRORS_THROW;
use crate::prelude::*;

static HANDLERS: HandleTable<UserHandler> = HandleTable::new(HandleKind::Errhandler);

struct UserHandler {
    callback: Callback,
    holders: Mutex<Holders>,
}

struct Holders {
    /// Copies of the handle that the program has yet to free.
    program: usize,
    library: usize,
}

/// What a handler does with an error.
pub enum Action {
    Abort,
    Return,
    Call(Callback),
}

/// The library's hold on an error handler.
pub struct Handler(ErrhandlerHandle);

impl Handler {
    pub const FATAL: Self = Self(MPI_ERRORS_ARE_FATAL);
    pub const RETURN: Self = Self(MPI_ERRORS_RETURN);

    pub fn hold(handle: ErrhandlerHandle) -> Result<Self> {
        handle.change_holders(|holders| {
            holders.library += 1;
            true
        })?;
        Ok(Self(handle))
    }

    /// A handle for the program, which must free it.
    pub fn hand_out(&self) -> Result<ErrhandlerHandle> {
        self.0.change_holders(|holders| {
            holders.program += 1;
            true
        })?;
        Ok(self.0)
    }

    pub fn action(&self) -> Action {
        match HANDLERS.get(self.0.0) {
            Some(handler) => Action::Call(handler.callback),
            None if matches!(self.0, MPI_ERRORS_RETURN | ERRORS_THROW) => Action::Return,
            None => Action::Abort,
        }
    }
}

impl Clone for Handler {
    fn clone(&self) -> Self {
        Self::hold(self.0).expect("a held handler is live")
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        let _ = self.0.change_holders(|holders| {
            holders.library -= 1;
            true
        });
    }
}

impl ErrhandlerHandle {
    pub fn create(callback: Callback) -> Result<Self> {
        HANDLERS
            .insert(UserHandler { callback, holders: Mutex::new(Holders { program: 1, library: 0 }) })
            .map(Self)
    }

    pub fn free(self) -> Result {
        self.change_holders(|holders| {
            holders.program.checked_sub(1).map(|left| holders.program = left).is_some()
        })
    }

    /// Applies a `change` that says whether it was possible. Predefined handlers need no count.
    fn change_holders(self, change: impl FnOnce(&mut Holders) -> bool) -> Result {
        if matches!(self, MPI_ERRORS_ARE_FATAL | MPI_ERRORS_ABORT | MPI_ERRORS_RETURN | ERRORS_THROW) {
            return Ok(());
        }
        let invalid =
            || fail!(MPI_ERR_ERRHANDLER, "{:#x} is not an error handler, or has been freed", self.0);
        let handler = HANDLERS.share(self.0).ok_or_else(invalid)?;
        let mut holders = lock(&handler.holders);
        if !change(&mut holders) {
            return Err(invalid());
        }
        if holders.program + holders.library == 0 {
            HANDLERS.remove(self.0);
        }
        Ok(())
    }
}
