//! Where a rank asks for a new PMI socket, if a wrapper has closed the one that it was to inherit.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::descriptors;

pub(super) struct Listener {
    socket: UnixDatagram,
    name: String,
    /// Anybody can see the name, and only the ranks this.
    secret: String,
}

impl Listener {
    pub(super) fn open() -> io::Result<Self> {
        let (name, secret) =
            (format!("mpiexec-{}", crate::system::random_word()?), crate::system::random_word()?);
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, name, secret })
    }

    /// What a rank needs to know in order to ask.
    pub(super) fn address(&self) -> String {
        format!("{}:{}", self.name, self.secret)
    }

    /// Takes one request, and if it is a rank's returns that rank and the way back to it.
    pub(super) fn next(&self) -> Option<(usize, OwnedFd)> {
        let mut bytes = [0; 64];
        let (count, mut passed) = descriptors::receive(&self.socket, &mut bytes).ok()?;
        let rank = str::from_utf8(&bytes[..count]).ok()?.strip_prefix(&self.secret)?;
        Some((rank.trim().parse().ok()?, passed.pop()?))
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
