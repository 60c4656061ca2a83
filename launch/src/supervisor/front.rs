//! The process that the user started: forks the supervisor, passes signals on, and waits.

use std::io::PipeReader;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;

use rustix::process::{Pid, WaitOptions, waitpid};

use super::failure::Failure;
use super::signals::{self, Signals};
use super::{family, report};

/// What ties the supervisor to the front.
pub(super) struct Ties<'a> {
    pub(super) signals: &'a Signals,
    /// Reaches its end when the front has died.
    pub(super) lifeline: PipeReader,
}

/// Runs `supervise` in a child process and returns its status.
pub(super) fn run(supervise: impl FnOnce(Ties) -> Result<u8, Failure>) -> Result<u8, Failure> {
    // A shell hands its own children on when it execs a command, such as the `tee` of `> >(tee log)`.
    let strangers = family::descendants(&[]);
    let signals = Signals::take_over()?;
    let (lifeline, held) = std::io::pipe()?;
    family::adopt_orphans(true);
    let Some(supervisor) = fork()? else {
        drop(held);
        live_as_supervisor(|| supervise(Ties { signals: &signals, lifeline }));
    };
    let status = wait(supervisor, &signals)?;
    // Nothing is left unless the supervisor itself came to grief.
    while let orphans @ [_, ..] = family::descendants(&strangers).as_slice()
        && status.code().is_none_or(|code| code == PANICKED.into())
    {
        orphans.iter().for_each(|&pid| signals::send(pid, libc::SIGKILL));
        // The first is a child. The others become children as their parents die.
        let _ = waitpid(Some(orphans[0]), WaitOptions::empty());
    }
    family::adopt_orphans(false);
    match status.code() {
        Some(code) => Ok(code as u8),
        None => Failure::of_process("the job's supervisor", status).map_or(Ok(0), Err),
    }
}

/// The status of a Rust program that has panicked.
const PANICKED: u8 = 101;

/// Returns the child's ID in the parent and `None` in the child.
fn fork() -> std::io::Result<Option<Pid>> {
    // SAFETY: the child goes on to allocate and start threads, which the C library keeps possible after a
    // fork. It takes no lock of the caller's, and leaves by `_exit`.
    match unsafe { libc::fork() } {
        ..0 => Err(std::io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

fn live_as_supervisor(supervise: impl FnOnce() -> Result<u8, Failure>) -> ! {
    // Under a name of its own it survives `killall -9 mpiexec`, and clears up.
    let _ = rustix::thread::set_name(c"headway-job");
    family::adopt_orphans(true);
    let status =
        catch_unwind(AssertUnwindSafe(|| supervise().unwrap_or_else(|failure| report(&failure, None))));
    crate::system::exit_now(status.unwrap_or(PANICKED))
}

fn wait(supervisor: Pid, signals: &Signals) -> std::io::Result<ExitStatus> {
    loop {
        let arrival = signals.next()?;
        if arrival.signal != libc::SIGCHLD && !arrival.from_keyboard {
            signals::send(supervisor, arrival.signal);
        } else if let Some((_, status)) = family::reap(Some(supervisor)) {
            return Ok(status);
        }
    }
}
