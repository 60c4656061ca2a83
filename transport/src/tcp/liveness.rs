//! Tells a cut link from a peer that merely does not read, by what the kernel knows of a connection.
//!
//! The peer's kernel answers retransmissions and probes whatever the peer itself is doing. So the link is
//! cut if one of them that left after the time-out went unanswered too. Silence alone proves nothing,
//! since the kernel may not have asked for minutes.

use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use crate::connector::socket::probe_interval;

/// What the kernel has heard from the other host.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hearing {
    pub(super) silence: Duration,
    /// The retransmissions and probes since the last answer.
    pub(super) unanswered: u32,
}

impl Hearing {
    pub(super) fn of(socket: &OwnedFd) -> Self {
        // SAFETY: all zeroes are a valid `tcp_info`, and one that says that all is well.
        let mut info: libc::tcp_info = unsafe { std::mem::zeroed() };
        let mut len = size_of_val(&info) as libc::socklen_t;
        let place = (&raw mut info).cast();
        // SAFETY: the kernel writes at most `len` bytes there.
        unsafe { libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, place, &mut len) };
        Self {
            silence: Duration::from_millis(info.tcpi_last_ack_recv.min(info.tcpi_last_data_recv).into()),
            unanswered: u32::from(info.tcpi_retransmits) + u32::from(info.tcpi_probes),
        }
    }
}

/// Whether the other host's kernel has acknowledged all that was sent, or never will.
pub(super) fn is_delivered(socket: &OwnedFd) -> bool {
    let mut unacknowledged: libc::c_int = 0;
    // SAFETY: this request writes one `int`.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut unacknowledged) };
    unacknowledged == 0
}

/// The suspicion that one link is cut.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Suspicion {
    #[default]
    None,
    /// The time is up, with so many tries unanswered.
    Overdue(u32),
    /// A later try has left. It has until the next hearing to be answered.
    LastChance,
}

impl Suspicion {
    /// Takes the next hearing, a round trip or more after the last, and tells whether the link is cut.
    pub(super) fn is_cut(&mut self, hearing: Hearing, link_timeout: Duration) -> bool {
        // A sound link is silent between probes, so an outage may have begun that much later.
        let overdue = hearing.silence >= link_timeout + probe_interval(link_timeout);
        *self = match *self {
            _ if !overdue => Self::None,
            Self::None => Self::Overdue(hearing.unanswered),
            Self::Overdue(before) if hearing.unanswered > before => Self::LastChance,
            Self::Overdue(before) => Self::Overdue(before),
            Self::LastChance if hearing.unanswered == 0 => Self::None,
            Self::LastChance => return true,
        };
        false
    }
}
