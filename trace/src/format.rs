//! The bytes of a trace file: a header and then records, all little-endian. docs/matching.md describes them.
//!
//! The magic and the version keep their places for ever. Any other change needs a new version.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

pub(crate) const MAGIC: [u8; 8] = *b"HWTRACE\n";
pub(crate) const VERSION: u32 = 1;
pub(crate) const RECORD: usize = size_of::<Record>();
pub(crate) const HEADER: usize = size_of::<Header>();
/// Bytes of a name in one record.
pub(crate) const NAME_PART: usize = 32;
/// Longer names are cut. MPI's are under 128 bytes.
pub(crate) const LONGEST_NAME: usize = 1024;

const _: () = assert!(RECORD == 48 && HEADER == 2 * RECORD);

pub(crate) fn file_name(rank: u32) -> String {
    format!("rank-{rank}.trace")
}

/// Whose trace a file holds.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    /// The same on all ranks of a job, and different between jobs.
    pub job: u64,
    /// The rank in the job.
    pub rank: u32,
    /// How many ranks the job has.
    pub ranks: u32,
    /// The number of the rank's host. Ranks of one host share a clock.
    pub host: u32,
}

/// One end of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct End {
    /// The process at the other end.
    pub peer: u32,
    /// How many messages the sender had sent to the receiver before this one.
    pub sequence: u64,
    /// This rank's number for the communicator.
    pub context: u32,
    /// Whether the library sent it, for a collective operation.
    pub internal: bool,
    /// The tag.
    pub tag: u32,
    /// The address of this rank's buffer, which tells apart operations that look alike.
    pub buffer: u64,
}

/// Values of [`Header::state`].
pub(crate) mod state {
    pub const RUNNING: u32 = 0;
    pub const FINISHED: u32 = 1;
    pub const STOPPED: u32 = 2;
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct Header {
    pub magic: [u8; 8],
    pub version: U32,
    pub state: U32,
    pub job: U64,
    pub rank: U32,
    pub ranks: U32,
    pub host: U32,
    pub unused: U32,
    /// The start, in nanoseconds since 1970.
    pub calendar: U64,
    /// The same moment on the clock of the records.
    pub clock: U64,
    /// The file is at least this long.
    pub length: U64,
    pub spare: [u8; 24],
    pub check: U64,
}

impl Header {
    pub fn expected_check(&self) -> u64 {
        let (words, _) = self.as_bytes()[..HEADER - 8].as_chunks::<8>();
        check(words.iter().map(|word| u64::from_le_bytes(*word)))
    }
}

/// The low byte of [`Record::stamp`].
pub(crate) mod kind {
    pub const SEND: u8 = 1;
    pub const RECEIVE: u8 = 2;
    pub const WITHDRAWAL: u8 = 3;
    pub const NAME: u8 = 4;
    /// Added to a send or a receive of a collective operation.
    pub const INTERNAL: u8 = 0x80;
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct Record {
    /// The time, the sequence number, the buffer, and then a send's length or the time when a receive was
    /// posted. In a name, a part of its text.
    pub words: [U64; 4],
    /// In a name, the offset of this part.
    pub peer: U32,
    /// In a name, its whole length.
    pub tag: U32,
    pub context: U32,
    /// The kind, under 24 bits of checksum. Written last, so zero marks the end of a killed rank's records.
    pub stamp: U32,
}

impl Record {
    #[inline]
    pub fn new(kind: u8, words: [u64; 4], peer: u32, tag: u32, context: u32) -> Self {
        let (words, peer, tag, context) = (words.map(U64::new), peer.into(), tag.into(), context.into());
        let unstamped = Self { words, peer, tag, context, stamp: U32::ZERO };
        Self { stamp: unstamped.stamp_for(kind).into(), ..unstamped }
    }

    pub fn kind(&self) -> u8 {
        self.stamp.get() as u8
    }

    #[inline]
    pub fn stamp_for(&self, kind: u8) -> u32 {
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let rest = [pair(self.peer.get(), self.tag.get()), pair(self.context.get(), kind.into())];
        (check(self.words.map(U64::get).into_iter().chain(rest)) >> 40 << 8) as u32 | u32::from(kind)
    }
}

/// Finds accidents, not forgeries, at one multiplication a word.
#[inline]
fn check(words: impl Iterator<Item = u64>) -> u64 {
    words.fold(0, |sum: u64, word| (sum.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}
