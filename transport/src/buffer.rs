//! The program's memory, as an operation sees it.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use crate::copy::{copy, copy_in};

/// Where the bytes of a message lie when they are not contiguous.
///
/// An `offset` counts packed bytes and may fall anywhere, even inside a primitive value. A message's bytes
/// are unpacked once each, and in order.
pub trait Layout: Send + Sync {
    /// Fills `out` with the packed bytes from `offset` on.
    ///
    /// # Safety
    /// The memory that the layout describes from `base` must be readable over that range.
    unsafe fn pack(&self, base: *const u8, offset: usize, out: &mut [MaybeUninit<u8>]);

    /// Scatters `bytes`, the packed bytes from `offset` on.
    ///
    /// # Safety
    /// The memory that the layout describes from `base` must be writable over that range.
    unsafe fn unpack(&self, base: *mut u8, offset: usize, bytes: &[u8]);
}

/// A layout without so many of its first bytes.
struct Tail(Arc<dyn Layout>, usize);

impl Layout for Tail {
    unsafe fn pack(&self, base: *const u8, offset: usize, out: &mut [MaybeUninit<u8>]) {
        // SAFETY: the caller's promise, for the same bytes.
        unsafe { self.0.pack(base, self.1 + offset, out) }
    }

    unsafe fn unpack(&self, base: *mut u8, offset: usize, bytes: &[u8]) {
        // SAFETY: as above.
        unsafe { self.0.unpack(base, self.1 + offset, bytes) }
    }
}

/// Memory to send from or receive into. Making one is safe; starting an operation on it is not.
#[derive(Clone)]
pub struct Buffer {
    base: *mut u8,
    len: usize,
    layout: Option<Arc<dyn Layout>>,
}

// SAFETY: a buffer only describes memory. Whoever starts an operation vouches for that memory, for
// any thread that drives progress.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// `len` bytes from `base`, which may be null if `len` is 0.
    #[inline(always)]
    pub fn contiguous(base: *const u8, len: usize) -> Self {
        Self { base: base.cast_mut(), len, layout: None }
    }

    /// `len` packed bytes that `layout` places relative to `base`.
    #[inline]
    pub fn scattered(base: *const u8, len: usize, layout: Arc<dyn Layout>) -> Self {
        Self { base: base.cast_mut(), len, layout: Some(layout) }
    }

    /// Its packed bytes in `range`.
    #[inline]
    pub fn part(&self, range: Range<usize>) -> Self {
        assert!(range.end <= self.len);
        match &self.layout {
            None => Self::contiguous(self.base.wrapping_add(range.start), range.len()),
            Some(layout) if range.start == 0 => Self::scattered(self.base, range.end, layout.clone()),
            Some(layout) => {
                Self::scattered(self.base, range.len(), Arc::new(Tail(layout.clone(), range.start)))
            }
        }
    }

    /// No bytes.
    #[inline(always)]
    pub fn empty() -> Self {
        Self::contiguous(std::ptr::null(), 0)
    }

    /// The number of packed bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The first byte, if the bytes are contiguous.
    #[inline(always)]
    pub fn start(&self) -> Option<*mut u8> {
        self.layout.is_none().then_some(self.base)
    }

    /// The address that the bytes lie at, or are placed from.
    #[inline(always)]
    pub fn base(&self) -> *mut u8 {
        self.base
    }

    /// The layout, if the bytes are scattered.
    #[inline(always)]
    pub fn into_layout(self) -> Option<Arc<dyn Layout>> {
        self.layout
    }

    /// Fills `out` with the packed bytes from `offset` on.
    ///
    /// # Safety
    /// The memory must be readable, the range within `len`, and `out` apart from it.
    #[inline(always)]
    pub unsafe fn read(&self, offset: usize, out: &mut [MaybeUninit<u8>]) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.layout {
                None => copy(self.base.add(offset), out.as_mut_ptr().cast(), out.len()),
                Some(layout) => layout.pack(self.base, offset, out),
            }
        }
    }

    /// Stores `bytes` as the packed bytes from `offset` on.
    ///
    /// # Safety
    /// The memory must be writable, the range within `len`, and `bytes` apart from it.
    #[inline(always)]
    pub unsafe fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.layout {
                None => copy_in(bytes.as_ptr(), self.base.add(offset), bytes.len()),
                Some(layout) => layout.unpack(self.base, offset, bytes),
            }
        }
    }

    /// Copies the first `len` packed bytes to `target`.
    ///
    /// # Safety
    /// This must be readable and `target` writable, both for `len` bytes, and they must lie apart.
    pub unsafe fn copy_to(&self, target: &Buffer, len: usize) {
        if len == 0 {
            return;
        }
        // SAFETY: the caller's promise; each part of the stage is filled before it is read.
        unsafe {
            if let Some(start) = self.start() {
                target.write(0, std::slice::from_raw_parts(start, len));
            } else if let Some(start) = target.start() {
                self.read(0, std::slice::from_raw_parts_mut(start.cast(), len));
            } else {
                let mut stage = [MaybeUninit::uninit(); STAGE];
                for offset in (0..len).step_by(STAGE) {
                    let part = &mut stage[..(len - offset).min(STAGE)];
                    self.read(offset, part);
                    target.write(offset, part.assume_init_ref());
                }
            }
        }
    }
}

/// The bytes on the stack between two scattered buffers. The program's threads may have small stacks.
const STAGE: usize = 2048;
