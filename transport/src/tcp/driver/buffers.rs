//! The buffers that a ring's receives fill.

use std::io;
use std::sync::atomic::{AtomicU16, Ordering};

use io_uring::IoUring;
use io_uring::types::BufRingEntry;
use memmap2::{MmapOptions, MmapRaw};

/// The number that receives give to draw on these buffers.
pub(super) const GROUP: u16 = 0;

/// A power of two, as the kernel requires. Every arrival takes one at least, so this many can be read at once.
const COUNT: u16 = 128;
const SIZE: usize = 16 << 10;
/// How many must have been used before it is worth writing the list again.
const REWIND: u16 = 4;
/// The room for the list of free buffers, at the start of the mapping.
const LIST: usize = 4 << 10;

/// Bytes that receives have put in a buffer, or in several adjacent ones.
#[derive(Clone, Copy)]
pub(super) struct Filled {
    first: u16,
    count: u16,
    len: usize,
}

impl Filled {
    pub(super) fn new(id: u16, len: usize) -> Self {
        Self { first: id, count: 1, len: len.min(SIZE) }
    }

    /// Takes `next` in, if it starts where these bytes end.
    pub(super) fn append(&mut self, next: Self) -> bool {
        let joins = self.len == usize::from(self.count) * SIZE && self.first + self.count == next.first;
        if joins {
            (self.count, self.len) = (self.count + next.count, self.len + next.len);
        }
        joins
    }
}

pub(super) struct Buffers {
    memory: MmapRaw,
    /// How many buffers have ever been listed as free.
    tail: u16,
    /// What that was when buffer 0 was last first in the list.
    rewound: u16,
}

impl Buffers {
    /// # Safety
    /// No receive of `ring` may run after the result is dropped.
    pub(super) unsafe fn provide(ring: &IoUring) -> io::Result<Self> {
        let memory = MmapOptions::new().len(LIST + usize::from(COUNT) * SIZE).map_anon()?.into();
        let mut buffers = Self { memory, tail: 0, rewound: COUNT };
        let list = buffers.memory.as_ptr().addr() as u64;
        // SAFETY: the list is page-aligned with room for `COUNT` entries, and lives as the caller promised.
        unsafe { ring.submitter().register_buf_ring_with_flags(list, COUNT, GROUP, 0) }?;
        (0..COUNT).for_each(|id| buffers.free(id));
        Ok(buffers)
    }

    fn start(&self, id: u16) -> *mut u8 {
        assert!(id < COUNT);
        self.memory.as_mut_ptr().wrapping_add(LIST + usize::from(id) * SIZE)
    }

    /// Lends `read` the bytes, and gives their buffers back.
    pub(super) fn lend(&mut self, Filled { first, count, len }: Filled, read: impl FnOnce(&[u8])) {
        assert!(first + count <= COUNT);
        // SAFETY: the bytes are within the mapping, and the kernel leaves a buffer alone until it is freed.
        read(unsafe { std::slice::from_raw_parts(self.start(first), len) });
        (first..first + count).for_each(|id| self.free(id));
    }

    /// Lists the buffers from the first again, so that light traffic keeps to a few, which stay in the cache.
    ///
    /// # Safety
    /// All must have been given back, and the kernel must not be receiving.
    pub(super) unsafe fn rewind(&mut self) {
        if self.tail.wrapping_sub(self.rewound) >= REWIND {
            self.tail = self.tail.wrapping_sub(COUNT);
            (0..COUNT).for_each(|id| self.free(id));
            self.rewound = self.tail;
        }
    }

    fn free(&mut self, id: u16) {
        let list = self.memory.as_mut_ptr().cast::<BufRingEntry>();
        // SAFETY: the entry is in the list, and past its tail. Of such entries the kernel reads only that tail.
        let entry = unsafe { &mut *list.add(usize::from(self.tail % COUNT)) };
        entry.set_addr(self.start(id).addr() as u64);
        entry.set_len(SIZE as u32);
        entry.set_bid(id);
        self.tail = self.tail.wrapping_add(1);
        // SAFETY: the tail is an aligned word of the first entry, which the setters above leave alone.
        unsafe { AtomicU16::from_ptr(BufRingEntry::tail(list).cast_mut()) }
            .store(self.tail, Ordering::Release);
    }
}
