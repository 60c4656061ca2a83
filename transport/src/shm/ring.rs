//! The one-writer ring: a short frame costs one line transfer and no locked instruction.
//!
//! A stamp is the frame's position plus its length. One from an earlier lap lies behind the reader and so
//! never looks ready, and the reader writes nothing back. Old payload, or an old mark, could look like any stamp. For a lap
//! after each longer frame the writer therefore clears the next stamp first.

use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::lines::{LINE, Lines, footprint};

/// What a frame's mark, which says that its bytes lie elsewhere, counts for in a stamp. No frame is as long.
pub const MARK: usize = 1 << 17;

/// The writing end.
pub struct Writer<L> {
    lines: L,
    head: u64,
    /// One-line frames may be written, with no other check, until `head` gets here.
    quick_until: u64,
    /// Quick frames that were allowed and can no longer be written.
    forfeited: u64,
    /// The tail as last read.
    tail: u64,
    /// Lines before this position may begin with old payload.
    dirty_until: u64,
}

impl<L: Lines> Writer<L> {
    /// Begins a ring that is all zeros.
    pub fn new(lines: L) -> Self {
        Self { lines, head: 0, quick_until: 0, forfeited: 0, tail: 0, dirty_until: 0 }
    }

    pub fn lines(&self) -> &L {
        &self.lines
    }

    /// Allows up to `wanted` quick frames, and tells how many. None may be allowed already.
    pub fn allow_quick(&mut self, wanted: u64) -> u64 {
        if self.head < self.dirty_until {
            return 0;
        }
        if self.head - self.tail > self.lines.size() / 2 {
            self.tail = self.lines.tail().load(Acquire);
        }
        let allowed = wanted.min((self.tail + self.lines.size() - LINE - self.head) / LINE);
        self.quick_until = self.head + allowed * LINE;
        allowed
    }

    /// Allows no more quick frames, and tells how many of those allowed were not written.
    #[inline]
    pub fn end_quick(&mut self) -> u64 {
        std::mem::take(&mut self.forfeited)
            + std::mem::take(&mut self.quick_until).saturating_sub(self.head) / LINE
    }

    /// Moves to other lines, and remembers what [`end_quick`](Self::end_quick) has yet to tell.
    pub fn move_to(&mut self, lines: L) {
        *self = Self { forfeited: self.end_quick(), ..Self::new(lines) };
    }

    /// Where a one-line frame can go, to be followed by [`publish_quick`](Self::publish_quick).
    #[inline(always)]
    pub fn reserve_quick(&self) -> Option<u64> {
        (self.head < self.quick_until).then_some(self.head)
    }

    /// Publishes the one-line frame at `position`. The caller has its `stamp` at hand already.
    #[inline(always)]
    pub fn publish_quick(&mut self, stamp: &AtomicU64, position: u64, len: usize) {
        self.head = position + LINE;
        stamp.store(position + len as u64, Release);
    }

    /// Counts a quick frame that has gone in another way, and has taken the next line or none.
    #[inline(always)]
    pub fn spend_quick(&mut self, takes_line: bool) {
        if takes_line { self.head += LINE } else { self.quick_until -= LINE }
    }

    /// Where a frame of `len` bytes can go.
    #[inline]
    pub fn reserve(&mut self, len: usize) -> Option<u64> {
        // One line more, for the stamp that may be cleared.
        let end = self.head + footprint(len) + LINE;
        if end > self.tail + self.lines.size() {
            self.tail = self.lines.tail().load(Acquire);
        }
        (end <= self.tail + self.lines.size()).then_some(self.head)
    }

    /// Where the next frame will go.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.head
    }

    /// Publishes the frame just reserved. Only one of several lines may have a `mark` other than 0.
    #[inline]
    pub fn publish(&mut self, len: usize, mark: usize) {
        let (position, next) = (self.head, self.head + footprint(len));
        self.forfeited = self.end_quick();
        if next - position > LINE {
            self.dirty_until = next + self.lines.size();
        }
        if next < self.dirty_until {
            self.lines.stamp(next).store(0, Relaxed);
        }
        self.lines.stamp(position).store(position + (len + mark * MARK) as u64, Release);
        self.head = next;
    }
}

/// The reading end.
#[derive(Clone, Copy)]
pub struct Reader<L> {
    lines: L,
    tail: u64,
}

impl<L: Lines> Reader<L> {
    pub fn new(lines: L) -> Self {
        Self { lines, tail: 0 }
    }

    pub fn lines(&self) -> &L {
        &self.lines
    }

    /// The position of the next frame.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.tail
    }

    /// The length of the next frame, plus its mark times [`MARK`], if it is ready.
    #[inline(always)]
    pub fn peek(&self) -> Option<usize> {
        let len = self.lines.stamp(self.tail).load(Acquire).wrapping_sub(self.tail) as isize;
        (len > 0).then_some(len as usize)
    }

    /// Moves past the next frame. Its room stays taken until [`release`](Self::release).
    #[inline(always)]
    pub fn advance(&mut self, len: usize) {
        self.tail += footprint(len);
    }

    /// Gives the room of the frames read back to the writer.
    #[inline(always)]
    pub fn release(&self) {
        self.lines.tail().store(self.tail, Release);
    }
}
