//! Finds out which sockets have work, by io_uring where it can and else by epoll.
//!
//! Every socket is in an epoll set, which is what sleepers sleep on and what any thread can ask. A deferred ring gives
//! one thread, the one that polls most, a faster way to the same news, and sends to many peers in one system call.
//! A polling ring serves all threads, and stands in the epoll set for the sockets that it reads.
//!
//! Read `queues` (the two kinds of ring), `ring` (what is asked of one), and then this file.

mod buffers;
mod owner;
mod pace;
mod queues;
mod ring;

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use headway_settings::IoUring;
use rustix::io::Errno;

use self::pace::Pace;
use self::ring::{Done, Ring, Task};
use super::wire::Outbox;
use crate::Error;
use crate::poller::{Interest, Poller, Ready};

/// Tokens of the driver's own. The caller's are lower.
const CONNECTOR: u64 = 1 << 63;
const OTHERS: u64 = CONNECTOR + 1;
const RING: u64 = CONNECTOR + 2;

/// For how many looks after its last event the ring's user asks [`Driver::others`] itself. A large message brings a
/// run of events there, and to hear of each from the ring would take two more system calls.
const WARM_LOOKS: u32 = 512;

/// What a look finds.
pub(super) enum Event<'a> {
    /// A frame connection can be read.
    Readable(u64),
    /// The ring has read a frame connection: bytes, or the error that ended it.
    Received(u64, Result<&'a [u8], Errno>),
    /// The ring is done with an outbox, of which the socket took so much.
    Sent(u64, Outbox, Result<usize, Errno>),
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
    /// Whether the next look must ask epoll if the ring has nothing.
    roused: bool,
    /// What is left of [`WARM_LOOKS`].
    warmth: u32,
}

/// Why io_uring cannot be used here, if it cannot.
pub(super) fn obstacle() -> Option<std::io::Error> {
    Ring::new(None).err()
}

/// Reports what it means that the member `token` of the epoll set is ready. Tells whether one of `others` is.
fn explain(token: u64, others: &Poller, report: &mut dyn FnMut(Event)) -> bool {
    match token {
        CONNECTOR => report(Event::Connector),
        OTHERS => return others.look(&mut Ready::new()).map(|token| report(Event::Other(token))).count() > 0,
        // Its next look finds that.
        RING => {}
        _ => report(Event::Readable(token)),
    }
    false
}

impl Driver {
    /// `connector` must stay open for as long as the driver is used. With a `core`, the ring polls there.
    pub(super) fn new(connector: BorrowedFd, io_uring: IoUring, core: Option<usize>) -> Result<Self, Error> {
        let (all, others) = (Poller::new()?, Poller::new()?);
        let mut ring = io_uring.is_allowed().then(|| Ring::new(core)).and_then(Result::ok);
        for (token, member) in [(CONNECTOR, connector), (OTHERS, others.as_fd())] {
            all.add(member, token, Interest::IN)?;
            ring.iter_mut().for_each(|ring| ring.set(token, Some(Task::Notice(member.as_raw_fd()))));
        }
        ring.iter().filter_map(Ring::descriptor).try_for_each(|ring| all.add(ring, RING, Interest::IN))?;
        Ok(Self { all, others, ring, pace: Pace::new(), roused: false, warmth: 0 })
    }

    /// Whether a polling ring reads the frame connections, so that nobody else may.
    #[inline]
    pub(super) fn is_polling(&self) -> bool {
        self.ring.as_ref().is_some_and(Ring::is_polling)
    }

    /// Whether the calling thread may [`send`](Self::send).
    #[inline]
    pub(super) fn has_ring(&mut self) -> bool {
        self.ring.as_mut().is_some_and(Ring::is_mine)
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
        if !self.is_polling() {
            self.all.add(socket, token, Interest::IN)?;
        }
        self.ring.iter_mut().for_each(|ring| ring.set(token, Some(Task::Receive(socket.as_raw_fd()))));
        Ok(())
    }

    /// Stops reading a frame connection. The ring's next look may still report bytes from it.
    pub(super) fn remove(&mut self, socket: &OwnedFd, token: u64) {
        self.all.remove(socket);
        if let Some(ring) = &mut self.ring {
            ring.set(token, None);
            ring.settle();
        }
    }

    /// Whether the sends must be [submitted](Self::submit) before the next.
    pub(super) fn is_full(&mut self) -> bool {
        self.ring.as_mut().is_some_and(Ring::is_full)
    }

    /// Queues a send in the ring, for the [`submit`](Self::submit) or the [`look`](Self::look) that must follow.
    pub(super) fn send(&mut self, socket: &OwnedFd, token: u64, outbox: Outbox) {
        self.ring.as_mut().expect("the caller has asked for the ring").send(
            socket.as_raw_fd(),
            token,
            outbox,
        );
    }

    /// Starts the queued sends, and reports those that have ended.
    pub(super) fn submit(&mut self, report: &mut dyn FnMut(u64, Outbox, Result<usize, Errno>)) {
        let Some(ring) = &mut self.ring else { return };
        let submitted = ring.submit(&mut |token, done| match done {
            Done::Sent(outbox, sent) => report(token, outbox, sent),
            _ => unreachable!("a deferred ring receives only when it is asked to"),
        });
        submitted.unwrap_or_else(|errno| self.replace_ring(errno));
    }

    /// Makes the next look a thorough one, as after a sleep.
    pub(super) fn rouse(&mut self) {
        self.roused = true;
    }

    /// Replaces a ring whose owner has exited.
    pub(super) fn check(&mut self) {
        if self.ring.as_ref().is_some_and(Ring::is_orphaned) {
            self.replace_ring(Errno::EXIST);
        }
    }

    /// Gives up a ring that has failed. `EXIST` means that its owner has exited, so another may do.
    fn replace_ring(&mut self, why: Errno) {
        self.ring = self.ring.take().filter(|_| why == Errno::EXIST).and_then(|ring| ring.successor().ok());
    }

    /// Whether a look is worth its system call.
    #[inline]
    pub(super) fn is_due(&mut self) -> bool {
        self.roused
            || match self.ring.as_mut().and_then(|ring| ring.is_mine().then_some(ring)) {
                Some(ring) => self.warmth > 0 || ring.has_work(),
                None => self.pace.is_due(),
            }
    }

    /// Reports a bounded number of events.
    pub(super) fn look(&mut self, report: &mut dyn FnMut(Event)) {
        let is_roused = std::mem::take(&mut self.roused);
        if self.has_ring() {
            match self.look_at_ring(report) {
                Ok(found) if found || !is_roused => return,
                Ok(_) => {}
                Err(errno) => self.replace_ring(errno),
            }
        }
        let found =
            self.all.look(&mut Ready::new()).map(|token| explain(token, &self.others, report)).count();
        // A look that the pace did not ask for says nothing about its stride.
        if found > 0 || !is_roused {
            self.pace.looked(found > 0);
        }
    }

    /// Tells whether anything came.
    fn look_at_ring(&mut self, report: &mut dyn FnMut(Event)) -> Result<bool, Errno> {
        let Self { ring: Some(ring), others, warmth, .. } = self else { return Ok(false) };
        let (was_warm, mut found) = (*warmth > 0, false);
        let mut others_had_work = false;
        if ring.has_work() {
            ring.run(&mut |token, done| {
                found |= !matches!(done, Done::Sent(..));
                match done {
                    Done::Received(bytes) => report(Event::Received(token, bytes)),
                    Done::Noticed => others_had_work |= explain(token, others, report),
                    Done::Sent(outbox, sent) => report(Event::Sent(token, outbox, sent)),
                }
            })?;
        }
        others_had_work |= was_warm && explain(OTHERS, others, report);
        *warmth = if others_had_work { WARM_LOOKS } else { warmth.saturating_sub(1) };
        if was_warm != (*warmth > 0) {
            ring.set(OTHERS, was_warm.then(|| Task::Notice(others.as_fd().as_raw_fd())));
        }
        Ok(found || others_had_work)
    }
}
