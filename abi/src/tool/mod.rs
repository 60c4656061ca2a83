//! The objects of the tool interface, which works before MPI starts and after it has stopped.
//!
//! `catalogue` says what there is. `performance` and `events` hold what a tool has allocated.

pub mod catalogue;
pub mod events;
pub mod performance;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use crate::prelude::*;
use crate::process;

/// How many calls of `MPI_T_init_thread` have not been undone.
static USERS: Mutex<usize> = Mutex::new(0);
/// How many handles need the meters.
static METERING: Mutex<usize> = Mutex::new(0);

pub fn users() -> MutexGuard<'static, usize> {
    lock(&USERS)
}

/// A number for an object of any kind. None is used twice.
pub fn new_handle() -> usize {
    static LAST: AtomicUsize = AtomicUsize::new(catalogue::ELEMENT_NAMES);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

/// An error of this interface, which is only ever a number.
pub fn refuse(code: c_int) -> Failure {
    fail!(code, "")
}

/// Runs the body of a function, and returns its code. No error handler hears of it.
pub fn enter(needs_start: bool, body: impl FnOnce() -> Result) -> c_int {
    if needs_start && *users() == 0 {
        return MPI_T_ERR_NOT_INITIALIZED;
    }
    match catch_unwind(AssertUnwindSafe(body)).map(|result| result.map_err(|failure| failure.number())) {
        Ok(Ok(())) => MPI_SUCCESS,
        Ok(Err(code @ MPI_T_ERR_CANNOT_INIT..)) => code,
        Ok(Err(MPI_ERR_NO_MEM)) => MPI_T_ERR_MEMORY,
        Ok(Err(_)) | Err(_) => MPI_T_ERR_INVALID,
    }
}

/// Has the engine follow the meters, and bring their levels up to date.
pub fn refresh_meters() {
    process::engine_if_started().into_iter().for_each(|engine| engine.follow_meters());
}

/// Keeps the meters on for as long as it lives.
pub struct Metering(());

impl Metering {
    pub fn begin() -> Self {
        Self::change(|count| count + 1);
        Self(())
    }

    fn change(how: fn(usize) -> usize) {
        let mut count = lock(&METERING);
        *count = how(*count);
        headway_meters::set_on(*count > 0);
        drop(count);
        refresh_meters();
    }
}

impl Drop for Metering {
    fn drop(&mut self) {
        Self::change(|count| count - 1);
    }
}
