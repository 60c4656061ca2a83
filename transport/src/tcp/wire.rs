//! The bytes on a frame connection, with no I/O: records going out, and records coming in.
//!
//! A record is a little-endian word, with its kind in the top byte and a length in the rest, and then
//! that many bytes.

use std::collections::TryReserveError;
use std::mem::MaybeUninit;

/// The longest frame: 64 KiB of payload and room for the engine's header.
pub(super) const LONGEST_FRAME: usize = (64 << 10) + 128;

const HEADER: usize = size_of::<u32>();
const KIND_SHIFT: u32 = 24;
const FRAME: u32 = 1;
/// What the kind of a frame has besides, if its sender may hold later ones back until it is acknowledged.
const STREAMED: u32 = 2;

/// The last record from a process that ends the connection on purpose.
pub(super) const GOODBYE: [u8; HEADER] = (2u32 << KIND_SHIFT).to_le_bytes();

/// The most buffer that an idle connection keeps, each way.
const IDLE_CAPACITY: usize = 4 << 10;

/// Records that the kernel has not taken yet.
#[derive(Default)]
pub(super) struct Outbox {
    pub(super) bytes: Vec<u8>,
    /// How many of them it has taken.
    sent: usize,
    /// Whether new frames ask to be acknowledged soon.
    pub(super) is_streaming: bool,
}

impl Outbox {
    #[inline]
    pub(super) fn unsent(&self) -> &[u8] {
        &self.bytes[self.sent..]
    }

    /// Whether a frame of `len` bytes fits with no allocation.
    #[inline]
    pub(super) fn has_room(&self, len: usize) -> bool {
        self.bytes.capacity() - self.bytes.len() >= HEADER + len
    }

    pub(super) fn make_room(&mut self, len: usize) -> Result<(), TryReserveError> {
        self.bytes.drain(..std::mem::take(&mut self.sent));
        // Twice what is held, so that each byte is moved about once however slowly the peer reads.
        self.bytes.try_reserve(HEADER + len + self.bytes.len())
    }

    /// The place of the next frame, for which there must be room.
    #[inline]
    pub(super) fn reserve(&mut self, len: usize) -> &mut [MaybeUninit<u8>] {
        debug_assert!((1..=LONGEST_FRAME).contains(&len));
        let kind = if self.is_streaming { FRAME | STREAMED } else { FRAME };
        let (header, frame) = self.bytes.spare_capacity_mut()[..HEADER + len].split_at_mut(HEADER);
        header.write_copy_of_slice(&(kind << KIND_SHIFT | len as u32).to_le_bytes());
        frame
    }

    /// # Safety
    /// The last call must have reserved `len` bytes, and all of them must have been written.
    #[inline]
    pub(super) unsafe fn commit(&mut self, len: usize) {
        // SAFETY: `reserve` found the room and wrote the header, and the caller wrote the rest.
        unsafe { self.bytes.set_len(self.bytes.len() + HEADER + len) };
    }

    pub(super) fn say_goodbye(&mut self) {
        self.bytes.extend_from_slice(&GOODBYE);
    }

    /// Notes that the first `count` unsent bytes have gone.
    #[inline]
    pub(super) fn consume(&mut self, count: usize) {
        self.sent += count;
        if self.sent == self.bytes.len() {
            self.bytes.clear();
            self.sent = 0;
        }
    }

    /// Gives back the memory that a burst needed.
    pub(super) fn trim(&mut self) {
        if self.bytes.is_empty() && self.bytes.capacity() > IDLE_CAPACITY {
            self.bytes = Vec::new();
        }
    }
}

/// Why no more records follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum End {
    #[error("it has finished")]
    Goodbye,
    #[error("it sent a record of impossible kind or length ({0:#010x})")]
    BadHeader(u32),
    #[error("it sent a malformed frame")]
    BadFrame,
}

/// Cuts a stream into frames.
#[derive(Default)]
pub(super) struct Inbox {
    /// The start of a record that the last bytes left unfinished. It grows only as bytes come.
    pub(super) partial: Vec<u8>,
    /// Whether the last whole frame asked to be acknowledged soon.
    pub(super) is_streaming: bool,
}

/// The length of the record that `bytes` begin, or of its header while that is unfinished.
#[inline]
fn record_len(bytes: &[u8]) -> Result<usize, End> {
    let Some(&header) = bytes.first_chunk() else { return Ok(HEADER) };
    let word = u32::from_le_bytes(header);
    match (word & !(STREAMED << KIND_SHIFT)).wrapping_sub(FRAME << KIND_SHIFT) as usize {
        len @ 1..=LONGEST_FRAME => Ok(HEADER + len),
        _ if header == GOODBYE => Err(End::Goodbye),
        _ => Err(End::BadHeader(word)),
    }
}

impl Inbox {
    /// Gives `accept` each frame that `bytes` finish, in place unless it began in earlier bytes.
    #[inline]
    pub(super) fn feed(
        &mut self,
        mut bytes: &[u8],
        mut accept: impl FnMut(&[u8]) -> bool,
    ) -> Result<(), End> {
        let mut deliver = |record: &[u8]| {
            self.is_streaming = u32::from(record[HEADER - 1]) & STREAMED != 0;
            accept(&record[HEADER..]).then_some(()).ok_or(End::BadFrame)
        };
        while !self.partial.is_empty() {
            let missing = record_len(&self.partial)? - self.partial.len();
            if missing == 0 {
                deliver(&self.partial)?;
                self.partial.clear();
            } else if bytes.is_empty() {
                return Ok(());
            } else {
                let (more, rest) = bytes.split_at(missing.min(bytes.len()));
                self.partial.extend_from_slice(more);
                bytes = rest;
            }
        }
        while let Some((record, rest)) = bytes.split_at_checked(record_len(bytes)?) {
            deliver(record)?;
            bytes = rest;
        }
        self.partial.extend_from_slice(bytes);
        Ok(())
    }

    /// Gives back the memory that a long frame needed.
    pub(super) fn trim(&mut self) {
        if self.partial.is_empty() && self.partial.capacity() > IDLE_CAPACITY {
            self.partial = Vec::new();
        }
    }
}
