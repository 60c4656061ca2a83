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
//! Across hosts `handover` runs the cluster's launcher, which runs a supervisor with no front for each rank.

mod ending;
mod event_loop;
mod exec;
mod failure;
mod family;
mod front;
mod handover;
mod input;
mod listener;
mod output;
mod prepare;
mod signals;
mod spawn;
mod start;
mod upstream;
mod world;

use std::io::Write;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use crate::part::Assignment;
use crate::{Cluster, Plan};
use failure::{Failure, USAGE};
pub(crate) use family::nearest_ancestor_without;
pub use spawn::{Children, SpawnState};
pub(crate) use spawn::{Parent, spawn, wait_for_spawned};
pub(crate) use start::Outputs;

/// Runs a job to its end and returns the exit status for it. A failure has had its one line on standard
/// error by then. The caller should have no other thread, or signals may end it while the job runs.
pub fn run(plan: &Plan) -> u8 {
    let job = prepare::Prepared::new(plan, None);
    let outcome = job.and_then(|job| front::run(|ties| event_loop::supervise(job, ties, None)));
    outcome.unwrap_or_else(|failure| report(&failure, None))
}

/// As [`run`], but has `launcher` start the ranks. That command gets one more argument, which it is to pass to
/// [`run_part`] in a process for each rank.
pub fn hand_over(plan: Plan, cluster: Cluster, launcher: Command) -> u8 {
    handover::run(plan, cluster, launcher).unwrap_or_else(|failure| report(&failure, None))
}

/// Runs one rank of a job that was [handed over](hand_over), and returns the exit status for it.
pub fn run_part(argument: &[u8]) -> u8 {
    let Some(assignment) = Assignment::decode(argument) else {
        return report(
            &Failure::new(USAGE, "cannot read the job; install the same Headway on each host"),
            None,
        );
    };
    let upstream = upstream::Upstream::inherit(assignment.mapping()).map(Arc::new);
    let run = || {
        let part = assignment.part(|name| std::env::var(name).ok());
        let (part, upstream) = part.zip(upstream.clone()).ok_or_else(|| {
            Failure::new(
                1,
                "the cluster's launcher has offered no PMI socket, or started another number of ranks",
            )
        })?;
        let job = prepare::Prepared::new(&assignment.plan, Some(part))?;
        // The launcher clears up if this process is killed, so there is no front to outlive.
        let (signals, (lifeline, _held)) = (signals::Signals::take_over()?, std::io::pipe()?);
        family::adopt_orphans(true);
        let ties = front::Ties { signals: &signals, lifeline };
        event_loop::supervise(job, ties, Some((upstream, assignment.mark.clone())))
    };
    let status = run().unwrap_or_else(|failure| report(&failure, Some(&assignment.mark)));
    if status != 0 {
        // A launcher that ends a job drops the output that it has not read.
        crate::system::wait_for_output_to_be_read(Duration::from_secs(1));
        // Hydra ends a job in silence when it is asked to, and else with a page of its own errors.
        upstream
            .filter(|_| matches!(assignment.cluster, Cluster::Hydra(_)))
            .inspect(|hydra| hydra.abort(status));
    }
    status
}

/// Prints a failure when no rank's output is under way, and returns its status.
fn report(failure: &Failure, mark: Option<&str>) -> u8 {
    // The status tells of the failure even if standard error is gone.
    let _ = std::io::stderr().write_all(failure.line(mark).as_bytes());
    failure.status
}
