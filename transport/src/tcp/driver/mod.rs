//! Finds out which sockets have work, by io_uring where it can and else by epoll.
//!
//! Every socket is in an epoll set, which is what sleepers sleep on and what any thread can ask. The ring
//! gives one thread, the one that polls most, a faster way to the same news.

mod buffers;
mod pace;
mod ring;

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;

use self::pace::Pace;
use self::ring::{Done, Ring, Task};
use crate::Error;
use crate::poller::{Interest, Poller, Ready};

/// Tokens of the driver's own. The caller's are lower.
const CONNECTOR: u64 = 1 << 63;
const OTHERS: u64 = CONNECTOR + 1;

/// What a look finds.
pub(super) enum Event<'a> {
    /// A frame connection can be read.
    Readable(u64),
    /// The ring has read a frame connection: bytes, or the error that ended it.
    Received(u64, Result<&'a [u8], Errno>),
    /// A member of [`Driver::others`] is ready.
    Other(u64),
    /// The connector has work.
    Connector,
}

pub(super) struct Driver {
    /// The frame connections, for reading, and the connector and `others`.
    all: Poller,
    others: Poller,
    ring: Option<Ring>,
    pace: Pace,
    /// Whether the next look must ask epoll.
    roused: bool,
}

/// Why io_uring cannot be used here, if it cannot.
pub(super) fn obstacle() -> Option<std::io::Error> {
    Ring::new().err()
}

impl Driver {
    /// `connector` must stay open for as long as the driver is used.
    pub(super) fn new(connector: BorrowedFd, io_uring: bool) -> Result<Self, Error> {
        let (all, others) = (Poller::new()?, Poller::new()?);
        let mut ring = io_uring.then(Ring::new).and_then(Result::ok);
        for (token, member) in [(CONNECTOR, connector), (OTHERS, others.as_fd())] {
            all.add(member, token, Interest::IN)?;
            ring.iter_mut().for_each(|ring| ring.set(token, Some(Task::Notice(member.as_raw_fd()))));
        }
        Ok(Self { all, others, ring, pace: Pace::new(), roused: false })
    }

    /// Readable while a look would find something.
    pub(super) fn descriptor(&self) -> BorrowedFd<'_> {
        self.all.as_fd()
    }

    /// The set for whatever is not the reading of a frame connection.
    pub(super) fn others(&self) -> &Poller {
        &self.others
    }

    /// Starts to read a frame connection, which must be [removed](Self::remove) before it is closed.
    pub(super) fn add(&mut self, socket: &OwnedFd, token: u64) -> Result<(), Error> {
        self.all.add(socket, token, Interest::IN)?;
        self.ring.iter_mut().for_each(|ring| ring.set(token, Some(Task::Receive(socket.as_raw_fd()))));
        Ok(())
    }

    /// Stops reading a frame connection. The ring's next look may still report bytes from it.
    pub(super) fn remove(&mut self, socket: &OwnedFd, token: u64) {
        self.all.remove(socket);
        self.ring.iter_mut().for_each(|ring| ring.set(token, None));
    }

    /// Makes the next look a thorough one, as after a sleep.
    pub(super) fn rouse(&mut self) {
        self.roused = true;
    }

    /// Replaces a ring whose owner has exited.
    pub(super) fn check(&mut self) {
        if self.ring.as_ref().is_some_and(Ring::is_orphaned) {
            self.ring = self.ring.take().and_then(|ring| ring.successor().ok());
        }
    }

    /// Whether a look is worth its system call.
    #[inline]
    pub(super) fn is_due(&mut self) -> bool {
        self.roused
            || match self.ring.as_mut().and_then(|ring| ring.is_mine().then_some(ring)) {
                Some(ring) => ring.has_work(),
                None => self.pace.is_due(),
            }
    }

    /// Reports a bounded number of events.
    pub(super) fn look(&mut self, report: &mut dyn FnMut(Event)) {
        let others = &self.others;
        let ready = |token, report: &mut dyn FnMut(Event)| match token {
            CONNECTOR => report(Event::Connector),
            OTHERS => others.look(&mut Ready::new()).for_each(|token| report(Event::Other(token))),
            _ => report(Event::Readable(token)),
        };
        if !std::mem::take(&mut self.roused)
            && let Some(ring) = &mut self.ring
            && ring.is_mine()
        {
            let ran = ring.run(&mut |token, done| match done {
                Done::Received(bytes) => report(Event::Received(token, bytes)),
                Done::Noticed => ready(token, report),
            });
            match ran {
                Ok(()) => return,
                // The owner has exited, and this thread only inherited its number.
                Err(Errno::EXIST) => self.ring = ring.successor().ok(),
                Err(_) => self.ring = None,
            }
        }
        let found = self.all.look(&mut Ready::new()).map(|token| ready(token, report)).count();
        self.pace.looked(found > 0);
    }
}
