//! How an operation ended.

use headway_mpi_internal::raw::Status;

use super::{comm, window};
use crate::prelude::*;

/// A failed operation has a status too.
pub struct Outcome {
    pub status: CStatus,
    pub result: Result,
}

impl From<Status> for Outcome {
    #[inline(always)]
    fn from(status: Status) -> Self {
        let shown = CStatus::from(&status);
        Self {
            status: shown,
            result: status.error.map_or(Ok(()), |error| Err(failure(error, status.context))),
        }
    }
}

#[cold]
#[inline(never)]
fn failure(error: headway_mpi_internal::raw::Error, context: u32) -> Failure {
    match window::owner_of(context) {
        Some(win) => Failure::from(error).on(win),
        None => Failure::from(error).on(comm::owner_of(context)),
    }
}

impl Outcome {
    /// Ends a call that has one status.
    #[inline(always)]
    pub fn give(self, status: StatusOut) -> Result {
        status.set(self.status);
        self.result
    }
}
