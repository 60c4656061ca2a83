//! The memory of a ring or an inbox.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;

use crossbeam_utils::CachePadded;
use headway_sync::atomic::AtomicU64;

use super::inbox::InboxLines;
use super::layout::{CURSORS, Size};
use super::lines::{Lines, STAMP};

#[repr(C)]
struct Cursors {
    head: CachePadded<AtomicU64>,
    tail: CachePadded<AtomicU64>,
}

const _: () = assert!(size_of::<Cursors>() <= CURSORS);

/// A ring or an inbox.
#[derive(Clone, Copy)]
pub struct Circle {
    start: NonNull<u8>,
    mask: usize,
}

// SAFETY: it points into shared memory that belongs to no thread.
unsafe impl Send for Circle {}

impl Circle {
    /// The circle of this `size` whose span begins at `start`.
    ///
    /// # Safety
    /// The span must be aligned for cursors, and stay mapped while the circle is used.
    pub unsafe fn new(start: NonNull<u8>, size: Size) -> Self {
        // SAFETY: the caller's promise.
        Self { start: unsafe { start.add(CURSORS) }, mask: size.bytes() - 1 }
    }

    /// The byte at `position`.
    #[inline(always)]
    pub fn line(&self, position: u64) -> *mut u8 {
        // SAFETY: the offset is within the circle.
        unsafe { self.start.as_ptr().add(position as usize & self.mask) }
    }

    #[inline(always)]
    fn cursors(&self) -> &Cursors {
        // SAFETY: they lie before the circle, aligned, and are only atomics.
        unsafe { self.start.sub(CURSORS).cast().as_ref() }
    }

    /// Asks for the line at `position` now, so that a later write to it need not wait. It is only a hint.
    #[inline(always)]
    pub fn prepare_write(&self, position: u64) {
        headway_sync::prepare_write(self.line(position));
    }

    /// The frame at `position`, to write.
    ///
    /// # Safety
    /// The caller must have reserved it, with a `len` that its [`Size`] takes.
    #[inline(always)]
    pub unsafe fn room<'a>(&self, position: u64, len: usize) -> &'a mut [MaybeUninit<u8>] {
        // SAFETY: the caller's promise; spare room follows the circle.
        unsafe { std::slice::from_raw_parts_mut(self.line(position).add(STAMP).cast(), len) }
    }

    /// The frame at `position`, to read.
    ///
    /// # Safety
    /// Its stamp must say that it is ready with this `len`, and its room must not be given back meanwhile.
    #[inline(always)]
    pub unsafe fn frame<'a>(&self, position: u64, len: usize) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.line(position).add(STAMP), len) }
    }

    /// The label of the line of records at `position`, and `part` of that line.
    ///
    /// # Safety
    /// Its stamp must say that this part is ready, and its room must not be given back meanwhile.
    #[inline(always)]
    pub unsafe fn records<'a>(&self, position: u64, part: Range<usize>) -> (u64, &'a [u8]) {
        let line = self.line(position);
        // SAFETY: the caller's promise. The writer changes neither again.
        unsafe {
            (
                line.add(STAMP).cast::<u64>().read(),
                std::slice::from_raw_parts(line.add(part.start), part.len()),
            )
        }
    }
}

impl Lines for Circle {
    #[inline(always)]
    fn size(&self) -> u64 {
        self.mask as u64 + 1
    }

    #[inline(always)]
    fn stamp(&self, position: u64) -> &AtomicU64 {
        // SAFETY: a position is a multiple of a line, so the word is aligned.
        unsafe { &*self.line(position).cast() }
    }

    #[inline(always)]
    fn tail(&self) -> &AtomicU64 {
        &self.cursors().tail
    }
}

impl InboxLines for Circle {
    #[inline(always)]
    fn head(&self) -> &AtomicU64 {
        &self.cursors().head
    }
}
