//! The cluster's launcher, to which the supervisor of one rank passes that rank's PMI requests.

use std::os::fd::{AsFd, BorrowedFd, FromRawFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{FdFlags, fcntl_setfd};

use crate::pmi::{Line, MAPPING_KEY, MAX_REQUEST};
use crate::system::blocking;
use crate::{descriptors, variables};

pub(super) struct Upstream {
    socket: UnixStream,
    /// The process mapping, if not the launcher's.
    mapping: Option<String>,
}

impl Upstream {
    /// Takes the socket that this process has inherited.
    pub(super) fn inherit(mapping: Option<String>) -> Option<Self> {
        let fd = std::env::var(variables::FD).ok()?.parse::<i32>().ok().filter(|&fd| fd > 2)?;
        // SAFETY: the launcher has handed the descriptor over, and it is owned only if it proves to be open.
        let socket = unsafe {
            fcntl_setfd(BorrowedFd::borrow_raw(fd), FdFlags::CLOEXEC).ok()?;
            UnixStream::from_raw_fd(fd)
        };
        Some(Self { socket, mapping })
    }

    /// The launcher's process on this host, from which all its ranks here descend.
    pub(super) fn pid(&self) -> Option<u32> {
        crate::system::peer_pid(self.socket.as_fd())
    }

    /// Whether the launcher is to answer `request`. It knows only one program, and how a job ends is ours to say.
    pub(super) fn takes(request: &Line) -> bool {
        !["abort", "get_appnum", "get_universe_size"].contains(&request.command())
    }

    /// Passes on a request that came from `rank`.
    pub(super) fn ask(&self, request: &Line, rank: &UnixStream) {
        let is_sent = match self.mapping.as_ref().filter(|_| request.get("key") == Some(MAPPING_KEY)) {
            Some(mapping) => write_all(rank, format!("cmd=get_result rc=0 value={mapping}\n").as_bytes()),
            None => write_all(&self.socket, format!("{}\n", request.0).as_bytes()),
        };
        if !is_sent {
            let _ = rank.shutdown(std::net::Shutdown::Write);
        }
    }

    /// Has the launcher end the job, and gives it a moment to start with this process.
    pub(super) fn abort(&self, status: u8) {
        if write_all(&self.socket, format!("cmd=abort exitcode={status}\n").as_bytes()) {
            let moment = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };
            let _ = poll(&mut [PollFd::new(&self.socket, PollFlags::RDHUP)], Some(&moment));
        }
    }

    /// Passes on what the launcher has sent, and says whether more may come.
    pub(super) fn answer(&self, rank: Option<&UnixStream>) -> bool {
        let mut bytes = [0; MAX_REQUEST];
        let count = blocking(self.as_fd(), PollFlags::IN, || rustix::io::read(&self.socket, &mut bytes));
        let count = count.unwrap_or(0);
        if let Some(rank) = rank.filter(|rank| count == 0 || !write_all(rank, &bytes[..count])) {
            let _ = rank.shutdown(std::net::Shutdown::Write);
        }
        count > 0
    }
}

impl AsFd for Upstream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Both ends wait for what they have asked for, so this does not wait long.
fn write_all(socket: &UnixStream, mut bytes: &[u8]) -> bool {
    while let [_, ..] = bytes {
        match blocking(socket.as_fd(), PollFlags::OUT, || descriptors::send(socket, bytes, &[])) {
            Ok(count) => bytes = &bytes[count..],
            Err(_) => return false,
        }
    }
    true
}
