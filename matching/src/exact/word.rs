//! The word that holds all that waits under one key.

use headway_sync::atomic::Ordering::{AcqRel, Acquire};

// loom has no 128-bit atomic, so it checks the same code with fields of half the width.
#[cfg(loom)]
use {headway_sync::atomic::AtomicU64 as AtomicBits, u32 as Half, u64 as Bits};
#[cfg(not(loom))]
use {portable_atomic::AtomicU128 as AtomicBits, u64 as Half, u128 as Bits};

const KIND: Half = 0b11;
/// The directory is moving: this word never changes again.
const FROZEN: Half = 0b100;
/// Which of its two links leads from a message to the next.
const SIDE: Half = 0b1000;
/// The bits from here up count the changes, so that a swap prepared from stale links fails.
const VERSION: Half = 0b1_0000;
const END_BITS: u32 = Half::BITS / 2;

/// What waits under a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Empty,
    /// One receive, whose token is in the word itself: the common case needs no node.
    OneReceive,
    /// A queue of receives, whose two ends are in the word.
    Receives,
    /// A queue of messages, whose two ends are in the word.
    Messages,
}

/// One value of a key's word.
#[derive(Clone, Copy)]
pub(super) struct Word {
    /// Kind, flags and version.
    state: Half,
    /// A token, or the nodes at both ends of a queue.
    content: Half,
}

#[allow(clippy::unnecessary_cast, reason = "the widths differ under loom")]
impl Word {
    pub const EMPTY: Self = Self { state: 0, content: 0 };

    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self.state & KIND {
            0 => Kind::Empty,
            1 => Kind::OneReceive,
            2 => Kind::Receives,
            _ => Kind::Messages,
        }
    }

    #[inline(always)]
    pub fn is_frozen(self) -> bool {
        self.state & FROZEN != 0
    }

    #[inline(always)]
    pub fn token(self) -> u64 {
        self.content as u64
    }

    /// The oldest and the newest node of the queue.
    #[inline(always)]
    pub fn ends(self) -> (u32, u32) {
        ((self.content >> END_BITS) as u32, (self.content & (Half::MAX >> END_BITS)) as u32)
    }

    #[inline(always)]
    pub fn side(self) -> usize {
        usize::from(self.state & SIDE != 0)
    }

    #[inline(always)]
    pub fn emptied(self) -> Self {
        self.next(Kind::Empty, 0)
    }

    #[inline(always)]
    pub fn with_token(self, token: u64) -> Self {
        self.next(Kind::OneReceive, token as Half)
    }

    #[inline(always)]
    pub fn with_ends(self, kind: Kind, oldest: u32, newest: u32) -> Self {
        self.next(kind, (oldest as Half) << END_BITS | newest as Half)
    }

    pub fn with_other_side(self) -> Self {
        Self { state: self.state.wrapping_add(VERSION) ^ SIDE, ..self }
    }

    pub fn thawed(self) -> Self {
        Self { state: self.state & !FROZEN, ..self }
    }

    #[inline(always)]
    fn next(self, kind: Kind, content: Half) -> Self {
        Self { state: (self.state & !KIND).wrapping_add(VERSION + kind as Half), content }
    }

    #[inline(always)]
    fn bits(self) -> Bits {
        (self.content as Bits) << Half::BITS | self.state as Bits
    }

    #[inline(always)]
    fn from_bits(bits: Bits) -> Self {
        Self { state: bits as Half, content: (bits >> Half::BITS) as Half }
    }
}

/// A key's word. A swap releases the nodes that it adds, and a load acquires them.
pub(super) struct AtomicWord(AtomicBits);

impl AtomicWord {
    #[inline]
    pub fn new(word: Word) -> Self {
        Self(AtomicBits::new(word.bits()))
    }

    #[inline(always)]
    pub fn load(&self) -> Word {
        Word::from_bits(self.0.load(Acquire))
    }

    /// Puts `new` in the place of `seen`, unless the word has changed since.
    #[inline(always)]
    #[must_use]
    pub fn swap(&self, seen: Word, new: Word) -> bool {
        self.0.compare_exchange(seen.bits(), new.bits(), AcqRel, Acquire).is_ok()
    }

    /// Makes every later swap fail, and returns the last value.
    #[inline]
    pub fn freeze(&self) -> Word {
        loop {
            let word = self.load();
            if word.is_frozen() || self.swap(word, Word { state: word.state | FROZEN, ..word }) {
                return word;
            }
        }
    }
}
