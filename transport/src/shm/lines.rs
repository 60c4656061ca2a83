//! What a ring and an inbox have in common: a circle of cache lines, in which each frame starts a line.

use headway_sync::atomic::AtomicU64;

/// The size of a cache line.
pub const LINE: u64 = 64;
/// The word before each frame that says it is ready. It shares the frame's first line.
pub const STAMP: usize = 8;

/// The size of an inbox. A writer leaves a smaller circle when that is full.
pub const FULL: u64 = 256 << 10;

/// The shared words of a circle. A position counts bytes since the beginning, and never wraps.
///
/// A frame that passes the end of the circle runs on into spare room, so it is always contiguous.
pub trait Lines {
    /// The circle's size in bytes, a power of two.
    fn size(&self) -> u64;
    /// The first word of the line at `position`.
    fn stamp(&self, position: u64) -> &AtomicU64;
    /// The reader's position. Its release store gives the lines before it back to the writers.
    fn tail(&self) -> &AtomicU64;
}

/// The bytes that a frame of `len` bytes takes up.
#[inline(always)]
pub fn footprint(len: usize) -> u64 {
    (len as u64 + STAMP as u64 + LINE - 1) & !(LINE - 1)
}

/// Whether a reader that went from `before` to `after` must look for sleeping writers. A writer only sleeps on a
/// circle of `FULL` bytes or more that is over half full, so looking at each quarter of that never misses one.
#[inline(always)]
pub fn passed_a_quarter(lines: &impl Lines, before: u64, after: u64) -> bool {
    before ^ after >= lines.size().max(FULL) / 4
}
