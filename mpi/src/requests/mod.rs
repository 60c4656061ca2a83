//! Operations under way, kept sound under `drop` and `mem::forget`: a request owns its buffer, or borrows
//! it inside a scope that waits.

mod generalized;
mod owning;
mod scope;

use headway_engine::{Buffer, Engine, RequestId};

pub use generalized::Completer;
pub use owning::Request;
pub(crate) use owning::{Promise, Unwanted};
pub use scope::{Pending, Receiving, Scope};

use crate::{Result, Status};

// The engine refuses only ids that have been released, and whoever holds one here releases it last.

/// Waits for the operation and releases it.
#[inline(always)]
pub(crate) fn wait(engine: &Engine, id: RequestId) -> Result<Status> {
    Status::of(engine.wait(id)?)
}

#[inline]
fn test(engine: &Engine, id: RequestId) -> bool {
    engine.test(id) != Ok(false)
}

pub(crate) fn is_unfinished(engine: &Engine, id: RequestId) -> bool {
    engine.is_complete(id) == Ok(false)
}

/// Ends a receive whose result nobody will see, and waits until `buffer` is free. A message that it has met goes
/// to the next receive.
///
/// # Safety
/// `id` must be a receive into `buffer`, which must still be valid.
pub(crate) unsafe fn give_back(engine: &Engine, id: RequestId, buffer: Buffer) {
    cancel(engine, id);
    // SAFETY: the caller's promise; a complete receive needs its buffer only during the call.
    let _ = engine.wait_all(&[id]).and_then(|()| unsafe { engine.give_back(id, buffer, ()) });
}

pub(crate) fn cancel(engine: &Engine, id: RequestId) {
    let _ = engine.cancel(id);
}
