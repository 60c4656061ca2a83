//! A ring's two queues, and the two ways in which the kernel comes to work on them.
//!
//! An ordinary ring finishes its work by interrupting the thread that submitted it, which would make the
//! program's own system calls fail with `EINTR`. Neither kind here does.
//!
//! A *deferred* ring (`DEFER_TASKRUN`) works only inside its owner's system calls. An arrival raises a flag in shared
//! memory, and the bytes stay in the socket until the owner enters. So the owner's idle poll is one load, and while
//! the owner computes or after it has exited, any other thread may read the same sockets through epoll without
//! disturbing the order of their bytes.
//!
//! A *polling* ring (`SQPOLL`) has a thread in the kernel, which takes submissions and reads sockets by itself.
//! Any thread may use it, with no system call, and none may read those sockets in another way.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use headway_sync::thread_id;
use io_uring::{EnterFlags, IoUring, cqueue, squeue};
use rustix::io::Errno;

use super::owner::Owner;

const SUBMISSIONS: u32 = 128;
/// Room for the outcomes of a full queue of submissions and for all the buffers, twice over.
const COMPLETIONS: u32 = 512;
/// The milliseconds without work after which the kernel's thread sleeps. Waking it takes a system call.
const POLLING_IDLE_MS: u32 = 20;

pub(super) struct Queues {
    pub(super) ring: IoUring,
    pub(super) owner: Owner,
}

impl Queues {
    /// A polling ring if there is a `core` for it, else a deferred one, which needs Linux 6.1.
    pub(super) fn new(core: Option<usize>) -> io::Result<Self> {
        let mut builder = IoUring::builder();
        builder.setup_submit_all().setup_cqsize(COMPLETIONS).dontfork();
        let owner = if let Some(core) = core {
            // Older kernels have polling rings, but cannot be asked whether they have multishot receives.
            Self::new(None)?;
            builder.setup_sqpoll(POLLING_IDLE_MS).setup_sqpoll_cpu(core as u32);
            Owner::Kernel
        } else {
            builder.setup_single_issuer().setup_defer_taskrun().setup_taskrun_flag().setup_r_disabled();
            Owner::unclaimed(Some(thread_id()))
        };
        Ok(Self { ring: builder.build(SUBMISSIONS)?, owner })
    }

    #[inline]
    pub(super) fn is_polling(&self) -> bool {
        matches!(self.owner, Owner::Kernel)
    }

    /// Whether the calling thread may use the ring, which it may come to by asking.
    #[inline]
    pub(super) fn is_mine(&mut self) -> bool {
        // If this fails, so will entering, and the ring is then given up.
        self.owner.admits_caller(|| _ = self.ring.submitter().register_enable_rings())
    }

    /// Whether there are outcomes, or would be after entering.
    #[inline]
    pub(super) fn has_work(&mut self) -> bool {
        if self.is_polling() {
            !self.ring.completion().is_empty() || self.has_overflowed()
        } else {
            let submissions = self.ring.submission();
            submissions.taskrun() || !submissions.is_empty()
        }
    }

    pub(super) fn has_overflowed(&mut self) -> bool {
        self.ring.submission().cq_overflow()
    }

    /// Whether the ring must be entered before the next [`push`](Self::push).
    pub(super) fn is_full(&mut self) -> bool {
        !self.is_polling() && self.ring.submission().is_full()
    }

    /// # Safety
    /// The memory that `entry` refers to must stay valid until its last outcome, or until a deferred ring is dropped.
    pub(super) unsafe fn push(&mut self, entry: &squeue::Entry) {
        if self.is_polling() && self.ring.submission().is_full() {
            self.settle();
        }
        // SAFETY: the caller's promise.
        unsafe { self.ring.submission().push(entry) }.expect("the caller has made room");
    }

    /// Has the kernel take the submissions. If it `receives`, a deferred ring also reads the sockets that are ready.
    /// `sends` of the submissions must end at once.
    pub(super) fn enter(&mut self, sends: usize, receives: bool) -> Result<(), Errno> {
        if self.is_polling() {
            // That is a system call only to wake the kernel's thread, or to fetch what has overflowed.
            // The thread owns the sockets whatever the answer is, so the next call just tries again.
            if !self.ring.submission().is_empty() || self.has_overflowed() {
                let _ = self.ring.submit();
            }
            return Ok(());
        }
        let count = self.ring.submission().len() as u32;
        // From Linux 6.13 on, a pass reads only 20 sockets, or as many as the outcomes that it is asked to wait for.
        let (awaited, flags) = if receives { (sends as u32, EnterFlags::GETEVENTS.bits()) } else { (0, 0) };
        // SAFETY: no argument is passed. The call does not wait, since the sends give that many outcomes.
        let entered = unsafe { self.ring.submitter().enter::<libc::sigset_t>(count, awaited, flags, None) };
        match entered.err().and_then(|error| Errno::from_io_error(&error)) {
            None | Some(Errno::INTR | Errno::BUSY) => Ok(()),
            Some(errno) => Err(errno),
        }
    }

    /// Whether a deferred ring has submissions that the kernel has not taken.
    pub(super) fn has_leftovers(&mut self) -> bool {
        !self.is_polling() && !self.ring.submission().is_empty()
    }

    /// Waits until a polling ring's thread has taken all submissions, and so has looked up their descriptors.
    pub(super) fn settle(&mut self) {
        while self.is_polling() && !self.ring.submission().is_empty() {
            let _ = self.ring.submit();
            std::thread::yield_now();
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<cqueue::Entry> {
        self.ring.completion().next()
    }
}

impl AsFd for Queues {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the ring keeps its descriptor open.
        unsafe { BorrowedFd::borrow_raw(self.ring.as_raw_fd()) }
    }
}
