//! Runs a job on this host, from its first process to its last.
//!
//! Two processes do it, so that either can clear up when the other is killed. The *front* is the one that
//! the user started: it only passes signals on and waits. Its child, the *supervisor*, is the parent of
//! the ranks and adopts whatever they orphan. All stay in the user's process group and rank 0 inherits
//! standard input itself, so terminals and job control behave as with any command.
//!
//! Read `front`, then `event_loop` (the supervisor) and what it calls: `start` and `exec` (a rank's process),
//! `world` (ranks and their PMI), `ending` (the steps by which a job is ended) and `output`.
//! `spawn` is a smaller loop over the same parts, which a rank runs for the ranks that it spawns.

mod ending;
mod event_loop;
mod exec;
mod failure;
mod family;
mod front;
mod output;
mod prepare;
mod signals;
mod spawn;
mod start;
mod world;

use std::io::Write;

use crate::Plan;
pub use spawn::{Children, SpawnState};
pub(crate) use spawn::{Parent, spawn, wait_for_spawned};
pub(crate) use start::Streams;

/// Runs a job to its end and returns the exit status for it. A failure has had its one line on standard
/// error by then. The caller should have no other thread, or signals may end it while the job runs.
pub fn run(plan: &Plan) -> u8 {
    let outcome =
        prepare::Prepared::new(plan).and_then(|job| front::run(|ties| event_loop::supervise(job, ties)));
    outcome.unwrap_or_else(|failure| report(&failure))
}

/// Prints a failure when no rank's output is under way, and returns its status.
fn report(failure: &failure::Failure) -> u8 {
    // The status tells of the failure even if standard error is gone.
    let _ = std::io::stderr().write_all(failure.line().as_bytes());
    failure.status
}
