//! Which writers sleep until a rank makes room.

use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use headway_sync::atomic::{self, AtomicU64};

/// The most processes that can share memory with one rank.
pub const MAX_WRITERS: usize = 4096;

/// A bit for each writer. Writers set bits and then look for room; the owner makes room and then takes
/// the bits. Both fence in between, so one of them sees the other.
#[repr(C)]
pub struct Waiters {
    /// A bit for each word of `writers` that may be non-zero.
    words: AtomicU64,
    writers: [AtomicU64; MAX_WRITERS / 64],
}

impl Waiters {
    #[cfg(all(test, loom))]
    pub fn new() -> Self {
        Self { words: AtomicU64::new(0), writers: std::array::from_fn(|_| AtomicU64::new(0)) }
    }

    /// Asks to be woken. The writer must then look for room once more.
    pub fn add(&self, writer: u16) {
        self.writers[usize::from(writer / 64)].fetch_or(1 << (writer % 64), Release);
        self.words.fetch_or(1 << (writer / 64), Release);
        atomic::fence(SeqCst);
    }

    /// After making room: the writers to wake.
    pub fn take(&self) -> impl Iterator<Item = u16> {
        atomic::fence(SeqCst);
        let words = if self.words.load(Relaxed) == 0 { 0 } else { self.words.swap(0, Acquire) };
        bits(words).flat_map(|word| {
            bits(self.writers[usize::from(word)].swap(0, Acquire)).map(move |bit| word * 64 + bit)
        })
    }
}

fn bits(mut word: u64) -> impl Iterator<Item = u16> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as u16);
        word &= word.wrapping_sub(1);
        bit
    })
}
