//! The one-writer ring: a short frame costs one line transfer and no locked instruction.
//!
//! A stamp holds the frame's length in its upper half and its position, made odd, in its lower half, so
//! a stamp from an earlier lap never looks ready and the reader writes nothing back. Old payload could
//! look like any stamp. For a lap after each longer frame the writer therefore clears the next stamp first.

use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::lines::{LINE, Lines, footprint};

/// The writing end.
pub struct Writer<L> {
    lines: L,
    head: u64,
    /// One-line frames may be written, with no other check, until `head` gets here.
    quick_until: u64,
    /// The tail as last read.
    tail: u64,
    /// Lines before this position may begin with old payload.
    dirty_until: u64,
}

impl<L: Lines> Writer<L> {
    /// Takes over a ring whose reader has read all that is in it.
    pub fn new(lines: L) -> Self {
        let tail = lines.tail().load(Acquire);
        let dirty_until = if tail == 0 { 0 } else { tail + L::SIZE };
        Self { lines, head: tail, quick_until: tail, tail, dirty_until }
    }

    pub fn lines(&self) -> &L {
        &self.lines
    }

    /// Where a one-line frame can go, to be followed by [`publish_quick`](Self::publish_quick).
    #[inline(always)]
    pub fn reserve_quick(&self) -> Option<u64> {
        (self.head < self.quick_until).then_some(self.head)
    }

    /// Publishes the one-line frame at `position`.
    #[inline(always)]
    pub fn publish_quick(&mut self, position: u64, len: usize) {
        self.head = position + LINE;
        self.lines.stamp(position).store((len as u64) << 32 | u64::from(position as u32 | 1), Release);
    }

    /// Where a frame of `len` bytes can go.
    #[inline]
    pub fn reserve(&mut self, len: usize) -> Option<u64> {
        // One line more, for the stamp that may be cleared.
        let end = self.head + footprint(len) + LINE;
        if end > self.tail + L::SIZE {
            self.tail = self.lines.tail().load(Acquire);
        }
        (end <= self.tail + L::SIZE).then_some(self.head)
    }

    /// Publishes the frame just reserved.
    #[inline]
    pub fn publish(&mut self, len: usize) {
        let (position, next) = (self.head, self.head + footprint(len));
        if next - position > LINE {
            self.dirty_until = next + L::SIZE;
        }
        if next < self.dirty_until {
            self.lines.stamp(next).store(0, Relaxed);
            self.quick_until = 0;
        } else {
            self.quick_until = self.tail + L::SIZE - LINE;
        }
        self.publish_quick(position, len);
        self.head = next;
    }
}

/// The reading end.
pub struct Reader<L> {
    lines: L,
    tail: u64,
}

impl<L: Lines> Reader<L> {
    /// Goes on from where the ring's last reader stopped.
    pub fn new(lines: L) -> Self {
        Self { tail: lines.tail().load(Relaxed), lines }
    }

    pub fn lines(&self) -> &L {
        &self.lines
    }

    /// The position of the next frame.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.tail
    }

    /// The length of the next frame, if it is ready.
    #[inline(always)]
    pub fn peek(&self) -> Option<usize> {
        let stamp = self.lines.stamp(self.tail).load(Acquire);
        (stamp as u32 == self.tail as u32 | 1).then_some((stamp >> 32) as usize)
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
