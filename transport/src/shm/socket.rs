//! A rank's Unix socket. Descriptors are passed over it, and it wakes a rank that sleeps on descriptors.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, PoisonError};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::{Error, random};

/// A socket's name and a random password. Any process on the host can send to the socket, so a datagram
/// without the password is ignored.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Ticket {
    socket: u64,
    password: [u8; 16],
}

/// A datagram socket with an abstract name, which leaves no file.
pub struct Socket {
    fd: OwnedFd,
    pub name: u64,
    /// The socket that wake-ups leave by. It is replaced when its buffer is full.
    waker: Mutex<Option<OwnedFd>>,
}

fn unbound() -> Result<OwnedFd, Errno> {
    net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC, None)
}

fn address(name: u64) -> SocketAddrUnix {
    SocketAddrUnix::new_abstract_name(format!("headway-{name:016x}").as_bytes()).expect("the name is short")
}

impl Socket {
    /// One that can wake others even when the process has run out of descriptors.
    pub fn open() -> Result<Self, Error> {
        let waker = unbound().map_err(Error::while_trying("open a Unix socket"))?;
        Ok(Self { waker: Mutex::new(Some(waker)), ..Self::for_descriptors()? })
    }

    /// One that is only to pass descriptors.
    pub fn for_descriptors() -> Result<Self, Error> {
        let name = random()?;
        let fd = unbound().and_then(|fd| net::bind(&fd, &address(name)).map(|()| fd));
        Ok(Self { fd: fd.map_err(Error::while_trying("open a Unix socket"))?, name, waker: Mutex::default() })
    }

    /// A new ticket for this socket.
    pub fn ticket(&self) -> Result<Ticket, Error> {
        Ok(Ticket { socket: self.name, password: random()? })
    }

    /// Leaves `fd` at the socket that made `ticket`.
    pub fn give(&self, ticket: Ticket, fd: BorrowedFd<'_>) -> Result<(), Error> {
        let fds = [fd];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&fds));
        let (to, data) = (ticket.socket, [IoSlice::new(ticket.as_bytes())]);
        retry_on_intr(|| net::sendmsg_addr(&self.fd, &address(to), &data, &mut control, SendFlags::NOSIGNAL))
            .map(drop)
            .map_err(Error::while_trying("reach another rank on this host"))
    }

    /// The next descriptor that comes with `ticket`'s password.
    pub fn take(&self, ticket: Ticket) -> Result<OwnedFd, Error> {
        let lacking = || Error("cannot receive shared memory: too many open files; raise `ulimit -n`".into());
        loop {
            let mut shown = Ticket::new_zeroed();
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let mut data = [IoSliceMut::new(shown.as_mut_bytes())];
            retry_on_intr(|| net::recvmsg(&self.fd, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC))
                .map_err(Error::while_trying("receive from another rank on this host"))?;
            if shown.password == ticket.password {
                let fd = control.drain().find_map(|message| match message {
                    RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
                    _ => None,
                });
                return fd.ok_or_else(lacking);
            }
        }
    }

    /// Makes the socket `name` readable, unless its owner has gone.
    ///
    /// The kernel charges a datagram to the socket that sent it until it is read, and refuses more at about
    /// 280. So ranks that are stopped, or have not been scheduled yet, can use up a sender for all the others.
    /// A new sender has an empty buffer, and what the old one sent stays queued. If the new one is refused
    /// too, it is the receiver's queue that is full, and that is readable already.
    pub fn wake(&self, name: u64) {
        let is_refused = |from: &OwnedFd| {
            net::sendto(from, &[0], SendFlags::DONTWAIT | SendFlags::NOSIGNAL, &address(name))
                == Err(Errno::AGAIN)
        };
        let mut waker = self.waker.lock().unwrap_or_else(PoisonError::into_inner);
        if waker.as_ref().is_none_or(is_refused) {
            // Closing first leaves a descriptor for the new one, unless another thread is quicker.
            *waker = None;
            *waker = unbound().ok();
            is_refused(waker.as_ref().unwrap_or(&self.fd));
        }
    }

    /// Takes the wake-ups that have come, a bounded number of them.
    pub fn drain(&self) {
        for _ in 0..64 {
            if net::recv(&self.fd, &mut [0], RecvFlags::DONTWAIT).is_err() {
                break;
            }
        }
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn unread_wake_ups_cost_no_other_sleeper_its_own() {
        let (ringer, last) = (Socket::open().unwrap(), Socket::open().unwrap());
        let is_readable = |socket: &Socket| net::recv(socket, &mut [0], RecvFlags::DONTWAIT).is_ok();
        let sleepers: Vec<_> = (0..200).map(|_| Socket::open().unwrap()).collect();
        for sleeper in &sleepers {
            (0..12).for_each(|_| ringer.wake(sleeper.name));
            ringer.wake(last.name);
            assert!(is_readable(&last));
        }
        assert!(sleepers.iter().all(is_readable));
    }
}
