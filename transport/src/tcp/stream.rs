//! Streams: small sends to one peer, so close together that their cost is all that spaces them.
//!
//! A blocking send must leave its frame with the kernel, since the program may not call again. Most of the cost is
//! then the packet. So during a stream the socket runs Nagle's algorithm, by which the kernel holds small writes back
//! while a small packet is unacknowledged, and sends them together when the acknowledgement comes. That needs no
//! thread of the sender's. But the receiver's kernel may delay an acknowledgement by 40 ms, so the frames of a stream
//! are marked, and who reads one [acknowledges](Acknowledgements) it soon.

use std::os::fd::{AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use super::endpoint::TcpEndpoint;
use super::endpoints::Endpoints;
use crate::connector::socket::set_tcp_option;

/// The longest send of a stream, and the longest time from the end of one to the start of the next.
const SMALL: usize = 4 << 10;
const GAP: Duration = Duration::from_micros(10);
/// The sends in a row that make a stream. Fewer, as of a request in parts, would not earn back the acknowledgement.
const RUN: u32 = 8;
/// How many sends a poll takes off the run. A rank that only sends polls now and then, and one that waits keeps on.
const POLL: u32 = 4;
/// How long a receiver that polls lets a stream's next packet fill. With no delay, it has about three frames.
const FILL: Duration = Duration::from_micros(20);

/// Whether the kernel has transmitted all that it was given.
pub(super) fn has_transmitted(socket: &OwnedFd) -> bool {
    let mut unsent: libc::c_int = 1;
    // SAFETY: this request writes one `int`.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCOUTQNSD as _, &raw mut unsent) };
    unsent == 0
}

/// The latest run of sends to one peer.
#[derive(Default)]
pub(super) struct Stream {
    /// The token of its endpoint.
    pub(super) token: u64,
    run: u32,
    /// When the last send ended, from the second on.
    last: Option<Instant>,
    /// Whether the kernel may hold bytes back.
    coalesces: bool,
}

impl Stream {
    /// Whether a send of `len` bytes to the endpoint of `token` goes on with the run. If not, that must be ended.
    #[inline]
    pub(super) fn goes_on(&self, token: u64, len: usize) -> bool {
        token == self.token && len <= SMALL && self.last.is_none_or(|last| last.elapsed() <= GAP)
    }

    /// Notes that `endpoint` has sent.
    #[inline]
    pub(super) fn sent(&mut self, endpoint: &mut TcpEndpoint, was_marked: bool) {
        (self.token, self.run) = (endpoint.token, RUN.min(self.run + 1));
        // A mark must have left first: held behind a packet with none, it would wait for the delayed acknowledgement.
        if was_marked
            && !self.coalesces
            && let Some(socket) =
                endpoint.frames.socket().filter(|&it| !endpoint.blocked && has_transmitted(it))
        {
            set_tcp_option(socket, libc::TCP_NODELAY, 0);
            self.coalesces = true;
        }
        endpoint.outbox.is_streaming |= self.run == RUN;
        self.last = (self.run > 1).then(Instant::now);
    }

    /// Notes a poll, and tells whether the run must be ended.
    #[inline]
    pub(super) fn polled(&mut self) -> bool {
        let was_running = self.run > 0;
        self.run = self.run.saturating_sub(POLL);
        was_running && self.run == 0
    }

    /// Ends the run, whose `endpoint` may be gone. What the kernel holds back leaves now.
    #[inline]
    pub(super) fn end(&mut self, endpoint: Option<&mut TcpEndpoint>) {
        let coalesced = std::mem::take(self).coalesces;
        let Some(endpoint) = endpoint else { return };
        endpoint.outbox.is_streaming = false;
        if let Some(socket) = endpoint.frames.socket().filter(|_| coalesced) {
            set_tcp_option(socket, libc::TCP_NODELAY, 1);
        }
    }
}

/// The acknowledgements that this process owes to its peers' streams.
#[derive(Default)]
pub(super) struct Acknowledgements {
    tokens: Vec<u64>,
    due: Option<Instant>,
}

impl Acknowledgements {
    /// Notes that `endpoint` has been read.
    #[inline]
    pub(super) fn note(&mut self, endpoint: &TcpEndpoint) {
        if endpoint.hears_stream() && !self.tokens.contains(&endpoint.token) {
            self.tokens.push(endpoint.token);
            self.due.get_or_insert_with(|| Instant::now() + FILL);
        }
    }

    /// Sends them if they are due, or if `is_last_call`.
    #[inline]
    pub(super) fn send(&mut self, endpoints: &mut Endpoints, is_last_call: bool) {
        if self.due.take_if(|due| is_last_call || Instant::now() >= *due).is_none() {
            return;
        }
        for token in self.tokens.drain(..) {
            if let Some(socket) = endpoints.get(token).and_then(|endpoint| endpoint.frames.socket()) {
                // An even value sends what is pending, and has the kernel delay later ones again.
                set_tcp_option(socket, libc::TCP_QUICKACK, 2);
            }
        }
    }
}
