//! The bulk move: how a transport wants long payloads to travel.
//!
//! The caller keeps the books of a move and sends its frames. Which bytes are read, written or streamed, in
//! what pieces and with what stores, is the transport's choice.

use std::time::Instant;

use crate::buffer::Buffer;
use crate::copy::copy_past_cache;

/// The longest header that goes before a payload. With a transport's stamp it is one cache line, so the
/// payload after it is aligned.
pub const HEADER: usize = 56;

/// A rank's share of the cache, at best. When more than this arrives at once, the first bytes leave the cache
/// before the program can use them, and fetching those pushes out the last.
const CACHED: usize = 8 << 20;

/// How to send a payload that its receiver has not asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eager {
    /// In one frame.
    Whole,
    /// In frames that end at these offsets, or with the payload, each after a whole [`HEADER`]. They will all find room
    /// if they are sent at once, unless the peer is lost, and the peer can read each while the next is written.
    Pieces(&'static [usize]),
    /// Not at all: it is too long, or a bulk move is quicker.
    Declined,
}

/// How much time the thread that drives a move can give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// None: it must not copy.
    None,
    /// What it takes from a program that computes.
    Borrowed,
    /// Enough to copy, though it will not stay for an answer.
    Passing,
    /// All: it waits.
    Waiting,
}

/// A move into contiguous memory, as its receiver sees it.
#[derive(Clone, Copy, Debug)]
pub struct Bulk {
    /// The number of bytes.
    pub len: usize,
    /// Whether the sender has exposed them.
    pub is_readable: bool,
    /// Whether this rank has bytes of its own exposed, so that its peers may be busy with those.
    pub is_exchange: bool,
    /// What the calling thread can give.
    pub effort: Effort,
    /// Until when the transport puts its answer off. The caller keeps it from one question to the next.
    pub deadline: Option<Instant>,
}

/// How the bytes of one move travel. The default streams them all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    /// The receiver reads so many from the start.
    pub read: usize,
    /// Whether the sender writes the rest into the receiver's memory. Otherwise it streams them in frames.
    pub writes: bool,
    /// Whether a stream is to begin with its last piece. Programs write and read forwards, so that is the piece which the
    /// sender still has in its cache, and the receiver's cache ends up with those that it needs first.
    pub backwards: bool,
    /// Whether streamed bytes may pass by the cache.
    pub(crate) spares_cache: bool,
    pub(crate) trial: Option<Trial>,
}

/// A move that its transport is timing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trial {
    pub class: usize,
    pub block: u32,
    pub began: Instant,
}

impl Plan {
    /// Puts streamed `bytes` in their place. All moves under way to this rank make up `batch` bytes.
    ///
    /// # Safety
    /// As for [`Buffer::write`].
    #[inline]
    pub unsafe fn store(&self, buffer: &Buffer, offset: usize, bytes: &[u8], batch: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match buffer.start().filter(|_| self.spares_cache && batch > CACHED) {
                Some(start) => copy_past_cache(bytes.as_ptr(), start.add(offset), bytes.len()),
                None => buffer.write(offset, bytes),
            }
        }
    }
}
