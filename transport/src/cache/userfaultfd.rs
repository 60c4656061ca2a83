//! The calls of userfaultfd that monitor memory and leave its page faults alone.
//!
//! Memory is monitored in write-protect mode, and no page is ever protected. So no fault comes here, neither the
//! program's nor the kernel's. The mode for missing pages would fail a `read` into a fresh page.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use linux_raw_sys::{general as sys, ioctl as request};
use rustix::io::Errno;
use rustix::mm::{UserfaultfdFlags, userfaultfd};

use super::log::Change;

/// What the kernel says of a range at this moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It lies in one mapping that some userfaultfd monitors, and every change so far has been read from this one.
    Monitored,
    /// It does not lie in one such mapping.
    Unmonitored,
    /// A thread has begun to change monitored memory, here or elsewhere, and has not yet seen its event read.
    Changing,
}

pub struct Userfaultfd(OwnedFd);

fn range(pages: &Range<usize>) -> sys::uffdio_range {
    sys::uffdio_range { start: pages.start as u64, len: pages.len() as u64 }
}

impl Userfaultfd {
    pub fn open() -> io::Result<Self> {
        let unprivileged = UserfaultfdFlags::from_bits_retain(sys::UFFD_USER_MODE_ONLY);
        let flags = UserfaultfdFlags::CLOEXEC | UserfaultfdFlags::NONBLOCK | unprivileged;
        // SAFETY: nothing here fills, moves or protects a page.
        let opened = Self(unsafe { userfaultfd(flags) }?);
        let events =
            sys::UFFD_FEATURE_EVENT_UNMAP | sys::UFFD_FEATURE_EVENT_REMAP | sys::UFFD_FEATURE_EVENT_REMOVE;
        // This feature is not used. It came with Linux 5.19, which is the first that never copies a pinned page on a
        // write, as it might after `mprotect`, with no event.
        let features = u64::from(events | sys::UFFD_FEATURE_WP_HUGETLBFS_SHMEM);
        // SAFETY: the request takes this structure.
        unsafe {
            opened
                .ask(request::UFFDIO_API, sys::uffdio_api { api: sys::UFFD_API.into(), features, ioctls: 0 })
        }?;
        Ok(opened)
    }

    /// # Safety
    /// `request` must take a `T`, and change no memory but that.
    unsafe fn ask<T>(&self, request: u32, mut argument: T) -> io::Result<()> {
        // SAFETY: the caller's promise.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request as _, &raw mut argument) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Monitors `pages`. It fails if another userfaultfd does.
    pub fn register(&self, pages: &Range<usize>) -> io::Result<()> {
        let mode = sys::UFFDIO_REGISTER_MODE_WP.into();
        // SAFETY: the request takes this structure.
        unsafe {
            self.ask(request::UFFDIO_REGISTER, sys::uffdio_register { range: range(pages), mode, ioctls: 0 })
        }
    }

    /// In some kernels this also ends the monitoring by another userfaultfd.
    pub fn unregister(&self, pages: &Range<usize>) -> io::Result<()> {
        // SAFETY: the request takes this structure.
        unsafe { self.ask(request::UFFDIO_UNREGISTER, range(pages)) }
    }

    /// How `pages` of anonymous memory stand. It takes the same time for any number.
    pub fn standing(&self, pages: &Range<usize>) -> Standing {
        // Only shared memory can be continued, so the request fails. The error tells how far its checks came.
        let argument = sys::uffdio_continue { range: range(pages), mode: 0, mapped: 0 };
        // SAFETY: the request takes this structure.
        match unsafe { self.ask(request::UFFDIO_CONTINUE, argument) }.map_err(|why| why.raw_os_error()) {
            Err(Some(libc::EINVAL)) => Standing::Monitored,
            Err(Some(libc::EAGAIN)) => Standing::Changing,
            _ => Standing::Unmonitored,
        }
    }

    /// Takes the next event, which lets the thread that caused it go on. With none, the change is empty.
    pub fn take(&self) -> Result<Change, Errno> {
        let mut bytes = [0_u8; size_of::<sys::uffd_msg>()];
        match rustix::io::read(&self.0, &mut bytes) {
            Ok(_) => {}
            Err(Errno::AGAIN | Errno::INTR) => return Ok(Change::default()),
            Err(errno) => return Err(errno),
        }
        // SAFETY: the structure and all views of its union are plain numbers.
        let (event, moved, removed) = unsafe {
            let message = bytes.as_ptr().cast::<sys::uffd_msg>().read_unaligned();
            (u32::from(message.event), message.arg.remap, message.arg.remove)
        };
        let (start, end) = match event {
            sys::UFFD_EVENT_REMAP => (moved.from, moved.from + moved.len),
            _ => (removed.start, removed.end),
        };
        Ok(Change { pages: start as usize..end as usize, is_discard: event == sys::UFFD_EVENT_REMOVE })
    }
}

impl AsFd for Userfaultfd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
