//! How an operation ended.

use headway_mpi_internal::raw::Status;

use super::{comm, file, window};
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
    let failure = Failure::from(error);
    match (window::owner_of(context), file::claim(context, &failure)) {
        (Some(win), _) => failure.on(win),
        (_, Some(file)) => failure.on(file),
        _ => failure.on(comm::owner_of(context)),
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
