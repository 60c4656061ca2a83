//! Why a job failed: an exit status and one line.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::signals;

/// A mistake in the command or the settings.
pub(super) const USAGE: u8 = 2;
/// The time-out ran out, as with `timeout(1)`.
pub(super) const TIMED_OUT: u8 = 124;
/// The program exists and cannot be run, as in a shell.
pub(super) const CANNOT_RUN: u8 = 126;
/// The program does not exist, as in a shell.
pub(super) const NOT_FOUND: u8 = 127;

/// The signals of a program's own faults.
pub(super) const CRASHES: [i32; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT, libc::SIGTRAP, libc::SIGSYS];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Failure {
    pub(super) status: u8,
    pub(super) cause: String,
}

impl Failure {
    pub(super) fn new(status: u8, cause: impl ToString) -> Self {
        Self { status, cause: cause.to_string() }
    }

    pub(super) fn by_signal(signal: i32, what: &str) -> Self {
        Self::new(128 + signal as u8, format!("{what} signal {signal} ({})", signals::describe(signal)))
    }

    /// The failure, if it is one, of a process called `who` that ended with `status`.
    pub(super) fn of_process(who: &str, status: ExitStatus) -> Option<Self> {
        match (status.signal(), status.code()) {
            (Some(signal), _) => Some(Self::by_signal(signal, &format!("{who} was killed by"))),
            (_, Some(code)) if CRASHES.contains(&(code - 128)) => {
                Some(Self::by_signal(code - 128, &format!("{who} exited with status {code}, a shell's for")))
            }
            (_, Some(code @ 1..)) => Some(Self::new(code as u8, format!("{who} exited with status {code}"))),
            _ => None,
        }
    }

    /// The failure of a job whose ranks wait at its start for one called `who`.
    pub(super) fn of_absence(who: &str) -> Self {
        Self::new(1, format!("{who} exited without calling MPI_Init, and other ranks wait for it there"))
    }

    /// With a `mark` it is a report for the `mpiexec` on another host, and not for the user.
    pub(super) fn line(&self, mark: Option<&str>) -> String {
        match mark {
            Some(mark) => format!("{mark}{} {}\n", self.status, self.cause.trim_end().replace('\n', " ")),
            None => note(&self.cause),
        }
    }

    /// Reads what follows the mark.
    pub(super) fn from_report(report: &str) -> Option<Self> {
        let (status, cause) = report.split_once(' ')?;
        Some(Self::new(status.parse().ok()?, cause))
    }
}

/// What else follows a mark: that a rank waits for all the others, and that the rank named next never will.
/// Neither is a failure without the other.
pub(super) const WAITS: &str = "waits";
pub(super) const IS_ABSENT: &str = "absent ";

/// One line from the launcher itself.
pub(super) fn note(text: &str) -> String {
    format!("mpiexec: {}\n", text.trim_end())
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(1, format!("cannot run the job: {error}{}", cure(&error)))
    }
}

impl From<rustix::io::Errno> for Failure {
    fn from(error: rustix::io::Errno) -> Self {
        std::io::Error::from(error).into()
    }
}

/// What to do about a shortage, worded to follow the error.
pub(super) fn cure(error: &std::io::Error) -> &'static str {
    match error.raw_os_error() {
        Some(libc::EMFILE) => "; raise `ulimit -n` or start fewer ranks",
        Some(libc::EAGAIN) => "; raise `ulimit -u` or start fewer ranks",
        Some(libc::ENOMEM | libc::ENFILE) => "; start fewer ranks",
        _ => "",
    }
}
