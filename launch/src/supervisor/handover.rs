//! Has the cluster's launcher start a job, and waits for it.
//!
//! Launchers differ in the status that they make of a failure, and name no cause. So the supervisor of a rank
//! that fails writes a marked line on standard error, which is picked out here. The first decides.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal};

use super::failure::{CANNOT_RUN, Failure, IS_ABSENT, USAGE, WAITS};
use super::signals::{self, Signals};
use super::{family, output, prepare};
use crate::part::Assignment;
use crate::{Cluster, Plan};

/// Starts each mark. It is rare in text, so that little is held back for fear that a mark follows.
const SEPARATOR: u8 = 0x1e;
/// From a failure to `SIGTERM` for a launcher that has not ended the job itself.
const TO_END_ITSELF: Duration = Duration::from_secs(1);
/// From then to `SIGKILL`. Slurm's own wait for tasks that do not die is 32 s.
const TO_TERMINATE: Duration = Duration::from_secs(40);
/// What srun says of `--cpu-bind=none` where it never binds, before it has read `--quiet`.
const NEEDLESS: &[u8] = b"srun: cluster configuration lacks support for cpu binding\n";
/// The kernel's limit on one argument.
const MAX_WORD: usize = (128 << 10) - 1;

pub(super) fn run(mut plan: Plan, cluster: Cluster, mut launcher: Command) -> Result<u8, Failure> {
    prepare::check(&plan)?;
    if plan.streams.files.iter().flatten().any(|file| file.names_host() && !file.names_rank()) {
        return Err(Failure::new(
            USAGE,
            "across hosts a file is one rank's or the job's; add %r to its name",
        ));
    }
    let [output, errors] = output::files::shared(&plan.streams)?;
    plan.streams.files.iter_mut().for_each(|file| drop(file.take_if(|file| !file.names_rank())));
    let mark = format!("{}{}", SEPARATOR as char, crate::system::random_word()?);
    let word = Assignment { plan, cluster, mark: mark.clone() }.encode().map_err(io::Error::other)?;
    if word.len() > MAX_WORD {
        return Err(Failure::new(
            USAGE,
            "the job's commands and hosts take over 64 KiB; put arguments in a file",
        ));
    }

    let signals = Signals::take_over()?;
    let mask = signals.original_mask();
    let (pipe, writer) = io::pipe()?;
    // SAFETY: between the fork and the exec it makes only two system calls.
    unsafe {
        launcher.arg(word).stdout(output).stderr(writer).pre_exec(move || {
            mask.apply();
            Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?)
        })
    };
    let name = launcher.get_program().to_string_lossy().into_owned();
    let child =
        launcher.spawn().map_err(|error| Failure::new(CANNOT_RUN, format!("cannot run {name}: {error}")))?;
    drop(launcher);
    let mut errors = Errors {
        pipe: Some(pipe),
        file: errors,
        mark,
        held: Vec::new(),
        is_mid_line: false,
        is_awaited: false,
        absent: None,
        failure: None,
    };
    let status = wait(Pid::from_child(&child), &signals, &mut errors)?;
    errors.finish();
    errors.failure.or_else(|| Failure::of_process(&name, status)).map_or(Ok(0), Err)
}

fn wait(launcher: Pid, signals: &Signals, errors: &mut Errors) -> io::Result<ExitStatus> {
    let mut next_step: Option<(Instant, i32)> = None;
    loop {
        let mut waits = vec![PollFd::new(signals, PollFlags::IN)];
        waits.extend(errors.pipe.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        let left =
            next_step.and_then(|(when, _)| when.saturating_duration_since(Instant::now()).try_into().ok());
        rustix::io::retry_on_intr(|| poll(&mut waits, left.as_ref()))?;
        let [signalled, readable] =
            [0, 1].map(|at| waits.get(at).is_some_and(|wait| !wait.revents().is_empty()));
        if readable {
            errors.read();
        }
        match signalled.then(|| signals.next()).transpose()? {
            Some(arrival) if arrival.signal != libc::SIGCHLD => {
                if ![libc::SIGUSR1, libc::SIGUSR2].contains(&arrival.signal) {
                    errors
                        .failure
                        .get_or_insert_with(|| Failure::by_signal(arrival.signal, "the job was ended by"));
                }
                if !arrival.from_keyboard {
                    signals::send(launcher, arrival.signal);
                }
            }
            _ => {}
        }
        if let Some((_, status)) = family::reap(Some(launcher)) {
            return Ok(status);
        }
        let now = Instant::now();
        match next_step {
            None if errors.failure.is_some() => next_step = Some((now + TO_END_ITSELF, libc::SIGTERM)),
            Some((when, signal)) if when <= now => {
                signals::send(launcher, signal);
                next_step = Some((now + TO_TERMINATE, libc::SIGKILL));
            }
            _ => {}
        }
    }
}

/// The launcher's standard error, on its way to ours.
struct Errors {
    pipe: Option<PipeReader>,
    file: File,
    mark: String,
    /// The start of what may be a marked line.
    held: Vec<u8>,
    is_mid_line: bool,
    /// Whether some rank waits for all, and the first that has gone without doing so.
    is_awaited: bool,
    absent: Option<Failure>,
    failure: Option<Failure>,
}

impl Errors {
    /// Says whether there was anything to read.
    fn read(&mut self) -> bool {
        let mut bytes = [0; 16 << 10];
        let Some(Ok(count @ 1..)) = self.pipe.as_mut().map(|pipe| pipe.read(&mut bytes)) else {
            self.pipe = None;
            return false;
        };
        let mut shown = Vec::new();
        for &byte in bytes[..count].strip_prefix(NEEDLESS).unwrap_or(&bytes[..count]) {
            if self.mark.as_bytes().get(self.held.len()).is_some_and(|&expected| expected != byte) {
                shown.append(&mut self.held);
            }
            if self.held.is_empty() && byte != SEPARATOR {
                shown.push(byte);
            } else if byte == b'\n' {
                let report = String::from_utf8_lossy(&self.held[self.mark.len()..]).into_owned();
                self.hear(&report);
                self.held.clear();
            } else {
                self.held.push(byte);
            }
        }
        self.show(&shown);
        true
    }

    fn hear(&mut self, report: &str) {
        self.is_awaited |= report == WAITS;
        self.absent = self.absent.take().or_else(|| report.strip_prefix(IS_ABSENT).map(Failure::of_absence));
        let stranded = self.absent.take_if(|_| self.is_awaited);
        self.failure = self.failure.take().or_else(|| Failure::from_report(report)).or(stranded);
    }

    fn show(&mut self, bytes: &[u8]) {
        self.is_mid_line = bytes.last().map_or(self.is_mid_line, |&last| last != b'\n');
        // The job goes on without its standard error, as it would if the launcher wrote there itself.
        let _ = self.file.write_all(bytes);
    }

    /// Takes what is left, but does not wait for an `ssh` that outlives the launcher.
    fn finish(&mut self) {
        let _ = self.pipe.as_ref().map(|pipe| rustix::io::ioctl_fionbio(pipe, true));
        while self.read() {}
        let rest = std::mem::take(&mut self.held);
        self.show(&rest);
        if self.is_mid_line && self.failure.is_some() {
            self.show(b"\n");
        }
    }
}
