//! What all frames have in common, and the core's own.
//!
//! A frame is little-endian. The upper half of its first word is its kind, whose second byte names the protocol
//! that owns it. The rest is that protocol's business.

use headway_transport::{HEADER, Key};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const _: () = assert!(cfg!(target_endian = "little") && size_of::<usize>() == 8);
const _: () = assert!(size_of::<Header>() == HEADER);

/// The core's own number among the protocols.
pub const CORE: u8 = u8::MAX;

/// Names a piece of a protocol's work to the core, which hands it back when it is that work's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub protocol: u8,
    /// These two mean what the protocol likes.
    pub kind: u8,
    pub number: u64,
}

impl Ticket {
    /// As the token of a work on registered memory, which has room for 48 bits of the number.
    pub fn token(self) -> u64 {
        self.number << 16 | u64::from(self.kind) << 8 | u64::from(self.protocol)
    }

    pub fn from_token(token: u64) -> Self {
        Self { protocol: token as u8, kind: (token >> 8) as u8, number: token >> 16 }
    }
}

/// A whole header. Any payload after it is aligned to a cache line.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Header {
    pub small: u32,
    pub kind: u8,
    pub protocol: u8,
    zero: u16,
    pub words: [u64; 6],
}

impl Header {
    /// The header whose words begin with `first`.
    #[inline(always)]
    pub fn new<const N: usize>(protocol: u8, kind: u8, small: u32, first: [u64; N]) -> Self {
        let mut words = [0; 6];
        words[..N].copy_from_slice(&first);
        Self { small, kind, protocol, zero: 0, words }
    }

    /// The header of `frame`, and the payload after it.
    #[inline]
    pub fn read(frame: &[u8]) -> Option<(Self, &[u8])> {
        Self::read_from_prefix(frame).ok().filter(|(header, _)| header.zero == 0)
    }

    /// The protocol that owns `frame`, whose header may be a shorter one.
    #[inline]
    pub fn owner(frame: &[u8]) -> Option<u8> {
        frame.get(std::mem::offset_of!(Self, protocol)).copied()
    }
}

/// The core's frames. `send` and `receive` are the two ends' ids for a bulk move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// To the sender: deliver these bytes, by writing through `key` if there is one. A stream of them may go `backwards`.
    Pull { send: u64, receive: u64, offset: usize, len: usize, key: Option<Key>, backwards: bool },
    /// To the sender: so many of its bytes are no longer needed.
    Taken { send: u64, len: usize },
    /// To the receiver: bytes, which follow.
    Data { receive: u64, offset: usize },
    /// To the receiver: so many bytes have been written into its buffer.
    Wrote { receive: u64, len: usize },
    /// To the sender: so much more credit.
    Credit(usize),
    /// To the sender: give back up to so much.
    Recall(usize),
    /// To the receiver: so much is given back.
    Return(usize),
}

impl Control {
    pub fn encode(self) -> Header {
        match self {
            Self::Pull { send, receive, offset, len, key, backwards } => {
                let Key([a, b]) = key.unwrap_or_default();
                let flags = u32::from(key.is_some()) | u32::from(backwards) << 1;
                Header::new(CORE, 0, flags, [send, receive, offset as u64, len as u64, a, b])
            }
            Self::Taken { send, len } => Header::new(CORE, 1, 0, [send, len as u64]),
            Self::Data { receive, offset } => Header::new(CORE, 2, 0, [receive, offset as u64]),
            Self::Wrote { receive, len } => Header::new(CORE, 3, 0, [receive, len as u64]),
            Self::Credit(bytes) => Header::new(CORE, 4, 0, [bytes as u64]),
            Self::Recall(bytes) => Header::new(CORE, 5, 0, [bytes as u64]),
            Self::Return(bytes) => Header::new(CORE, 6, 0, [bytes as u64]),
        }
    }

    /// The control at the start of `frame`, and the payload after it.
    pub fn decode(frame: &[u8]) -> Option<(Self, &[u8])> {
        let (Header { small, kind, words: [a, b, c, d, e, f], .. }, payload) = Header::read(frame)?;
        let (key, backwards) = ((small & 1 != 0).then_some(Key([e, f])), small & 2 != 0);
        let control = match kind {
            0 => Self::Pull { send: a, receive: b, offset: c as usize, len: d as usize, key, backwards },
            1 => Self::Taken { send: a, len: b as usize },
            2 => Self::Data { receive: a, offset: b as usize },
            3 => Self::Wrote { receive: a, len: b as usize },
            4 => Self::Credit(a as usize),
            5 => Self::Recall(a as usize),
            6 => Self::Return(a as usize),
            _ => return None,
        };
        (payload.is_empty() || matches!(control, Self::Data { .. })).then_some((control, payload))
    }
}
