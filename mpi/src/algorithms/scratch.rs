//! Working memory: on the stack when it is small, and kept between calls when it is large.

use std::alloc::{self, Layout};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use headway_engine::Buffer;

use super::call::Call;
use crate::lock;

/// A place in memory that a collective works on, from whichever thread advances it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(pub *mut u8);

// SAFETY: an address only names memory. Whoever runs a collective vouches for that memory.
unsafe impl Send for Address {}
// SAFETY: as above.
unsafe impl Sync for Address {}

impl Address {
    /// The place `bytes` further on. It wraps, since a type may give absolute addresses from null.
    #[inline(always)]
    pub(super) fn offset(self, bytes: isize) -> Self {
        Self(self.0.wrapping_offset(bytes))
    }
}

/// All working memory starts on a cache line.
pub(super) const ALIGN: usize = 64;
const INLINE: usize = 512;
/// From this size the allocator may hand pages back to the kernel, to fault them in again next time.
const KEPT_FROM: usize = 64 << 10;
const KEPT_AT_MOST: usize = 16 << 20;

/// Blocks that earlier collectives are done with, oldest first.
static KEPT: Mutex<Vec<Block>> = Mutex::new(Vec::new());

/// Uninitialised memory, valid while this stays where it is. Every message into or out of it must be
/// waited for before it is dropped.
#[repr(C, align(64))]
pub(super) struct Scratch {
    inline: UnsafeCell<MaybeUninit<[u8; INLINE]>>,
    block: Option<Block>,
}

impl Scratch {
    #[inline(always)]
    pub fn new() -> Self {
        Self { inline: UnsafeCell::new(MaybeUninit::uninit()), block: None }
    }

    /// Makes room for `len` bytes, in place of any room made before. If there is none, `call`
    /// [starves](Call::starve), and goes on with an address that it will not use.
    #[inline(always)]
    pub fn reserve(&mut self, call: &Call<'_>, len: usize) -> Address {
        if len <= INLINE { Address(self.inline.get().cast()) } else { self.allocate(call, len) }
    }

    /// [`reserve`](Self::reserve), as a buffer.
    #[inline]
    pub fn bytes(&mut self, call: &Call<'_>, len: usize) -> Buffer {
        Buffer::contiguous(self.reserve(call, len).0, len)
    }

    fn allocate(&mut self, call: &Call<'_>, len: usize) -> Address {
        let block = Block::kept(len).or_else(|| Block::new(len));
        #[cfg(test)]
        let block = block.filter(|_| !call.team.probe.refuses_memory(len));
        let Some(block) = block else {
            call.starve(len);
            return Address(std::ptr::null_mut());
        };
        self.block.insert(block).aligned()
    }
}

impl Drop for Scratch {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            block.keep();
        }
    }
}

/// Heap memory, aligned by hand because the allocator's aligned path is several times slower.
struct Block {
    start: Address,
    layout: Layout,
}

impl Block {
    fn new(len: usize) -> Option<Self> {
        let layout = Layout::array::<u8>(len.checked_add(ALIGN)?).ok()?;
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc(layout) };
        (!start.is_null()).then(|| Self { start: Address(start), layout })
    }

    fn len(&self) -> usize {
        self.layout.size() - ALIGN
    }

    fn aligned(&self) -> Address {
        Address(self.start.0.map_addr(|start| start.next_multiple_of(ALIGN)))
    }

    fn kept(len: usize) -> Option<Self> {
        if len < KEPT_FROM {
            return None;
        }
        let mut kept = lock(&KEPT);
        let fitting = (0..kept.len()).filter(|&index| kept[index].len() >= len);
        let best = fitting.min_by_key(|&index| kept[index].len())?;
        Some(kept.remove(best))
    }

    fn keep(self) {
        if (KEPT_FROM..=KEPT_AT_MOST).contains(&self.len()) {
            let mut kept = lock(&KEPT);
            kept.push(self);
            while kept.iter().map(Block::len).sum::<usize>() > KEPT_AT_MOST {
                kept.remove(0);
            }
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it came from `alloc` with this layout.
        unsafe { alloc::dealloc(self.start.0, self.layout) }
    }
}
