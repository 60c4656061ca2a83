//! All that this process has with one peer: two connections, and how they end.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::io::Errno;

use super::bulk::{Broken, Bulk};
use super::driver::Driver;
use super::liveness::{self, Hearing, Suspicion};
use super::targets::Targets;
use super::wire::{End, Inbox, Outbox};
use crate::connector::socket;
use crate::poller::Interest;
use crate::{Error, Flow, Peer, Sink};

/// The purposes of the two connections.
pub(super) const FRAMES: u8 = 0;
pub(super) const BULK: u8 = 1;

/// How far a connection has come.
#[derive(Default)]
pub(super) enum Connection {
    #[default]
    Unused,
    Dialled,
    Open(OwnedFd),
    Ended,
}

impl Connection {
    #[inline]
    pub(super) fn socket(&self) -> Option<&OwnedFd> {
        if let Self::Open(socket) = self { Some(socket) } else { None }
    }

    /// Lets nothing more pass. What has come can still be read.
    pub(super) fn hang_up(&self) {
        self.socket().into_iter().for_each(socket::end);
    }

    fn end(&mut self, driver: &Driver) {
        if let Self::Open(socket) = std::mem::replace(self, Self::Ended) {
            driver.others().remove(&socket);
            socket::end(socket);
        }
    }
}

/// Whether the endpoint is wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Stage {
    #[default]
    InUse,
    /// This process is ending. It reports no loss.
    Closing,
    /// It reports nothing at all, for the peer may have a new endpoint by now.
    Forgotten,
    /// The loss has been reported.
    Lost,
}

pub(super) struct TcpEndpoint {
    pub(super) peer: Peer,
    /// The endpoint's name in the driver's events.
    pub(super) token: u64,
    pub(super) stage: Stage,
    /// Whether the next check looks at it.
    pub(super) is_active: bool,
    pub(super) frames: Connection,
    pub(super) outbox: Outbox,
    /// The last burst in which a frame was committed.
    pub(super) burst: u64,
    /// Whether the socket has left some of the outbox, which from then on only polls send.
    pub(super) blocked: bool,
    /// Whether the ring has the outbox. No frame can be added meanwhile, and the endpoint counts as blocked.
    pub(super) is_lent: bool,
    inbox: Inbox,
    /// Whether the last frame has been delivered.
    silent: bool,
    pub(super) bulk_connection: Connection,
    pub(super) bulk: Bulk,
    /// Whether the driver is asked for room in the frame and in the bulk connection.
    awaits_room: [bool; 2],
    /// Why the peer is to be reported lost.
    pub(super) doom: Option<String>,
    /// The error that a send met. The kernel tells it only once.
    send_error: Option<Errno>,
    suspicion: Suspicion,
}

impl TcpEndpoint {
    pub(super) fn new(peer: Peer, token: u64) -> Self {
        Self {
            peer,
            token,
            stage: Stage::InUse,
            is_active: false,
            frames: Connection::Unused,
            outbox: Outbox::default(),
            burst: 0,
            blocked: false,
            is_lent: false,
            inbox: Inbox::default(),
            silent: false,
            bulk_connection: Connection::Unused,
            bulk: Bulk::default(),
            awaits_room: [false; 2],
            doom: None,
            send_error: None,
            suspicion: Suspicion::None,
        }
    }

    pub(super) fn connection(&mut self, purpose: u8) -> &mut Connection {
        if purpose == FRAMES { &mut self.frames } else { &mut self.bulk_connection }
    }

    pub(super) fn fail(&mut self, why: impl ToString) {
        self.doom.get_or_insert_with(|| why.to_string());
    }

    /// Takes a connection that the connector has made.
    pub(super) fn adopt(&mut self, purpose: u8, socket: OwnedFd, driver: &mut Driver) -> Result<(), Error> {
        if !matches!(self.connection(purpose), Connection::Unused | Connection::Dialled) {
            socket::end(socket);
            return Ok(());
        }
        match purpose {
            FRAMES => driver.add(&socket, self.token)?,
            _ => driver.others().add(&socket, self.token, Interest::IN)?,
        }
        *self.connection(purpose) = Connection::Open(socket);
        Ok(())
    }

    /// Sends what the socket takes of the outbox, unless the ring has it.
    #[inline]
    pub(super) fn send(&mut self) {
        let unsent = self.outbox.unsent();
        let sent = match self.frames.socket().filter(|_| !unsent.is_empty()) {
            _ if self.is_lent => return,
            Some(socket) => socket::send(socket, unsent),
            None => Ok(unsent.len()),
        };
        self.note_sent(sent);
    }

    /// Has the ring send the outbox, if there is anything to send.
    pub(super) fn lend(&mut self, driver: &mut Driver) {
        match self.frames.socket().filter(|_| !self.outbox.unsent().is_empty()) {
            Some(socket) => {
                driver.send(socket, self.token, std::mem::take(&mut self.outbox));
                (self.is_lent, self.blocked) = (true, true);
            }
            None => self.send(),
        }
    }

    /// Takes the outbox back from the ring, which has `sent` some of it.
    pub(super) fn take_back(&mut self, outbox: Outbox, sent: Result<usize, Errno>) {
        if std::mem::take(&mut self.is_lent) {
            // A goodbye may have been said meanwhile.
            let later = std::mem::replace(&mut self.outbox, outbox);
            self.outbox.bytes.extend_from_slice(later.unsent());
            self.note_sent(sent);
            self.send();
        }
    }

    /// An error is no loss yet: frames and a goodbye may lie unread, and reading finds the end after them.
    #[inline]
    fn note_sent(&mut self, sent: Result<usize, Errno>) {
        self.send_error = self.send_error.or(sent.err());
        self.outbox.consume(sent.unwrap_or(self.outbox.unsent().len()));
        self.blocked = !self.outbox.unsent().is_empty();
        if sent.is_err() {
            // Bytes are missing from the stream now, so nothing may follow them.
            self.frames.hang_up();
        }
    }

    /// Reads the frame connection once, and tells whether anything came.
    #[inline]
    pub(super) fn receive(&mut self, room: &mut [MaybeUninit<u8>], sink: &mut dyn Sink) -> bool {
        let Some(socket) = self.frames.socket().filter(|_| !self.silent) else { return false };
        let received = socket::receive(socket, room);
        let came = received != Ok(&[]);
        if came {
            self.deliver(received, sink);
        }
        came
    }

    /// Takes the next bytes of the frame connection, or the error that ended it.
    pub(super) fn deliver(&mut self, received: Result<&[u8], Errno>, sink: &mut dyn Sink) {
        if self.silent {
            return;
        }
        let (peer, unwanted) = (self.peer, self.stage == Stage::Forgotten);
        let accept = |frame: &[u8]| unwanted || sink.frame(peer, frame) != Flow::Malformed;
        match received.map(|bytes| self.inbox.feed(bytes, accept)) {
            Ok(Ok(())) => return,
            Ok(Err(End::Goodbye)) => {}
            Ok(Err(end)) => self.fail(end),
            Err(errno) => self.fail(socket::explain(self.send_error.unwrap_or(errno))),
        }
        self.silent = true;
    }

    /// Whether the peer has closed in order.
    pub(super) fn has_said_goodbye(&self) -> bool {
        self.silent && self.doom.is_none() && self.stage == Stage::InUse
    }

    /// Whether the peer may be holding frames back until those that have come are acknowledged.
    #[inline]
    pub(super) fn hears_stream(&self) -> bool {
        self.inbox.is_streaming
    }

    /// Whether more frames may come.
    pub(super) fn is_reading(&self) -> bool {
        !self.silent && self.frames.socket().is_some()
    }

    /// Whether reading has found the end of a connection that is still open.
    #[inline]
    pub(super) fn has_just_ended(&self) -> bool {
        self.silent && self.frames.socket().is_some()
    }

    /// Moves large payloads both ways.
    pub(super) fn move_bulk(&mut self, targets: &Targets, driver: &Driver, sink: &mut dyn Sink) {
        let Some(socket) = self.bulk_connection.socket() else {
            if matches!(self.bulk_connection, Connection::Ended) && self.bulk.has_unsent() {
                self.fail("it has closed the connection for large messages");
            }
            return;
        };
        let moved =
            self.bulk.receive(socket, self.peer, targets, sink).and_then(|()| self.bulk.send(socket, sink));
        match moved {
            Ok(()) => return,
            // Whether the peer has finished or died shows on the frame connection.
            Err(Broken::Socket(Errno::PIPE)) if self.bulk.is_idle() => {}
            Err(broken) => self.fail(broken),
        }
        self.bulk_connection.end(driver);
    }

    /// Has the driver report room in each connection for as long as that has something to send.
    pub(super) fn ask_for_room(&mut self, driver: &Driver) -> Result<(), Error> {
        let wanted = [self.blocked && !self.is_lent, self.bulk.has_unsent()];
        if let Some(socket) = self.frames.socket().filter(|_| wanted[0] != self.awaits_room[0]) {
            if wanted[0] {
                driver.others().add(socket, self.token, Interest::OUT)?;
            } else {
                driver.others().remove(socket);
            }
            self.awaits_room[0] = wanted[0];
        }
        if let Some(socket) = self.bulk_connection.socket().filter(|_| wanted[1] != self.awaits_room[1]) {
            let interest = if wanted[1] { Interest::IN | Interest::OUT } else { Interest::IN };
            driver.others().change(socket, self.token, interest);
            self.awaits_room[1] = wanted[1];
        }
        Ok(())
    }

    /// Ends the frame connection. Frames committed from now on are dropped.
    pub(super) fn end_frames(&mut self, driver: &mut Driver) {
        if let Some(socket) = self.frames.socket() {
            driver.remove(socket, self.token);
        }
        self.frames.end(driver);
        (self.outbox, self.inbox) = Default::default();
        (self.silent, self.blocked, self.is_lent) = (true, false, false);
    }

    /// Ends both connections, and lets go of all the program's memory.
    pub(super) fn end(&mut self, driver: &mut Driver) {
        self.end_frames(driver);
        self.bulk_connection.end(driver);
        self.bulk = Bulk::default();
    }

    /// Says goodbye after the frames committed so far.
    pub(super) fn leave(&mut self, stage: Stage) {
        if std::mem::replace(&mut self.stage, stage) == Stage::InUse {
            self.outbox.say_goodbye();
            self.send();
        }
    }

    /// Whether all that was sent has reached the peer's host, where closing cannot undo it, or is moot.
    pub(super) fn is_delivered(&self) -> bool {
        let delivered = |connection: &Connection, unsent: bool| {
            connection.socket().is_none_or(|socket| !unsent && liveness::is_delivered(socket))
        };
        self.silent
            || delivered(&self.frames, self.blocked)
                && delivered(&self.bulk_connection, self.bulk.has_unsent())
    }

    /// Frees idle buffers, and looks whether the link is cut. Tells whether it is at rest: with no frame under way,
    /// the kernel's own probes end a connection whose link is cut.
    pub(super) fn check(&mut self, link_timeout: Duration) -> bool {
        self.outbox.trim();
        self.inbox.trim();
        let Some(socket) = self.frames.socket().filter(|&it| self.blocked || !liveness::is_delivered(it))
        else {
            self.suspicion = Suspicion::None;
            return true;
        };
        if self.suspicion.is_cut(Hearing::of(socket), link_timeout) {
            self.fail(socket::explain(Errno::TIMEDOUT));
        }
        false
    }
}

#[cfg(all(test, not(loom)))]
impl TcpEndpoint {
    /// The bytes of memory that the endpoint holds.
    pub(super) fn held(&self) -> usize {
        size_of::<Self>() + self.outbox.bytes.capacity() + self.inbox.partial.capacity()
    }
}
