//! One cache line that two ranks take turns to write.
//!
//! A reply that goes into the line just read arrives a quarter sooner than one in a ring, where the
//! writer must first take a line from the reader who spins on it. Whoever read the last frame has the
//! turn, and may put its next one-line frame here. That frame still uses up its place in the ring, which
//! is left unwritten, so the reader meets it in order.

use std::sync::atomic::AtomicBool;

use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::link::ONE_LINE;

/// In a stamp, beside the ring position plus the length: the rank with the first turn wrote it.
const FIRST: u64 = 1 << 63;

/// One rank's end. `S` leads to the line's first word.
pub struct Mailbox<S> {
    pub line: S,
    /// [`FIRST`] or 0.
    side: u64,
    /// Only the lane touches it.
    has_turn: AtomicBool,
}

impl<S: AsRef<AtomicU64>> Mailbox<S> {
    /// Each end is made once, and exactly one of them `is_first`.
    pub fn new(line: S, is_first: bool) -> Self {
        Self { line, side: if is_first { FIRST } else { 0 }, has_turn: AtomicBool::new(is_first) }
    }

    #[inline(always)]
    pub fn has_turn(&self) -> bool {
        self.has_turn.load(Relaxed)
    }

    /// Publishes the frame that stands for the ring's `position`, and passes the turn.
    #[inline(always)]
    pub fn publish(&self, position: u64, len: usize) {
        self.has_turn.store(false, Relaxed);
        self.line.as_ref().store((position + len as u64) | self.side, Release);
    }

    /// The length of the peer's frame for the ring's `position`, if it is here.
    #[inline(always)]
    pub fn peek(&self, position: u64) -> Option<usize> {
        if self.has_turn() {
            return None;
        }
        let len = (self.line.as_ref().load(Acquire) ^ self.side ^ FIRST).wrapping_sub(position) as usize;
        (1..=ONE_LINE).contains(&len).then_some(len)
    }

    /// After that frame has been read.
    #[inline(always)]
    pub fn take_turn(&self) {
        self.has_turn.store(true, Relaxed);
    }
}
