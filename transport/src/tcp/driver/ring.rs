//! io_uring: one multishot receive for each frame connection, into provided buffers.
//!
//! An ordinary ring finishes its work by interrupting the thread that submitted it, which would make the
//! program's own system calls fail with `EINTR`. This ring defers its work (`DEFER_TASKRUN`): an arrival
//! only raises a flag in shared memory, and the bytes stay in the socket until the ring's owner enters it.
//! So the owner's idle poll is one load, and while the owner computes or after it has exited, any other
//! thread may read the same sockets through epoll without disturbing the order of their bytes.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::RawFd;

use headway_sync::thread_id;
use io_uring::types::Fd;
use io_uring::{EnterFlags, IoUring, cqueue, opcode, squeue};
use rustix::io::Errno;
use rustix::thread::{Pid, gettid};

use super::buffers::{self, Buffers};

const SUBMISSIONS: u32 = 64;
const COMPLETIONS: u32 = 256;

/// How many polls in a row make a thread the owner if the ring's maker has not polled: more than a
/// helper thread makes in passing.
const CLAIM: u32 = 2000;

/// The token of cancellations, whose own outcome does not matter.
const CANCEL: u64 = u64::MAX;

/// What to do with a descriptor.
#[derive(Clone, Copy, Debug)]
pub(super) enum Task {
    /// Receive all that comes.
    Receive(RawFd),
    /// Say whenever it is readable.
    Notice(RawFd),
}

/// The outcome of a task.
pub(super) enum Done<'a> {
    /// Bytes, or the error that ended the stream, as `socket::receive` gives them.
    Received(Result<&'a [u8], Errno>),
    Noticed,
}

#[derive(Default)]
struct Slot {
    wanted: Option<Task>,
    in_kernel: bool,
}

enum Owner {
    Unclaimed { maker: usize, last: usize, streak: u32 },
    Thread { id: usize, tid: Pid },
}

pub(super) struct Ring {
    ring: IoUring,
    buffers: Buffers,
    owner: Owner,
    slots: BTreeMap<u64, Slot>,
    /// The slots where the kernel may not be doing what is wanted. Only the owner can change that.
    stale: Vec<u64>,
}

impl Ring {
    /// Fails where io_uring is forbidden, or older than Linux 6.1.
    pub(super) fn new() -> io::Result<Self> {
        let ring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .setup_r_disabled()
            .setup_submit_all()
            .setup_cqsize(COMPLETIONS)
            .dontfork()
            .build(SUBMISSIONS)?;
        // SAFETY: both become fields of one value.
        let buffers = unsafe { Buffers::provide(&ring) }?;
        let owner = Owner::Unclaimed { maker: thread_id(), last: 0, streak: 0 };
        Ok(Self { ring, buffers, owner, slots: BTreeMap::new(), stale: Vec::new() })
    }

    /// A ring with the same tasks and no owner yet.
    pub(super) fn successor(&self) -> io::Result<Self> {
        let mut ring = Self::new()?;
        ring.owner = Owner::Unclaimed { maker: 0, last: 0, streak: 0 };
        self.slots.iter().for_each(|(&token, slot)| ring.set(token, slot.wanted));
        Ok(ring)
    }

    /// Starts or ends the task of `token`. Its descriptor must stay open for as long as it is wanted.
    pub(super) fn set(&mut self, token: u64, wanted: Option<Task>) {
        let slot = self.slots.entry(token).or_default();
        slot.wanted = wanted;
        if wanted.is_none() && !slot.in_kernel {
            self.slots.remove(&token);
            self.stale.retain(|&other| other != token);
        } else if !self.stale.contains(&token) {
            self.stale.push(token);
        }
    }

    /// Whether the calling thread is the owner, which it may become by asking.
    #[inline]
    pub(super) fn is_mine(&mut self) -> bool {
        match self.owner {
            Owner::Thread { id, .. } => id == thread_id(),
            Owner::Unclaimed { .. } => self.claim(),
        }
    }

    fn claim(&mut self) -> bool {
        let Owner::Unclaimed { maker, last, streak } = &mut self.owner else { return false };
        let id = thread_id();
        *streak = if std::mem::replace(last, id) == id { streak.saturating_add(1) } else { 0 };
        if id != *maker && *streak < CLAIM {
            return false;
        }
        // If this fails, so will entering, and the ring is then given up.
        let _ = self.ring.submitter().register_enable_rings();
        self.owner = Owner::Thread { id, tid: gettid() };
        true
    }

    /// Whether the owner has exited, so that nobody can enter the ring again.
    pub(super) fn is_orphaned(&self) -> bool {
        let Owner::Thread { tid, .. } = self.owner else { return false };
        // SAFETY: signal 0 only asks whether the thread exists.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), tid.as_raw_pid(), 0) != 0 }
    }

    #[inline]
    pub(super) fn has_work(&mut self) -> bool {
        self.ring.submission().taskrun() || !self.stale.is_empty()
    }

    /// Does the owner's work, and reports all of it: bytes left in the ring could be overtaken.
    pub(super) fn run(&mut self, report: &mut dyn FnMut(u64, Done)) -> Result<(), Errno> {
        let room = SUBMISSIONS as usize - self.ring.submission().len();
        for _ in 0..room {
            let Some(token) = self.stale.pop() else { break };
            if let Some(entry) = self.entry_for(token) {
                // SAFETY: the entry refers to no memory but the provided buffers.
                unsafe { self.ring.submission().push(&entry) }.expect("the loop counts the room");
            }
        }
        loop {
            let count = self.ring.submission().len() as u32;
            let flags = EnterFlags::GETEVENTS.bits();
            // SAFETY: no argument is passed, and the call does not wait.
            let entered = unsafe { self.ring.submitter().enter::<libc::sigset_t>(count, 0, flags, None) };
            while let Some(entry) = { self.ring.completion().next() } {
                self.finish(&entry, report);
            }
            match entered.err().and_then(|error| Errno::from_io_error(&error)) {
                Some(Errno::INTR | Errno::BUSY) => {}
                Some(errno) => return Err(errno),
                None if self.ring.submission().cq_overflow() => {}
                None => return Ok(()),
            }
        }
    }

    fn entry_for(&mut self, token: u64) -> Option<squeue::Entry> {
        let slot = self.slots.get_mut(&token)?;
        let entry = match (slot.wanted, slot.in_kernel) {
            (Some(Task::Receive(fd)), false) => opcode::RecvMulti::new(Fd(fd), buffers::GROUP).build(),
            (Some(Task::Notice(fd)), false) => opcode::PollAdd::new(Fd(fd), libc::POLLIN as u32).build(),
            (None, true) => return Some(opcode::AsyncCancel::new(token).build().user_data(CANCEL)),
            _ => return None,
        };
        slot.in_kernel = true;
        Some(entry.user_data(token))
    }

    fn finish(&mut self, entry: &cqueue::Entry, report: &mut dyn FnMut(u64, Done)) {
        let (token, result) = (entry.user_data(), entry.result());
        if let Some(id) = cqueue::buffer_select(entry.flags()) {
            self.buffers.lend(id, result.max(0) as usize, |bytes| report(token, Done::Received(Ok(bytes))));
        }
        if cqueue::more(entry.flags()) {
            return;
        }
        let Some(slot) = self.slots.get_mut(&token) else { return };
        slot.in_kernel = false;
        let wanted = slot.wanted;
        match (wanted, -result) {
            (Some(Task::Notice(_)), _) => report(token, Done::Noticed),
            // The receive has only paused, for want of buffers or of room for its outcome.
            (_, ..0 | libc::ENOBUFS | libc::ECANCELED | libc::EAGAIN | libc::EINTR) => {}
            (_, 0) => report(token, Done::Received(Err(Errno::PIPE))),
            (_, errno) => report(token, Done::Received(Err(Errno::from_raw_os_error(errno)))),
        }
        self.set(token, wanted);
    }
}
