//! A message that has arrived before its receive.

use headway_matching::exact::Summarize;
use headway_transport::{Key, Peer, SHORT, copy};

use crate::core::footprint;

/// The longest payload whose memory is kept for reuse.
const RECYCLED: usize = 1024;
/// How many blocks of each size are kept.
const SPARES: usize = 128;

/// Where an unmatched message's bytes are. A whole word for the variant keeps short ones aligned.
#[repr(u64)]
pub enum Payload {
    Short([u8; SHORT]),
    Held(Vec<u8>),
    /// With the sender, readable through the key if there is one.
    Remote(Option<Key>),
    /// Wherever the incoming message with this id says. The summary's `send` is then 0.
    Incoming(u64),
    /// There was no memory for them.
    Dropped,
}

/// What can be known of a message without taking it.
#[derive(Clone, Copy)]
pub struct Summary {
    /// The source's rank and the tag.
    pub key: u64,
    pub len: usize,
    /// The sender's id for the move that waits to hear of the match, or 0.
    pub send: u64,
    /// Counts all that this rank has received, so that order can be restored.
    pub serial: u64,
    pub peer: Peer,
    /// The low half of its number among the peer's messages, while this rank traces.
    pub sequence: u32,
}

pub struct Arrival {
    pub summary: Summary,
    pub payload: Payload,
}

impl Summarize for Arrival {
    type Summary = Summary;

    fn summary(&self) -> Summary {
        self.summary
    }
}

impl Arrival {
    /// The whole message, if it is here.
    #[inline]
    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.payload {
            Payload::Short(bytes) => Some(&bytes[..self.summary.len]),
            Payload::Held(bytes) => Some(bytes),
            Payload::Remote(_) | Payload::Incoming(_) | Payload::Dropped => None,
        }
    }
}

/// Memory for payloads, reused so that small messages allocate nothing.
#[derive(Default)]
pub struct Store {
    /// By the logarithm of the capacity.
    spares: [Vec<Vec<u8>>; RECYCLED.ilog2() as usize + 1],
}

impl Store {
    #[inline(always)]
    pub fn keep(&mut self, bytes: &[u8]) -> Payload {
        if bytes.len() <= SHORT {
            let mut short = [0; SHORT];
            // SAFETY: both have that many bytes.
            unsafe { copy(bytes.as_ptr(), short.as_mut_ptr(), bytes.len()) };
            return Payload::Short(short);
        }
        let mut payload = self.make_room(bytes.len());
        if let Payload::Held(held) = &mut payload {
            held.extend_from_slice(bytes);
        }
        payload
    }

    /// An empty payload with room for `len` bytes, which are more than [`SHORT`].
    #[inline(always)]
    pub fn make_room(&mut self, len: usize) -> Payload {
        let capacity = footprint(len);
        let spare = (capacity <= RECYCLED).then(|| self.spares[capacity.ilog2() as usize].pop());
        let mut held = spare.flatten().unwrap_or_default();
        let may_grow = held.capacity() >= capacity || headway_headroom::has_room_to_hold();
        if may_grow && held.try_reserve_exact(capacity).is_ok() {
            Payload::Held(held)
        } else {
            Payload::Dropped
        }
    }

    #[inline]
    pub fn recycle(&mut self, payload: Payload) {
        if let Payload::Held(mut held) = payload
            && held.capacity() <= RECYCLED
            && let spares = &mut self.spares[held.capacity().ilog2() as usize]
            && spares.len() < SPARES
        {
            held.clear();
            spares.push(held);
        }
    }
}
