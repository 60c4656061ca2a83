//! Nonblocking TCP sockets: making them, their options, and calls that raise no signal.

use std::mem::MaybeUninit;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::Duration;

use rustix::io::{Errno, Result};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, Shutdown, SocketFlags, SocketType, sockopt};

use crate::{Error, descriptors};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

/// Caps the time between retransmissions and between window probes, from Linux 6.15 on.
const TCP_RTO_MAX_MS: libc::c_int = 44;

fn open(address: SocketAddr) -> Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    descriptors::open(|| net::socket_with(family, SocketType::STREAM, FLAGS, None))
}

pub(crate) fn set_tcp_option(socket: &OwnedFd, name: libc::c_int, value: libc::c_int) {
    let len = size_of_val(&value) as libc::socklen_t;
    // SAFETY: the pointer and length describe `value`. A kernel without the option does without it.
    unsafe { libc::setsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, name, (&raw const value).cast(), len) };
}

/// Between two processes of one host nothing is congested, and a default that paces (BBR) only adds delay.
/// It must be chosen before connecting, since a socket that has paced goes on doing so.
fn skip_pacing(socket: &OwnedFd, address: SocketAddr) {
    if address.ip().is_loopback() {
        let _ = sockopt::set_tcp_congestion(socket, "reno");
    }
}

/// Listens at `address`, and tells the port.
pub(super) fn listen(address: SocketAddr) -> Result<(OwnedFd, u16)> {
    let socket = open(address)?;
    if address.is_ipv6() {
        sockopt::set_ipv6_v6only(&socket, true)?;
    }
    // A fixed range of ports must serve again while the last job's connections linger.
    sockopt::set_socket_reuseaddr(&socket, address.port() != 0)?;
    skip_pacing(&socket, address);
    net::bind(&socket, &address)?;
    net::listen(&socket, i32::MAX)?;
    port(&socket).map(|port| (socket, port))
}

/// Takes a free port at `ip` without listening there, so that the kernel refuses every connection to it.
pub(super) fn reserve_port(ip: IpAddr) -> Result<(OwnedFd, u16)> {
    let address = SocketAddr::new(ip, 0);
    let socket = open(address)?;
    net::bind(&socket, &address)?;
    port(&socket).map(|port| (socket, port))
}

fn port(socket: &OwnedFd) -> Result<u16> {
    Ok(address(socket)?.port())
}

pub(super) fn address(socket: &OwnedFd) -> Result<SocketAddr> {
    SocketAddr::try_from(net::getsockname(socket)?)
}

/// This host's way to `listener`, if that is where the other end of `socket` is. Behind NAT it is not.
pub(crate) fn beside_peer(socket: &OwnedFd, listener: SocketAddr) -> Option<SocketAddr> {
    let mut peer = SocketAddr::try_from(net::getpeername(socket).ok()??).ok()?;
    peer.set_port(listener.port());
    (peer.ip() == listener.ip()).then_some(peer)
}

/// Whether the other host has answered a [`connect`] that has ended, be it with a refusal.
pub(super) fn was_answered(socket: &OwnedFd) -> bool {
    matches!(sockopt::socket_error(socket), Ok(Ok(()) | Err(Errno::CONNREFUSED | Errno::CONNRESET)))
}

pub(super) fn accept(listener: &OwnedFd) -> Result<OwnedFd> {
    descriptors::open(|| net::accept_with(listener, FLAGS))
}

/// Starts to connect. The socket becomes writable when the outcome is known.
pub(crate) fn connect(address: SocketAddr) -> Result<OwnedFd> {
    let socket = open(address)?;
    // Fresh attempts find a restored link sooner than one attempt that backs off.
    set_tcp_option(&socket, libc::TCP_SYNCNT, 1);
    skip_pacing(&socket, address);
    match net::connect(&socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
        Err(errno) => Err(errno),
    }
}

/// How often the kernel asks a silent host whether it is there.
pub(crate) fn probe_interval(link_timeout: Duration) -> Duration {
    Duration::from_secs(link_timeout.as_secs().div_ceil(8).clamp(1, 120))
}

/// Sets up a connected socket: no delay, and probes that end it a little after `link_timeout` of silence.
///
/// `TCP_USER_TIMEOUT` is not used, because it also ends a connection whose reader is merely slow.
pub(super) fn configure(socket: &OwnedFd, link_timeout: Duration) -> Result<()> {
    let interval = probe_interval(link_timeout);
    sockopt::set_tcp_nodelay(socket, true)?;
    sockopt::set_tcp_keepidle(socket, interval)?;
    sockopt::set_tcp_keepintvl(socket, interval)?;
    sockopt::set_tcp_keepcnt(socket, link_timeout.div_duration_f64(interval).ceil() as u32 + 1)?;
    set_tcp_option(socket, TCP_RTO_MAX_MS, interval.as_millis() as libc::c_int);
    sockopt::set_socket_keepalive(socket, true)
}

/// Sends what the socket takes of `bytes`, which may be nothing.
#[inline]
pub(crate) fn send(socket: impl AsFd, bytes: &[u8]) -> Result<usize> {
    match net::send(socket, bytes, SendFlags::NOSIGNAL) {
        Err(Errno::AGAIN | Errno::INTR) => Ok(0),
        sent => sent,
    }
}

/// Receives what has come, which may be nothing, into `room`, which is not empty.
/// The end of the stream is the error `PIPE`.
#[inline]
pub(crate) fn receive(socket: impl AsFd, room: &mut [MaybeUninit<u8>]) -> Result<&[u8]> {
    match net::recv(socket, room, RecvFlags::empty()) {
        Ok((_, 0)) => Err(Errno::PIPE),
        Ok(((bytes, _), _)) => Ok(bytes),
        Err(Errno::AGAIN | Errno::INTR) => Ok(&[]),
        Err(errno) => Err(errno),
    }
}

/// Ends the connection even if a forked child or a ring still holds the socket.
pub(crate) fn end(socket: impl AsFd) {
    let _ = net::shutdown(socket, Shutdown::Both);
}

/// Why a connection failed, for a message about its peer.
pub(crate) fn explain(errno: Errno) -> String {
    match errno {
        Errno::PIPE | Errno::CONNRESET => "it closed the connection, so it has probably died".to_owned(),
        Errno::CONNREFUSED => "nothing listens there, so it has died or a firewall is in the way".to_owned(),
        Errno::TIMEDOUT => "its host does not answer (see HEADWAY_LINK_TIMEOUT)".to_owned(),
        _ => Error::from(errno).0,
    }
}
