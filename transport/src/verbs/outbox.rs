//! What the senders of all connections share: buffers, and room in the completion queue.

use super::slots::{INLINE, Slots};

/// What has been asked of the device. Times under emulation say little, so tests count.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub frames: u64,
    pub work_requests: u64,
    /// The work requests that report their completion.
    pub signalled: u64,
    /// The work requests that are pieces of operations.
    pub pieces: u64,
}

/// Shared resources, and each connection's share of them.
pub struct Outbox {
    pub slots: Slots,
    /// The slot that was freed last is on top, and likely to be in the cache.
    pub free: Vec<u16>,
    /// Where a frame that needs no slot is written.
    pub scratch: [u8; INLINE],
    /// The requests that are posted and not known to be finished.
    pub requests: usize,
    /// The pieces of operations among them.
    pub pieces: usize,
    /// No message is begun while there are this many requests.
    pub request_limit: usize,
    /// No piece is posted while there are this many.
    pub piece_limit: usize,
    /// The most slots that one connection holds, so that a stopped peer leaves some for the others.
    pub slot_share: usize,
    pub counts: Counts,
}

impl Outbox {
    /// The room in the completion queue that so many slots can make use of.
    pub fn wanted_room(slots: usize) -> usize {
        11 * slots.max(8)
    }

    /// One whose requests fit `room` in the completion queue, if that is enough for any. An error completes even
    /// those that were not signalled.
    pub fn new(slots: Slots, room: usize) -> Option<Self> {
        let count = slots.count();
        let room = room.min(Self::wanted_room(count));
        let piece_limit = room.div_ceil(11);
        // Messages that were begun below the limit may be posted above it, and each may get a marker.
        let request_limit = ((room - piece_limit) / 2).checked_sub(count).filter(|&limit| limit > 0)?;
        Some(Self {
            free: (0..count as u16).collect(),
            slots,
            scratch: [0; INLINE],
            requests: 0,
            pieces: 0,
            request_limit,
            piece_limit,
            slot_share: (count / 4).max(1),
            counts: Counts::default(),
        })
    }
}
