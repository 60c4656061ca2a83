//! The frames of windows.
//!
//! An operation travels as *requests* of one frame each. A target serves an origin's requests in order, and
//! answers those that fetch, in order too. So an answer needs no number, and confirms all that went before it.

use headway_transport::Key;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, TryFromBytes};

use super::place::Blocks;

/// This protocol's number.
pub const ID: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(u8)]
pub enum Kind {
    // These five name some bytes, as `Head::place` reads them. Any operand follows.
    Put,
    Get,
    Accumulate,
    /// An accumulate that is answered with the former values.
    Fetch,
    /// Answered with the [`Extent`] in which the bytes begin, if they are all in the window.
    Check,
    /// Answered with the [`Extent`] of the part.
    Describe,
    /// Answered with nothing.
    Flush,
    /// `small` is the sender's rank, and `word` a [`Claim`].
    Lock,
    Unlock,
    /// A neighbour has released the lock word and found a queue.
    Released,
    /// Asks that the sender's adapter may apply atomics.
    Lease,
    /// Gives that right back.
    Return,
    /// Asks for all leases to be recalled.
    Seize,
    /// To the sender itself: try the requests that are held back.
    Retry,
    /// If `small` is not 0, this request or one since the last answer was outside the window.
    Answer,
    /// `small` is 0, or one more than the rank whose death has broken the lock.
    Granted,
    /// `small` is 1 if the lease is given, else 0.
    Leased,
    Recall,
    /// The sender has opened an exposure epoch for the receiver.
    Posted,
    /// The sender has closed its access epoch on the receiver.
    Completed,
    /// The sender has no such window.
    Unknown,
}

/// How a lock is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
#[repr(u64)]
pub enum Claim {
    Shared,
    Exclusive,
    /// Shared, by a rank that is taken to have held it since it locked all. It does not queue behind others, who
    /// may be waiting for a lock that it has already.
    Late,
}

/// How each frame begins. With an operand of up to 32 bytes it fits one cache line.
#[derive(Clone, Copy, Debug, TryFromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Head {
    pub small: u32,
    pub kind: Kind,
    protocol: u8,
    pub operator: u16,
    pub window: u64,
    pub word: u64,
}

pub const HEAD: usize = size_of::<Head>();
/// The most bytes that one request moves.
pub const MOST: usize = 64 << 10;

impl Head {
    #[inline(always)]
    pub fn new(window: u64, kind: Kind, small: u32, word: u64) -> Self {
        Self { small, kind, protocol: ID, operator: 0, window, word }
    }

    /// The head of a request for `blocks`, and what must follow it. One run of bytes has its length in `small`
    /// and its offset in `word`. Otherwise `small` is 0, and `word` blocks follow.
    #[inline(always)]
    pub fn naming(window: u64, kind: Kind, blocks: &[Blocks]) -> (Self, &[u8]) {
        match *blocks {
            [Blocks { offset, len, count: 1, .. }] => (Self::new(window, kind, len, offset as u64), &[]),
            _ => (Self::new(window, kind, 0, blocks.len() as u64), blocks.as_bytes()),
        }
    }

    /// The blocks that a request names, none of them empty, and its operand. `one` is room for a single run.
    #[inline(always)]
    pub fn place<'a>(&self, rest: &'a [u8], one: &'a mut Option<Blocks>) -> Option<(&'a [Blocks], &'a [u8])> {
        if self.small != 0 {
            let run = one.insert(Blocks { offset: self.word as usize, stride: 0, len: self.small, count: 1 });
            return Some((std::slice::from_ref(run), rest));
        }
        let (blocks, operand) = <[Blocks]>::ref_from_prefix_with_elems(rest, self.word as usize).ok()?;
        (!blocks.is_empty() && blocks.iter().all(|it| it.bytes() > 0)).then_some((blocks, operand))
    }
}

/// A fixed part or an attached region, as an origin needs to know it.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Extent {
    /// The offset of its first byte.
    pub start: usize,
    pub len: usize,
    pub unit: usize,
    /// Names it to the origin's transport, unless it is all zero.
    pub key: Key,
    /// 0 if the target's adapter has no atomics. Otherwise 8 more than the first byte's place in its word.
    pub atomics: usize,
}
