//! Gets a PMI socket from `mpiexec` when the inherited one is gone, as under Python's `subprocess`.

use std::os::fd::{AsFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixStream};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::{descriptors, variables};

/// The descriptor on which `rank` reaches its launcher. It is one that is never open if `mpiexec` refuses a new
/// one, because another process is that rank.
pub(super) fn socket(inherited: i32, rank: u32) -> i32 {
    replacement(inherited, rank).unwrap_or(inherited)
}

fn replacement(inherited: i32, rank: u32) -> Option<i32> {
    let text = std::env::var(variables::LISTENER).ok()?;
    let &[name, secret, number, inode] = &Vec::from_iter(text.split(':'))[..] else { return None };
    // The variable is an outer launcher's if it names another descriptor.
    if number != inherited.to_string() {
        return None;
    }
    // SAFETY: the number is only looked at, and if it is closed the calls say so.
    let inherited = unsafe { BorrowedFd::borrow_raw(inherited) };
    // The number may be another file's by now, or a child of this process may have had the socket replaced.
    let is_intact = rustix::fs::fstat(inherited).is_ok_and(|file| file.st_ino.to_string() == inode)
        && poll(&mut [PollFd::new(&inherited, PollFlags::RDHUP)], Some(&Timespec::default())) != Ok(1);
    (!is_intact).then(|| ask(name, &format!("{secret} {rank}")).map_or(i32::MAX, IntoRawFd::into_raw_fd))
}

/// The request carries the way back, which closes if the launcher refuses or has died.
fn ask(name: &str, request: &str) -> Option<OwnedFd> {
    let ((back, given), sender) = (UnixStream::pair().ok()?, UnixDatagram::unbound().ok()?);
    sender.connect_addr(&SocketAddr::from_abstract_name(name).ok()?).ok()?;
    descriptors::send(&sender, request.as_bytes(), &[given.as_fd()]).ok()?;
    drop(given);
    descriptors::receive(&back, &mut [0]).ok()?.1.pop()
}
