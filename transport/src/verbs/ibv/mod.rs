//! Thin owning wrappers of libibverbs. They hold no policy.
//!
//! Each object shares ownership of those it was made from, so they are destroyed in an order that the
//! library accepts. Only the classic calls are used, because rdma-sys wraps the extended ones wrongly.

mod completions;
mod device;
mod memory;
mod pair;
mod receives;
mod sys;

use std::ffi::{CStr, c_char, c_int};
use std::io;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;

pub use completions::{Batch, Completion, CompletionQueue};
pub use device::{Device, Event, Gid, GidKind, Port, devices};
pub use memory::{Domain, MemoryWindow, Registration, Rights};
pub use pair::{Local, PairAddress, Path, QueuePair, Remote, Request, Work};
pub use receives::ReceiveQueue;

/// A pointer to one of the library's objects.
struct Handle<T>(NonNull<T>);

// SAFETY: libibverbs objects belong to no thread, and its calls lock what they share.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    /// The result of a call that returns null and sets `errno` when it fails.
    fn new(created: *mut T) -> io::Result<Self> {
        NonNull::new(created).map(Self).ok_or_else(io::Error::last_os_error)
    }

    #[inline(always)]
    fn get(&self) -> *mut T {
        self.0.as_ptr()
    }
}

/// The result of a call that returns an error number. Some providers return -1 and set `errno`.
#[inline(always)]
fn status(code: c_int) -> io::Result<()> {
    match code {
        0 => Ok(()),
        -1 => Err(io::Error::last_os_error()),
        _ => Err(io::Error::from_raw_os_error(code.abs())),
    }
}

/// # Safety
/// `text` must be a C string.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

fn never_block(descriptor: BorrowedFd<'_>) -> io::Result<()> {
    Ok(rustix::io::ioctl_fionbio(descriptor, true)?)
}
