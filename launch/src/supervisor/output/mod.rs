//! Carries the ranks' output to the launcher's own, on a thread of its own: a reader that stalls holds up
//! the ranks that print, but never the handling of a failure or a signal.
//!
//! `merge` decides what is written when, and `relay` is the thread that reads and writes.

mod merge;
mod relay;

use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::{stderr, stdout};

use super::failure::{self, Failure};
use super::front::Ties;
use relay::{Order, Orders, Relay};

/// How long an interrupted job's last output may take to be read.
const WHEN_INTERRUPTED: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

pub(super) struct Output {
    orders: Orders,
    /// The thread, which returns the job's exit status.
    thread: JoinHandle<u8>,
    /// Reaches its end when the thread does.
    done: PipeReader,
    tagged: bool,
    /// Whether standard output and error are one file. A rank then has one pipe for both, which keeps
    /// their order.
    joined: bool,
}

impl Output {
    pub(super) fn start(tagged: bool) -> io::Result<Self> {
        let identity = |fd| rustix::fs::fstat(fd).map(|file| (file.st_dev, file.st_ino));
        let joined = identity(stdout())? == identity(stderr())?;
        let (relay, orders) = Relay::new(joined)?;
        let (done, held) = io::pipe()?;
        let thread = std::thread::Builder::new().name("headway-output".into()).spawn(move || {
            let _held = held;
            relay.run()
        })?;
        Ok(Self { orders, thread, done, tagged, joined })
    }

    /// Makes the standard output and error of `rank`.
    pub(super) fn attach(&self, rank: usize) -> io::Result<[OwnedFd; 2]> {
        let (reader, output) = io::pipe()?;
        let (other, error) =
            if self.joined { (None, output.try_clone()?) } else { io::pipe().map(|(r, w)| (Some(r), w))? };
        self.carry(&rank.to_string(), [reader].into_iter().chain(other));
        Ok([output.into(), error.into()])
    }

    /// Carries the standard output, and then perhaps the standard error, of the rank called `name`.
    pub(super) fn carry(&self, name: &str, pipes: impl Iterator<Item = PipeReader>) {
        for (sink, pipe) in [0, usize::from(!self.joined)].into_iter().zip(pipes) {
            let tag = if self.tagged { format!("[{name}] ") } else { String::new() };
            self.orders.give(Order::Attach { pipe, sink, tag });
        }
    }

    /// Prints a line of the launcher's own on standard error.
    pub(super) fn note(&self, text: &str) {
        self.orders.give(Order::Note(failure::note(text)));
    }

    /// Writes what is left and then the line for `failure`, and returns the job's exit status.
    pub(super) fn finish(self, failure: Option<Failure>, ties: &Ties, interrupted: bool) -> u8 {
        let status = failure.as_ref().map(|failure| failure.status);
        self.orders.give(Order::Finish(failure));
        let mut limit = interrupted.then_some(WHEN_INTERRUPTED);
        let mut signal = libc::SIGKILL;
        loop {
            let mut waits = [
                PollFd::new(&self.done, PollFlags::IN),
                PollFd::new(ties.signals, PollFlags::IN),
                PollFd::new(&ties.lifeline, PollFlags::IN),
            ];
            let _ = rustix::io::retry_on_intr(|| poll(&mut waits, limit.as_ref()));
            match waits.map(|wait| !wait.revents().is_empty()) {
                [true, ..] => return self.thread.join().unwrap_or(1),
                [_, true, false] => match ties.signals.next().map(|arrival| arrival.signal) {
                    Ok(libc::SIGCHLD | libc::SIGUSR1 | libc::SIGUSR2) => {}
                    next => (limit, signal) = (Some(WHEN_INTERRUPTED), next.unwrap_or(signal)),
                },
                _ => return status.unwrap_or(128 + signal as u8),
            }
        }
    }
}
