//! A rank's socket to its launcher: sends a request and waits, asleep, for the reply.

use std::os::fd::BorrowedFd;
use std::sync::{Condvar, Mutex, PoisonError};

use rustix::event::PollFlags;
use rustix::net::RecvFlags;

use crate::LaunchError;
use crate::pmi::{Line, Lines, MAX_LINE, MAX_REPLY};
use crate::system::blocking;

/// A barrier and one other request may be unanswered at once: while the program waits for the other
/// ranks, the helper thread may have to look up the very peer that holds them up.
pub(super) struct Socket {
    fd: BorrowedFd<'static>,
    /// Held from a request to its reply; indexed by [`slot`].
    turns: [Mutex<()>; 2],
    inbox: Mutex<Inbox>,
    arrived: Condvar,
}

#[derive(Default)]
struct Inbox {
    lines: Lines<MAX_REPLY>,
    /// Replies not yet collected; indexed by [`slot`].
    replies: [Option<Line>; 2],
    /// Whether some thread is blocked on the socket, on behalf of both.
    reading: bool,
}

fn slot(reply: &str) -> usize {
    usize::from(reply == "barrier_out")
}

fn lost(cause: impl ToString) -> LaunchError {
    LaunchError::Lost(cause.to_string())
}

impl Socket {
    pub(super) fn new(fd: BorrowedFd<'static>) -> Self {
        Self { fd, turns: Default::default(), inbox: Mutex::default(), arrived: Condvar::new() }
    }

    /// Sends `request` and returns the reply, which must be a successful `expected`.
    pub(super) fn call(&self, request: &str, expected: &str) -> Result<Line, LaunchError> {
        let reply = self.exchange(request, &[], expected)?;
        if reply.command() == expected && reply.succeeded() {
            return Ok(reply);
        }
        // A value may hold a rank's secret.
        let is_shown = |word: &&str| !word.starts_with("value=") && !word.starts_with("port=");
        let request = Vec::from_iter(request.split(' ').filter(is_shown)).join(" ");
        Err(LaunchError::Refused { request, reply: reply.0 })
    }

    /// Sends `request` with up to two descriptors, and returns whatever the launcher replies.
    pub(super) fn exchange(
        &self,
        request: &str,
        passed: &[BorrowedFd],
        expected: &str,
    ) -> Result<Line, LaunchError> {
        let _turn = self.turns[slot(expected)].lock().unwrap_or_else(PoisonError::into_inner);
        self.send(request, passed)?;
        self.reply(slot(expected))
    }

    /// Sends one line in one write, as Slurm requires. Takes no lock, so that an abort never waits.
    pub(super) fn send(&self, request: &str, passed: &[BorrowedFd]) -> Result<(), LaunchError> {
        let line = format!("{request}\n");
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            let passed = if rest.len() == line.len() { passed } else { &[] };
            let send = || crate::descriptors::send(self.fd, rest, passed);
            rest = &rest[blocking(self.fd, PollFlags::OUT, send).map_err(lost)?..];
        }
        Ok(())
    }

    fn reply(&self, wanted: usize) -> Result<Line, LaunchError> {
        let mut inbox = self.inbox.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            while let Some(line) = inbox.lines.take().map_err(lost)? {
                let slot = slot(line.command());
                inbox.replies[slot] = Some(line);
            }
            if let Some(line) = inbox.replies[wanted].take() {
                return Ok(line);
            }
            if inbox.reading {
                inbox = self.arrived.wait(inbox).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            inbox.reading = true;
            drop(inbox);
            let mut bytes = [0; MAX_LINE];
            let count = blocking(self.fd, PollFlags::IN, || {
                Ok(rustix::net::recv(self.fd, &mut bytes, RecvFlags::empty())?.0)
            });
            inbox = self.inbox.lock().unwrap_or_else(PoisonError::into_inner);
            inbox.reading = false;
            self.arrived.notify_all();
            match count.map_err(lost)? {
                0 => return Err(lost("it closed the PMI socket")),
                count => inbox.lines.push(&bytes[..count]),
            }
        }
    }
}
