//! A peer's second connection, which carries large payloads from one user's buffer into the other's.

use std::collections::VecDeque;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::io::Errno;
use zerocopy::IntoBytes;

use super::targets::{Header, Landing, OutOfBounds, Targets};
use crate::connector::socket;
use crate::{Peer, Sink, Transfer};

/// The most bytes that one poll moves each way, so that frames and other threads get their turn.
const TURN: usize = 1 << 20;

/// Why a bulk connection is of no more use.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Broken {
    #[error("{}", socket::explain(*.0))]
    Socket(#[from] Errno),
    #[error(transparent)]
    OutOfBounds(#[from] OutOfBounds),
}

/// The writes to and from one peer.
#[derive(Default)]
pub(super) struct Bulk {
    queue: VecDeque<Transfer>,
    /// How many bytes of the first write have gone, its header's included.
    sent: usize,
    landing: Landing,
}

impl Bulk {
    /// # Safety
    /// The local bytes must stay valid until the transfer is reported or `self` is dropped.
    pub(super) unsafe fn push(&mut self, transfer: Transfer) {
        self.queue.push_back(transfer);
    }

    pub(super) fn has_unsent(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether the connection could end now with nothing lost.
    pub(super) fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.landing.is_between_writes()
    }

    pub(super) fn send(&mut self, socket: &OwnedFd, sink: &mut dyn Sink) -> Result<(), Broken> {
        let mut budget = TURN;
        while let Some(transfer) = self.queue.front()
            && budget > 0
        {
            let header = Header::from(transfer);
            let unsent_header = header.as_bytes().get(self.sent..).unwrap_or_default();
            let done = self.sent.saturating_sub(size_of::<Header>());
            let len = budget.min(transfer.local.len - done);
            // SAFETY: `push` was promised that the local bytes are valid, and these are among them.
            let count = unsafe { send_both(socket, unsent_header, transfer.local.start.add(done), len) }?;
            self.sent += count;
            budget -= len;
            if self.sent == size_of::<Header>() + transfer.local.len {
                sink.transferred(transfer.token);
                self.queue.pop_front();
                self.sent = 0;
            } else if count < unsent_header.len() + len {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn receive(
        &mut self,
        socket: &OwnedFd,
        peer: Peer,
        targets: &Targets,
        sink: &mut dyn Sink,
    ) -> Result<(), Broken> {
        let mut budget = TURN;
        while budget > 0 {
            let (count, landed) = self.landing.take(peer, targets, |room| {
                let len = room.len().min(budget);
                socket::receive(socket, &mut room[..len]).map_err(Broken::from)
            })?;
            if let Some(landed) = landed {
                sink.landed(landed.token, landed.len);
            }
            budget = if count == 0 { 0 } else { budget - count };
        }
        Ok(())
    }
}

/// Sends what the socket takes of `header` and then `payload`. The payload is not made a slice, since a
/// program may send bytes that it never wrote.
///
/// # Safety
/// `payload` must be valid for reading `len` bytes.
unsafe fn send_both(socket: &OwnedFd, header: &[u8], payload: *mut u8, len: usize) -> Result<usize, Errno> {
    let mut parts = [
        libc::iovec { iov_base: header.as_ptr().cast_mut().cast(), iov_len: header.len() },
        libc::iovec { iov_base: payload.cast(), iov_len: len },
    ];
    // SAFETY: all zeroes are an empty `msghdr`.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    (message.msg_iov, message.msg_iovlen) = (parts.as_mut_ptr(), 2);
    // SAFETY: both parts are valid for reading, and the kernel has copied them when this returns.
    let sent = unsafe { libc::sendmsg(socket.as_raw_fd(), &message, libc::MSG_NOSIGNAL) };
    usize::try_from(sent).or_else(|_| match Errno::from_io_error(&std::io::Error::last_os_error()) {
        Some(Errno::AGAIN | Errno::INTR) => Ok(0),
        errno => Err(errno.unwrap_or(Errno::IO)),
    })
}
