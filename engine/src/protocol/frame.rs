//! The engine's frames. All are little-endian words; the first has the kind in its upper half.
//!
//! A frame begins with an [`Envelope`] or is a [`Control`], which `Data`, `Begun`, `Piece` and `Late` follow
//! with payload. `send` and `receive` are the ids of operations on the sender and the receiver.

use std::mem::MaybeUninit;

use headway_transport::Key;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const _: () = assert!(cfg!(target_endian = "little") && size_of::<usize>() == 8);

/// The whole message follows the envelope.
pub const EAGER: u32 = 0;
/// An [`Announcement`] of a message that stays with its sender.
pub const ANNOUNCED: u32 = 1;
/// The same, and the receiver may read it through `key`.
pub const EXPOSED: u32 = 2;
/// An [`Announcement`] and the whole message, whose sender waits to hear of the match.
pub const SYNCHRONOUS: u32 = 3;
/// An exposed message whose credit is paid, so that a [`Control::Late`] may follow.
pub const OFFERED: u32 = 14;

/// What a message is matched by.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Envelope {
    /// The receiver's id for the context.
    pub context: u32,
    pub kind: u32,
    /// The source's rank and the tag.
    pub key: u64,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Announcement {
    pub envelope: Envelope,
    pub len: u64,
    pub send: u64,
    pub key: Key,
}

pub const ENVELOPE: usize = size_of::<Envelope>();
/// The longest header. With a transport's stamp it is one cache line, so the payload after it is aligned.
pub const HEADER: usize = size_of::<[u64; 7]>();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// To the sender: deliver these bytes, by writing through `key` if there is one.
    Pull { send: u64, receive: u64, offset: u64, len: u64, key: Option<Key> },
    /// To the sender: so many of its bytes are no longer needed.
    Taken { send: u64, len: u64 },
    /// To the receiver: bytes, which follow.
    Data { receive: u64, offset: u64 },
    /// To the receiver: so many bytes have been written into its buffer.
    Wrote { receive: u64, len: u64 },
    /// To the receiver: forget this announcement, unless it has been matched.
    Withdraw { send: u64, context: u32, key: u64 },
    /// To the sender: done.
    Withdrawn { send: u64 },
    /// To the sender: so many more unmatched bytes are welcome.
    Credit { bytes: u64 },
    /// To the receiver: an eager message of `len` bytes, whose first ones follow.
    Begun { context: u32, key: u64, len: u64 },
    /// To the receiver: the next bytes of that message.
    Piece,
    /// To the receiver: all the bytes of a message that was offered.
    Late { send: u64 },
}

impl Control {
    pub fn encode(self) -> [u64; 7] {
        let kind = |kind: u64| kind << 32;
        match self {
            Self::Pull { send, receive, offset, len, key: None } => {
                [kind(4), send, receive, offset, len, 0, 0]
            }
            Self::Pull { send, receive, offset, len, key: Some(Key([a, b])) } => {
                [kind(5), send, receive, offset, len, a, b]
            }
            Self::Taken { send, len } => [kind(6), send, len, 0, 0, 0, 0],
            Self::Data { receive, offset } => [kind(7), receive, offset, 0, 0, 0, 0],
            Self::Wrote { receive, len } => [kind(8), receive, len, 0, 0, 0, 0],
            Self::Withdraw { send, context, key } => [kind(9) | u64::from(context), send, key, 0, 0, 0, 0],
            Self::Withdrawn { send } => [kind(10), send, 0, 0, 0, 0, 0],
            Self::Credit { bytes } => [kind(11), bytes, 0, 0, 0, 0, 0],
            Self::Begun { context, key, len } => [kind(12) | u64::from(context), key, len, 0, 0, 0, 0],
            Self::Piece => [kind(13), 0, 0, 0, 0, 0, 0],
            Self::Late { send } => [kind(15), send, 0, 0, 0, 0, 0],
        }
    }

    /// The control at the start of `frame`, and the payload after it.
    pub fn decode(frame: &[u8]) -> Option<(Self, &[u8])> {
        let ([first, a, b, c, d, e, f], payload) = <[u64; 7]>::read_from_prefix(frame).ok()?;
        let control = match first >> 32 {
            4 => Self::Pull { send: a, receive: b, offset: c, len: d, key: None },
            5 => Self::Pull { send: a, receive: b, offset: c, len: d, key: Some(Key([e, f])) },
            6 => Self::Taken { send: a, len: b },
            7 => Self::Data { receive: a, offset: b },
            8 => Self::Wrote { receive: a, len: b },
            9 => Self::Withdraw { send: a, context: first as u32, key: b },
            10 => Self::Withdrawn { send: a },
            11 => Self::Credit { bytes: a },
            12 => Self::Begun { context: first as u32, key: a, len: b },
            13 => Self::Piece,
            15 => Self::Late { send: a },
            _ => return None,
        };
        (payload.is_empty()
            || matches!(control, Self::Data { .. } | Self::Begun { .. } | Self::Piece | Self::Late { .. }))
        .then_some((control, payload))
    }
}

/// Writes `header` at the start of `room`, and returns the rest.
#[inline(always)]
pub fn write_header<'a>(
    room: &'a mut [MaybeUninit<u8>],
    header: &(impl IntoBytes + Immutable),
) -> &'a mut [MaybeUninit<u8>] {
    let (start, rest) = room.split_at_mut(size_of_val(header));
    start.write_copy_of_slice(header.as_bytes());
    rest
}
