//! The buffers that a ring's receives fill.

use std::io;
use std::sync::atomic::{AtomicU16, Ordering};

use io_uring::IoUring;
use io_uring::types::BufRingEntry;
use memmap2::{MmapOptions, MmapRaw};

/// The number that receives give to draw on these buffers.
pub(super) const GROUP: u16 = 0;

/// A power of two, as the kernel requires.
const COUNT: u16 = 32;
const SIZE: usize = 32 << 10;
/// The room for the list of free buffers, at the start of the mapping.
const LIST: usize = 4 << 10;

pub(super) struct Buffers {
    memory: MmapRaw,
    /// How many buffers have ever been listed as free.
    tail: u16,
}

impl Buffers {
    /// # Safety
    /// Nobody may enter `ring` after the result is dropped.
    pub(super) unsafe fn provide(ring: &IoUring) -> io::Result<Self> {
        let memory = MmapOptions::new().len(LIST + usize::from(COUNT) * SIZE).map_anon()?.into();
        let mut buffers = Self { memory, tail: 0 };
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

    /// Lends `read` the `len` bytes that a receive put in buffer `id`, and gives the buffer back.
    pub(super) fn lend(&mut self, id: u16, len: usize, read: impl FnOnce(&[u8])) {
        // SAFETY: the bytes are within the mapping, and the kernel leaves a buffer alone until it is freed.
        read(unsafe { std::slice::from_raw_parts(self.start(id), len.min(SIZE)) });
        self.free(id);
    }

    fn free(&mut self, id: u16) {
        let list = self.memory.as_mut_ptr().cast::<BufRingEntry>();
        // SAFETY: the entry is in the list, which the kernel reads only while this process enters the ring.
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
