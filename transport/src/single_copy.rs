//! Single copies between address spaces, which count only while their owner stands behind its memory.
//!
//! A process id outlives the program that exposed a buffer: the process may call `exec`, give its buffers back
//! as it abandons the job, or end and leave its id to another. So an owner keeps a *witness*, a page at a
//! random address that holds that address, for as long as its exposures are good. One system call works on one
//! address space and takes its ranges in order. A read ends at the witness, and so proves that the owner stood
//! by until then. A write begins there, and so faults before it can harm another program.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

use crate::random::random;
use crate::region::{Access, Key, Region};

/// The most bytes for one system call, which stops a little under 2 GiB.
const MOST: usize = 1 << 30;
/// Above executables and heaps with fixed addresses, and below those that the kernel places.
const ADDRESSES: std::ops::Range<usize> = 1 << 40..1 << 46;
const WORD: usize = size_of::<usize>();

/// Stands behind the memory that this process exposes, until it is dropped.
pub(crate) struct Witness(usize);

impl Witness {
    pub fn new() -> Option<Self> {
        let hint = (ADDRESSES.start + random::<usize>().ok()? % ADDRESSES.len()) & !0xFFFF;
        let (hint, access) = (std::ptr::without_provenance_mut(hint), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the address is only a hint, so no mapping is replaced.
        let page = unsafe { mmap_anonymous(hint, 2 * WORD, access, MapFlags::PRIVATE) }.ok()?;
        let witness = Self(page.expose_provenance());
        witness.word().store(witness.0, SeqCst);
        Some(witness)
    }

    fn word(&self) -> &AtomicUsize {
        // SAFETY: the page is mapped while this lives.
        unsafe { &*std::ptr::with_exposed_provenance(self.0) }
    }

    /// The key by which a peer copies to or from `start`.
    pub fn key(&self, start: *mut u8) -> Key {
        Key([start.expose_provenance() as u64, self.0 as u64])
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // A reader may have pinned the page already, and would not notice the unmapping.
        self.word().swap(0, SeqCst);
        // SAFETY: `new` mapped it, and nothing here refers to it any more.
        let _ = unsafe { munmap(std::ptr::with_exposed_provenance_mut(self.0), 2 * WORD) };
    }
}

/// A copy between this process and a peer's memory, for the caller to run.
#[derive(Debug)]
pub struct Copy {
    pub(crate) pid: i32,
    pub(crate) access: Access,
    pub(crate) local: Region,
    /// From the peer's [`Witness::key`].
    pub(crate) key: Key,
    pub(crate) offset: usize,
    /// Set when the kernel forbids such copies with this peer, so that none is tried again.
    pub(crate) forbidden: Arc<AtomicBool>,
}

fn range(start: *mut c_void, len: usize) -> libc::iovec {
    libc::iovec { iov_base: start, iov_len: len }
}

impl Copy {
    /// Copies, and tells whether all bytes went while the peer stood behind its memory. If not, the local bytes
    /// of a read mean nothing, and all must be sent in frames.
    ///
    /// # Safety
    /// The local memory must still be as the transfer promised.
    #[must_use]
    pub unsafe fn run(&self) -> bool {
        // SAFETY: the caller's promise.
        (0..self.local.len).step_by(MOST).all(|done| unsafe { self.run_part(done) })
    }

    unsafe fn run_part(&self, done: usize) -> bool {
        let ([start, witness], len) = (self.key.0.map(|word| word as usize), MOST.min(self.local.len - done));
        let there = |address: usize, len| range(std::ptr::without_provenance_mut(address), len);
        let mut word = 0_usize;
        let (bytes, own_word) =
            (range(self.local.start.wrapping_add(done).cast(), len), range((&raw mut word).cast(), WORD));
        let remote = there(start.wrapping_add(self.offset).wrapping_add(done), len);
        // SAFETY: the caller's promise covers `bytes`, and `word` is this function's own.
        let moved = unsafe {
            match self.access {
                Access::Read => {
                    let (local, remote) = ([bytes, own_word], [remote, there(witness, WORD)]);
                    libc::process_vm_readv(self.pid, local.as_ptr(), 2, remote.as_ptr(), 2, 0)
                }
                Access::Write => {
                    let (local, remote) =
                        ([own_word, bytes], [there(witness.wrapping_add(WORD), WORD), remote]);
                    libc::process_vm_writev(self.pid, local.as_ptr(), 2, remote.as_ptr(), 2, 0)
                }
            }
        };
        // A bad address says nothing of other buffers: it may be a device's memory.
        if moved < 0 && std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT) {
            self.forbidden.store(true, Relaxed);
        }
        moved == (len + WORD) as isize && (self.access == Access::Write || word == witness)
    }
}

/// Whether the kernel lets this process make single copies at all.
pub(crate) fn is_allowed() -> bool {
    let (mut from, mut to) = (1, 0);
    // SAFETY: both bytes are this function's own.
    Witness::new().is_some_and(|witness| unsafe { within(&witness, Access::Read, &mut to, &mut from).run() })
}

/// A copy of one byte inside this process.
fn within(witness: &Witness, access: Access, local: &mut u8, remote: &mut u8) -> Copy {
    let (pid, local) = (rustix::process::getpid().as_raw_pid(), Region { start: local, len: 1 });
    Copy { pid, access, local, key: witness.key(remote), offset: 0, forbidden: Arc::default() }
}

#[cfg(all(test, not(loom)))]
#[test]
fn a_copy_counts_only_while_its_witness_stands() {
    for access in [Access::Read, Access::Write] {
        let (witness, mut local, mut remote) = (Witness::new().unwrap(), 1, 2);
        // SAFETY: both bytes outlive each copy.
        unsafe {
            assert!(within(&witness, access, &mut local, &mut remote).run());
            assert_eq!(local, remote);
            (local, remote) = (3, 4);
            let late = within(&witness, access, &mut local, &mut remote);
            drop(witness);
            assert!(!late.run() && !late.forbidden.load(Relaxed));
        }
        assert_eq!(remote, 4);
    }
}
