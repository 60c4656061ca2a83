//! Carries the ranks' output to the launcher's own, on a thread of its own: a reader that stalls holds up
//! the ranks that print, but never the handling of a failure or a signal.
//!
//! `merge` decides what is written when, and `relay` is the thread that reads and writes.

pub(super) mod files;
mod merge;
mod relay;

use std::fs::File;
use std::io::{self, PipeReader, Write};
use std::os::fd::OwnedFd;
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::failure::{self, Failure};
use super::front::Ties;
use crate::Streams;
use relay::{Order, Orders, Relay};

/// How long an interrupted job's last output may take to be read.
const WHEN_INTERRUPTED: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

pub(super) struct Output {
    orders: Orders,
    /// The thread, which returns the job's exit status.
    thread: JoinHandle<u8>,
    /// Reaches its end when the thread does.
    done: PipeReader,
    streams: Streams,
    /// This host's number.
    host: usize,
    /// The relay's sinks for the ranks' standard output and error. If they are the same, a rank has one pipe
    /// for both, which keeps their order.
    sinks: [usize; 2],
    mark: Option<String>,
}

impl Output {
    /// With a `mark`, a failure is reported to the `mpiexec` that reads standard error.
    pub(super) fn start(streams: &Streams, host: usize, mark: Option<String>) -> Result<Self, Failure> {
        let [output, errors] = files::shared(streams)?;
        let (mut distinct, mut identities, mut sinks) = (Vec::new(), Vec::new(), Vec::new());
        for file in [rustix::stdio::stderr().try_clone_to_owned()?, output.into(), errors.into()] {
            let identity = rustix::fs::fstat(&file).map(|file| (file.st_dev, file.st_ino))?;
            if !identities.contains(&identity) {
                identities.push(identity);
                distinct.push(file);
            }
            sinks.extend(identities.iter().position(|&known| known == identity));
        }
        let sinks = [sinks[1], sinks[if streams.merged { 1 } else { 2 }]];
        let (relay, orders) = Relay::new(distinct, mark.clone())?;
        let (done, held) = io::pipe()?;
        let thread = std::thread::Builder::new().name("headway-output".into()).spawn(move || {
            let _held = held;
            relay.run()
        })?;
        Ok(Self { orders, thread, done, streams: streams.clone(), host, sinks, mark })
    }

    /// Creates the files that `rank` has of its own.
    pub(super) fn open_files(&self, rank: usize) -> Result<[Option<File>; 2], Failure> {
        files::own(&self.streams, &rank.to_string(), self.host)
    }

    /// Makes the standard output and error of `rank`.
    pub(super) fn attach(&self, rank: usize, files: [Option<File>; 2]) -> io::Result<[OwnedFd; 2]> {
        let is_joined = self.streams.merged
            || match files {
                [None, None] => self.sinks[0] == self.sinks[1],
                _ => self.streams.files[0] == self.streams.files[1],
            };
        let (reader, output) = io::pipe()?;
        let (other, error) =
            if is_joined { (None, output.try_clone()?) } else { io::pipe().map(|(r, w)| (Some(r), w))? };
        self.carry(&rank.to_string(), [reader].into_iter().chain(other).zip(files));
        Ok([output.into(), error.into()])
    }

    /// Carries the standard output, and then perhaps the standard error, of the rank called `name`.
    pub(super) fn carry(&self, name: &str, pipes: impl Iterator<Item = (PipeReader, Option<File>)>) {
        let tag = self.streams.tag.as_ref().map(|tag| tag.fill(name, self.host)).unwrap_or_default();
        for (sink, (pipe, file)) in self.sinks.into_iter().zip(pipes) {
            let (is_shown, tag) = (file.is_none() || self.streams.copied, tag.to_string_lossy().into_owned());
            self.orders.give(Order::Attach { pipe, file, is_shown, sink, tag });
        }
    }

    /// Tells `mpiexec` on another host of a failure now, before the ranks that notice it fail too.
    pub(super) fn report_early(&self, failure: &Failure) {
        self.mark.iter().for_each(|mark| self.orders.give(Order::Note(failure.line(Some(mark)))));
    }

    /// Tells `mpiexec` on another host of something that may be no failure. It goes past the relay, which
    /// would end a rank's unfinished line for it.
    pub(super) fn tell(&self, news: &str) {
        let _ = self.mark.as_ref().map(|mark| io::stderr().write_all(format!("{mark}{news}\n").as_bytes()));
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
