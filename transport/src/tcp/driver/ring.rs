//! io_uring: one multishot receive for each frame connection, into provided buffers, and sends in batches.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, RawFd};

use io_uring::types::{CancelBuilder, Fd};
use io_uring::{cqueue, opcode};
use rustix::io::Errno;
use slab::Slab;

use super::buffers::{self, Buffers, Filled};
use super::owner::Owner;
use super::queues::Queues;
use crate::tcp::wire::Outbox;

/// What marks the outcome of a send, beside its place in the table. No token has this bit.
const SEND: u64 = 1 << 62;
/// The token of cancellations, whose own outcome does not matter.
const CANCEL: u64 = SEND - 1;

/// What to do with a descriptor.
#[derive(Clone, Copy, Debug)]
pub(super) enum Task {
    /// Receive all that comes.
    Receive(RawFd),
    /// Say whenever it is readable.
    Notice(RawFd),
}

/// The outcome of a task or a send.
pub(super) enum Done<'a> {
    /// Bytes, or the error that ended the stream, as `socket::receive` gives them.
    Received(Result<&'a [u8], Errno>),
    Noticed,
    /// The outbox, and how much of it the socket took, as `socket::send` tells it.
    Sent(Outbox, Result<usize, Errno>),
}

type Report<'a> = &'a mut dyn FnMut(u64, Done);

#[derive(Default)]
struct Slot {
    wanted: Option<Task>,
    in_kernel: bool,
}

pub(super) struct Ring {
    queues: Queues,
    buffers: Buffers,
    slots: BTreeMap<u64, Slot>,
    /// The slots where the kernel may not be doing what is wanted. Only a user of the ring can change that.
    stale: Vec<u64>,
    /// The outboxes that the kernel may be reading, each with its token.
    sends: Slab<(u64, Outbox)>,
}

impl Ring {
    /// A polling ring on `core`, or else a deferred one. Fails where io_uring is forbidden, or older than Linux 6.1.
    pub(super) fn new(core: Option<usize>) -> io::Result<Self> {
        let queues = Queues::new(core)?;
        // SAFETY: both become fields of one value, whose `drop` ends the receives of a polling ring.
        let buffers = unsafe { Buffers::provide(&queues.ring) }?;
        Ok(Self { queues, buffers, slots: BTreeMap::new(), stale: Vec::new(), sends: Slab::new() })
    }

    /// A deferred ring with the same tasks and no owner yet.
    pub(super) fn successor(&self) -> io::Result<Self> {
        let mut ring = Self::new(None)?;
        ring.queues.owner = Owner::unclaimed(None);
        self.slots.iter().for_each(|(&token, slot)| ring.set(token, slot.wanted));
        Ok(ring)
    }

    /// For a polling ring: what is readable while it has outcomes.
    pub(super) fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.is_polling().then(|| self.queues.as_fd())
    }

    #[inline]
    pub(super) fn is_polling(&self) -> bool {
        self.queues.is_polling()
    }

    /// Whether the calling thread may use the ring, which it may come to by asking.
    #[inline]
    pub(super) fn is_mine(&mut self) -> bool {
        self.queues.is_mine()
    }

    /// Whether nobody can use it again.
    pub(super) fn is_orphaned(&self) -> bool {
        self.queues.owner.has_exited()
    }

    #[inline]
    pub(super) fn has_work(&mut self) -> bool {
        self.queues.has_work() || !self.stale.is_empty()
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
        if self.is_polling() {
            // Another thread may be asleep, and counts on the ring to wake it.
            self.push_stale();
            let _ = self.queues.enter(0, false);
        }
    }

    /// Returns once no submission names a descriptor that the kernel has yet to look up.
    pub(super) fn settle(&mut self) {
        self.queues.settle();
    }

    /// Whether [`submit`](Self::submit) must come before the next send.
    pub(super) fn is_full(&mut self) -> bool {
        self.queues.is_full()
    }

    /// Queues a send of `outbox`, which [`submit`](Self::submit) or [`run`](Self::run) must follow. A deferred ring
    /// sends what the socket takes at once, and a polling ring waits for room.
    pub(super) fn send(&mut self, socket: RawFd, token: u64, outbox: Outbox) {
        let patience = if self.is_polling() { libc::MSG_WAITALL } else { libc::MSG_DONTWAIT };
        let unsent = outbox.unsent();
        let send = opcode::Send::new(Fd(socket), unsent.as_ptr(), unsent.len() as u32);
        let place = self.sends.insert((token, outbox)) as u64;
        // SAFETY: the bytes are on the heap, and the table keeps them until the outcome.
        unsafe {
            self.queues.push(&send.flags(libc::MSG_NOSIGNAL | patience).build().user_data(SEND | place))
        };
    }

    /// Starts the queued sends, and reports nothing but their outcomes, if it has them at once.
    pub(super) fn submit(&mut self, report: Report) -> Result<(), Errno> {
        if self.is_polling() { self.queues.enter(0, false) } else { self.turn(false, report) }
    }

    /// Does all the ring's work, and reports all of it: bytes left in a deferred ring could be overtaken.
    pub(super) fn run(&mut self, report: Report) -> Result<(), Errno> {
        self.push_stale();
        self.turn(true, report)?;
        if !self.is_polling() {
            // SAFETY: a deferred ring receives only while it is entered, and all its outcomes have been taken.
            unsafe { self.buffers.rewind() };
        }
        Ok(())
    }

    /// On an error the ring is of no more use.
    fn turn(&mut self, receives: bool, report: Report) -> Result<(), Errno> {
        loop {
            let entered = self.queues.enter(self.sends.len(), receives);
            self.reap(report);
            if entered.is_err() {
                self.sends.drain().for_each(|(token, outbox)| report(token, Done::Sent(outbox, Ok(0))));
                return entered;
            }
            if !self.queues.has_leftovers() && !self.queues.has_overflowed() {
                return Ok(());
            }
        }
    }

    fn push_stale(&mut self) {
        while !self.queues.is_full()
            && let Some(token) = self.stale.pop()
        {
            let Some(slot) = self.slots.get_mut(&token) else { continue };
            let entry = match (slot.wanted, slot.in_kernel) {
                (Some(Task::Receive(fd)), false) => opcode::RecvMulti::new(Fd(fd), buffers::GROUP).build(),
                (Some(Task::Notice(fd)), false) => opcode::PollAdd::new(Fd(fd), libc::POLLIN as u32).build(),
                (None, true) => opcode::AsyncCancel::new(token).build(),
                _ => continue,
            };
            slot.in_kernel = true;
            // SAFETY: the entry refers to no memory but the provided buffers.
            unsafe { self.queues.push(&entry.user_data(slot.wanted.map_or(CANCEL, |_| token))) };
        }
    }

    /// Reports the outcomes that are there. Bytes of one socket in adjacent buffers are reported together, so that a
    /// frame is seldom cut in two and has to be copied.
    fn reap(&mut self, report: Report) {
        let mut held: Option<(u64, Filled)> = None;
        // A polling ring adds more meanwhile.
        let count = self.queues.ring.completion().len();
        for _ in 0..count {
            let Some(entry) = self.queues.pop() else { break };
            let token = entry.user_data();
            if let Some(id) = cqueue::buffer_select(entry.flags()) {
                let filled = Filled::new(id, entry.result().max(0) as usize);
                if !held.as_mut().is_some_and(|(last, so_far)| *last == token && so_far.append(filled)) {
                    self.deliver(held.replace((token, filled)), report);
                }
            }
            if !cqueue::more(entry.flags()) {
                self.deliver(held.take(), report);
                self.finish(token, entry.result(), report);
            }
        }
        self.deliver(held, report);
    }

    fn deliver(&mut self, held: Option<(u64, Filled)>, report: Report) {
        if let Some((token, filled)) = held {
            self.buffers.lend(filled, |bytes| report(token, Done::Received(Ok(bytes))));
        }
    }

    /// Takes the last outcome of a submission.
    fn finish(&mut self, token: u64, result: i32, report: Report) {
        if token & SEND != 0 {
            let (token, outbox) = self.sends.remove((token ^ SEND) as usize);
            let sent = match -result {
                ..=0 | libc::EAGAIN | libc::EINTR => Ok(result.max(0) as usize),
                errno => Err(Errno::from_raw_os_error(errno)),
            };
            return report(token, Done::Sent(outbox, sent));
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

/// Closing a polling ring does not wait for its thread, which would go on using the buffers and the outboxes.
impl Drop for Ring {
    fn drop(&mut self) {
        self.slots.retain(|_, slot| {
            slot.wanted = None;
            slot.in_kernel
        });
        while self.is_polling() && !(self.slots.is_empty() && self.sends.is_empty()) {
            // SAFETY: the entry refers to no memory.
            unsafe {
                self.queues.push(&opcode::AsyncCancel2::new(CancelBuilder::any()).build().user_data(CANCEL))
            };
            let _ = self.queues.ring.submit_and_wait(1);
            self.reap(&mut |_, _| {});
        }
    }
}
