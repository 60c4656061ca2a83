//! What the senders of all connections share: buffers, and room in the completion queue.

use super::slots::{INLINE, Slots};

/// The most pieces of operations that one connection has posted.
pub const PIECES: usize = 32;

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
    /// One connection begins no message while it has this many requests.
    pub request_share: usize,
    /// The most slots that one connection holds, so that a stopped peer leaves some for the others.
    pub slot_share: usize,
    pub counts: Counts,
}

impl Outbox {
    /// `deepest` is the device's limit for one send queue.
    pub fn new(slots: Slots, deepest: usize) -> Self {
        let count = slots.count();
        Self {
            free: (0..count as u16).collect(),
            slots,
            scratch: [0; INLINE],
            requests: 0,
            pieces: 0,
            request_limit: 4 * count.max(32),
            piece_limit: count.max(PIECES),
            request_share: deepest.clamp(PIECES + 2, 128) - PIECES - 1,
            slot_share: (count / 4).max(1),
            counts: Counts::default(),
        }
    }

    /// The size of a send queue: its messages, its pieces and one marker.
    pub fn depth(&self) -> usize {
        self.request_share + PIECES + 1
    }

    /// The most requests of all connections. An error completes even those that were not signalled.
    pub fn most_requests(&self) -> usize {
        // Messages that were begun below the limit may be posted above it, and each may get a marker.
        2 * (self.request_limit + self.slots.count()) + self.piece_limit
    }
}
