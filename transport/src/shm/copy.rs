//! Single copies between address spaces.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Access, Region};

/// A copy between this process and a peer's memory, for the caller to run.
#[derive(Debug)]
pub struct Copy {
    pub(super) pid: i32,
    pub(super) access: Access,
    pub(super) local: Region,
    pub(super) remote: usize,
    /// Set when the kernel forbids such copies with this peer, so that none is tried again.
    pub(super) forbidden: Arc<AtomicBool>,
}

impl Copy {
    /// Copies, and tells whether all bytes went. If not, they must all be sent in frames.
    ///
    /// # Safety
    /// The memory on both sides must still be as the transfer promised.
    #[must_use]
    pub unsafe fn run(&self) -> bool {
        let copy = match self.access {
            Access::Read => libc::process_vm_readv,
            Access::Write => libc::process_vm_writev,
        };
        let mut done = 0;
        // One call moves a little under 2 GiB.
        while done < self.local.len {
            let iov_len = self.local.len - done;
            let local = libc::iovec { iov_base: self.local.start.wrapping_add(done).cast(), iov_len };
            let remote =
                libc::iovec { iov_base: std::ptr::without_provenance_mut(self.remote + done), iov_len };
            // SAFETY: the caller's promise.
            match usize::try_from(unsafe { copy(self.pid, &local, 1, &remote, 1, 0) }) {
                Ok(moved @ 1..) => done += moved,
                _ => {
                    // A bad address says nothing of other buffers: it may be a device's memory.
                    if std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT) {
                        self.forbidden.store(true, Relaxed);
                    }
                    return false;
                }
            }
        }
        true
    }
}
