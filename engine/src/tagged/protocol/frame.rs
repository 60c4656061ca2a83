//! The frames of tagged messages.
//!
//! A message's first frame begins with its [`Envelope`]. All but an eager one go on to a whole header, so the
//! header's `small` is the context and its first word the key.

use headway_transport::{Key, Line, ONE_LINE, Peer, SHORT, copy};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::core::{Header, Source};

/// This protocol's number.
pub const ID: u8 = 0;

/// The whole message follows the envelope.
pub const EAGER: u8 = 0;
/// The first piece of an eager message, after a header with its length.
pub const BEGUN: u8 = 1;
/// The next piece.
pub const PIECE: u8 = 2;
/// An announcement: the message stays with its sender until a receive pulls it.
pub const ANNOUNCED: u8 = 3;
/// An announcement and the whole message, whose sender waits to hear of the match.
pub const SYNCHRONOUS: u8 = 4;
/// The announcement of a small standard send, for which the transport prefers a bulk move.
pub const FETCHABLE: u8 = 5;
/// The announcement of a small standard send that had no credit. It is fetched as soon as there is room.
pub const STARVED: u8 = 6;
/// To the receiver: the sender has waited for the match of a fetchable message, so fetch it.
pub const URGE: u8 = 7;
/// To the receiver: forget this announcement, unless its bytes have begun to move.
pub const WITHDRAW: u8 = 8;
/// To the sender: done.
pub const WITHDRAWN: u8 = 9;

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

const ENVELOPE: usize = size_of::<Envelope>();
const _: () = assert!(ENVELOPE + SHORT <= ONE_LINE);

/// What is the same for every frame of a send.
#[derive(Clone, Copy)]
pub struct Address {
    pub peer: Peer,
    pub context: u32,
    pub key: u64,
    pub is_synchronous: bool,
}

impl Address {
    /// A header about the message that is lent as `source`.
    pub fn header(self, kind: u8, source: Source) -> Header {
        let (Key([a, b]), is_exposed) = (source.key.unwrap_or_default(), source.key.is_some().into());
        Header::new(ID, kind, self.context, [self.key, source.len as u64, source.id, is_exposed, a, b])
    }
}

/// The key and the source in a header from [`Address::header`].
pub fn read(header: Header) -> (u64, Source) {
    let [key, len, id, is_exposed, a, b] = header.words;
    (key, Source { id, len: len as usize, key: (is_exposed != 0).then_some(Key([a, b])) })
}

/// Writes an eager frame of at most [`SHORT`] bytes, whose credit was paid when the line was allowed.
///
/// # Safety
/// `len` bytes from `bytes` must be readable.
#[inline(always)]
pub unsafe fn send_quick(mut line: Line<'_>, context: u32, key: u64, bytes: *const u8, len: usize) {
    let room = line.room();
    // SAFETY: the envelope and the payload fit a line, and are the frame.
    unsafe {
        room.cast::<[u64; 2]>().write_unaligned([u64::from(context) | u64::from(EAGER) << 32, key]);
        // With a constant length, the commonest case needs no arithmetic.
        if len == 8 {
            copy(bytes, room.add(ENVELOPE), 8);
            return line.commit(ENVELOPE + 8);
        }
        headway_sync::cold_path();
        copy(bytes, room.add(ENVELOPE), len);
        line.commit(ENVELOPE + len);
    }
}
