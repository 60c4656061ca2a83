//! Memory that some processes of a host map together, apart from the segment.
//!
//! It is a memfd, so the size of `/dev/shm` does not matter, and it goes when its last mapping does.

use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::{NonNull, null_mut};

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, ftruncate, memfd_create};
use rustix::io::retry_on_intr;
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use rustix::process::{Resource, getrlimit};

use super::socket::{Socket, Ticket};
use super::spare::spare_memory;
use crate::Error;

/// So much is allocated between two looks at what the host has left, which other processes are taking too.
const STEP: usize = 32 << 20;
/// Less than this is not worth a look.
const LITTLE: usize = 1 << 20;

/// The memory, before it is mapped.
pub struct Block(OwnedFd);

/// The kernel grants memory that it does not have, and then kills a process. So it is asked first.
fn require(len: usize) -> Result<(), Error> {
    match (len >= LITTLE).then(spare_memory).flatten().filter(|&spare| spare < len) {
        None => Ok(()),
        Some(spare) => Err(Error(format!(
            "{} MiB of memory are needed on this host, and {} MiB are available; use less, or more hosts",
            len >> 20,
            spare >> 20
        ))),
    }
}

/// The kernel would round a length up by itself, but qemu-user does not for pages larger than its host's.
fn in_pages(len: usize) -> usize {
    len.checked_next_multiple_of(rustix::param::page_size()).unwrap_or(len)
}

impl Block {
    /// `len` zeros, if the host has that much memory. None of it is [reserved](Self::reserve) yet.
    pub fn create(len: usize) -> Result<Self, Error> {
        require(len)?;
        let len = in_pages(len);
        // Past this limit the kernel would send SIGXFSZ.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < len as u64) {
            return Err(Error(format!("{len} bytes of shared memory are over `ulimit -f`; raise that")));
        }
        let made = memfd_create("headway-block", MemfdFlags::CLOEXEC)
            .and_then(|fd| retry_on_intr(|| ftruncate(&fd, len as u64)).map(|()| Self(fd)));
        made.map_err(Error::while_trying("create shared memory"))
    }

    /// Puts memory behind `range`, near this thread's core, so that its lack is an error here and not SIGBUS later.
    pub fn reserve(&self, range: Range<usize>) -> Result<(), Error> {
        range.clone().step_by(STEP).try_for_each(|from| {
            require(range.end - from)?;
            // A signal undoes the call that it interrupts, so a long one might never end under a profiler.
            (from..range.end.min(from + STEP)).step_by(LITTLE).try_for_each(|from| {
                let len = LITTLE.min(range.end - from) as u64;
                retry_on_intr(|| fallocate(&self.0, FallocateFlags::empty(), from as u64, len))
                    .map_err(Error::while_trying("allocate shared memory"))
            })
        })
    }

    /// Maps its `len` bytes at a multiple of `alignment`, which is a power of two and a page or more.
    pub fn map(&self, len: usize, alignment: usize) -> Result<Mapping, Error> {
        let (len, slack) = (in_pages(len), alignment - rustix::param::page_size());
        let (access, whole) = (ProtFlags::READ | ProtFlags::WRITE, len.saturating_add(slack));
        // SAFETY: the kernel chooses the first place, and the second mapping replaces a part of the first.
        let mapped = unsafe {
            let own =
                |room: *mut c_void| Mapping { room: NonNull::new_unchecked(room.cast()), whole, alignment };
            if slack == 0 {
                mmap(null_mut(), len, access, MapFlags::SHARED, &self.0, 0).map(own)
            } else {
                mmap_anonymous(null_mut(), whole, ProtFlags::empty(), MapFlags::PRIVATE).map(own).and_then(
                    |mapping| {
                        let flags = MapFlags::SHARED | MapFlags::FIXED;
                        mmap(mapping.start().as_ptr().cast(), len, access, flags, &self.0, 0).map(|_| mapping)
                    },
                )
            }
        };
        mapped.map_err(Error::while_trying("map shared memory"))
    }
}

/// A [`Block`] in this address space.
pub struct Mapping {
    room: NonNull<u8>,
    whole: usize,
    alignment: usize,
}

// SAFETY: the memory belongs to no thread, and only its address is given out.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// `len` zeros at a multiple of `alignment` (a page or more) that no other process is to map, if they are few. They
    /// take one system call.
    pub fn private(len: usize, alignment: usize) -> Option<Self> {
        let whole =
            in_pages(len).checked_add(alignment - rustix::param::page_size()).filter(|&it| it < LITTLE)?;
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::POPULATE);
        // SAFETY: the kernel chooses the place.
        let room = unsafe { mmap_anonymous(null_mut(), whole, access, flags) }.ok()?;
        Some(Self { room: NonNull::new(room.cast())?, whole, alignment })
    }

    /// The block's first byte.
    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: the room has that much to spare.
        unsafe { self.room.add(self.room.addr().get().wrapping_neg() % self.alignment) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `map` mapped it, and whoever uses its address keeps this.
        let _ = unsafe { munmap(self.room.as_ptr().cast(), self.whole) };
    }
}

/// Where a process is given a [`Block`], and gives one from.
pub struct Mailbox {
    socket: Socket,
    ticket: Ticket,
}

impl Mailbox {
    /// The most blocks that one mailbox may have given and that have not been taken.
    pub const UNDER_WAY: usize = 192;

    /// A new one.
    pub fn open() -> Result<Self, Error> {
        let socket = Socket::for_descriptors()?;
        Ok(Self { ticket: socket.ticket()?, socket })
    }

    /// What a giver must know.
    pub fn address(&self) -> [u8; 24] {
        zerocopy::transmute!(self.ticket)
    }

    /// Leaves `block` in the mailbox at `address`.
    pub fn give(&self, block: &Block, address: [u8; 24]) -> Result<(), Error> {
        self.socket.give(zerocopy::transmute!(address), block.0.as_fd())
    }

    /// The block that has been left here. It blocks if there is none.
    pub fn take(&self) -> Result<Block, Error> {
        self.socket.take(self.ticket).map(Block)
    }
}
