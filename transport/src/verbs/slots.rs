//! Registered buffers of one size, and how frames lie in them.
//!
//! A message is any number of frames, each behind its length as two little-endian bytes.

use std::io;
use std::sync::Arc;

use memmap2::{Advice, MmapOptions, MmapRaw};

use super::ibv::{Domain, Registration, Rights};
use crate::Region;

/// The longest frame: 8 KiB and the engine's header.
pub const FRAME: usize = 8192 + 64;

/// The most bytes that are sent inline: with its headers, the request then fills 256 bytes, which is
/// what an mlx5 card takes in one write from the processor.
pub const INLINE: usize = 188;

/// The bytes that come before a frame.
pub const PREFIX: usize = 2;

/// The longest message. Slots start on cache lines.
pub const SLOT: usize = (PREFIX + FRAME).next_multiple_of(64);

/// Splits a message into its first frame and the rest, unless it is malformed.
#[inline(always)]
pub fn first_frame(message: &[u8]) -> Option<(&[u8], &[u8])> {
    let (prefix, rest) = message.split_first_chunk::<PREFIX>()?;
    let len = usize::from(u16::from_le_bytes(*prefix));
    rest.split_at_checked(len).filter(|_| (1..=FRAME).contains(&len))
}

/// Slots that no peer can name.
pub struct Slots {
    /// Declared first, so that it ends before the mapping.
    registration: Registration,
    memory: MmapRaw,
}

impl Slots {
    pub fn new(domain: &Arc<Domain>, count: usize) -> io::Result<Self> {
        let memory = MmapRaw::from(MmapOptions::new().len(count * SLOT).map_anon()?);
        memory.advise(Advice::DontFork)?;
        let whole = Region { start: memory.as_mut_ptr(), len: memory.len() };
        // Writable even for sending: else the card could be left with pages that a later store replaces.
        Ok(Self { registration: Registration::new(domain, whole, Rights::LocalWrite)?, memory })
    }

    pub fn count(&self) -> usize {
        self.memory.len() / SLOT
    }

    #[inline(always)]
    pub fn key(&self) -> u32 {
        self.registration.local_key
    }

    /// The first `len` bytes of a slot.
    #[inline(always)]
    pub fn region(&self, slot: u16, len: usize) -> Region {
        let offset = usize::from(slot) * SLOT;
        assert!(offset < self.memory.len() && len <= SLOT);
        Region { start: self.memory.as_mut_ptr().wrapping_add(offset), len }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impossible_lengths_are_refused() {
        assert_eq!(first_frame(&[2, 0, 7, 8, 9]), Some((&[7, 8][..], &[9][..])));
        let too_long = [&(FRAME as u16 + 1).to_le_bytes()[..], &[0; FRAME + 1]].concat();
        for message in [&[1][..], &[0, 0], &[3, 0, 1, 2], &too_long] {
            assert_eq!(first_frame(message), None);
        }
    }
}
