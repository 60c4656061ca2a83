//! The edge of every call: stops panics, and gives an error to its handler.

use std::any::Any;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Failure, Result, codes, fail};
use crate::constants::*;
use crate::handles::{CommHandle, ErrhandlerHandle, FileHandle, SessionHandle, WinHandle};
use crate::objects::comm;
use crate::objects::errhandler::{Action, Handler};
use crate::process;

/// Whose handler gets an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Comm(CommHandle),
    Window(WinHandle),
    File(FileHandle),
    Session(SessionHandle),
    /// The handler of an object that is being made, and the null handle of its kind.
    Handler(ErrhandlerHandle, usize),
}

impl From<CommHandle> for Route {
    fn from(comm: CommHandle) -> Self {
        Self::Comm(comm)
    }
}

impl From<WinHandle> for Route {
    fn from(win: WinHandle) -> Self {
        Self::Window(win)
    }
}

impl From<SessionHandle> for Route {
    fn from(session: SessionHandle) -> Self {
        Self::Session(session)
    }
}

impl From<FileHandle> for Route {
    fn from(file: FileHandle) -> Self {
        Self::File(file)
    }
}

/// Runs the body of the function `name`, whose errors belong to the object `owner`, and returns its code.
#[inline(always)]
pub fn enter(
    name: &'static &'static str,
    owner: impl Into<Route> + Copy,
    body: impl FnOnce() -> Result,
) -> c_int {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => MPI_SUCCESS,
        Ok(Err(failure)) => failed(name, owner, failure),
        Err(panic) => failed(name, owner, panicked(panic)),
    }
}

#[cold]
#[inline(never)]
fn panicked(panic: Box<dyn Any + Send>) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    fail!(MPI_ERR_INTERN, "Headway has a bug, please report it: {}", text.unwrap_or("a panic"))
}

#[cold]
#[inline(never)]
fn failed(name: &&str, owner: impl Into<Route>, failure: Failure) -> c_int {
    let route = if failure.0.owner == MPI_COMM_NULL.into() { owner.into() } else { failure.0.owner };
    raise(name, route, failure)
}

fn raise(name: &str, route: Route, failure: Failure) -> c_int {
    let (code, cause) = (failure.0.code, failure.0.cause);
    let rank = process::rank().map_or_else(String::new, |rank| format!(" on rank {rank}"));
    codes::remember(code, format!("in {name}{rank}, {cause}"));
    match action(&route) {
        (_, Action::Return) => {}
        (_, Action::Abort) => process::abort(codes::exit_status(code), &codes::explain(code)),
        // As in MPICH, a file's handler can change the code that the call returns.
        (object, Action::Call(callback)) if matches!(route, Route::File(_)) => {
            return callback.handle_error(object, code);
        }
        (object, Action::Call(callback)) => _ = callback.handle_error(object, code),
    }
    code
}

/// What to do about an error, and the handle that a user's handler is told of.
fn action(route: &Route) -> (usize, Action) {
    let (comm, handler) = match *route {
        Route::Comm(comm) => comm::handler_for(comm),
        Route::Window(win) => match win.share() {
            Ok(window) => return (win.0, window.handler().action()),
            Err(_) => comm::handler_for(MPI_COMM_NULL),
        },
        Route::File(file) => {
            let chosen = file.with_handler(|handler| (file.0, handler.action()));
            return chosen.unwrap_or_else(|_| action(&MPI_FILE_NULL.into()));
        }
        Route::Session(session) => match session.share() {
            Some(object) => return (session.0, object.handler().action()),
            None => comm::handler_for(MPI_COMM_NULL),
        },
        Route::Handler(handle, null) => match Handler::hold(handle) {
            Ok(handler) => return (null, handler.action()),
            Err(_) => comm::handler_for(MPI_COMM_NULL),
        },
    };
    (comm.0, handler.action())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_internal_error_with_its_text() {
        for panic in [catch_unwind(|| panic!("lost")), catch_unwind(|| panic!("{}", String::from("lost")))] {
            let failure = panicked(panic.unwrap_err());
            assert_eq!(failure.number(), MPI_ERR_INTERN);
            assert!(failure.0.cause.ends_with(": lost"), "{failure:?}");
        }
    }
}
