//! The receive buffers, which all peers share.

use std::io;
use std::sync::Arc;

use super::ibv::{Completion, ReceiveQueue};
use super::slots::{SLOT, Slots};

/// Marks the ids of receives. The kind of a failed completion is not valid, but its id is.
const RECEIVE: u64 = 1 << 63;

pub struct Inbox {
    queue: Arc<ReceiveQueue>,
    slots: Slots,
    /// Slots that have been read and wait to be posted together.
    spent: Vec<u16>,
    /// How many of them make a post.
    chain: usize,
}

impl Inbox {
    pub fn new(queue: Arc<ReceiveQueue>, slots: Slots) -> io::Result<Self> {
        let count = slots.count().min(queue.capacity);
        let chain = (count / 4).clamp(1, ReceiveQueue::CHAIN);
        let mut inbox = Self { queue, spent: (0..count as u16).collect(), slots, chain };
        inbox.refill()?;
        Ok(inbox)
    }

    #[inline(always)]
    pub fn owns(completion: &Completion) -> bool {
        completion.id & RECEIVE != 0
    }

    /// The message that a receive brought, which is empty if it failed.
    ///
    /// # Safety
    /// The completion must be a receive of this inbox, and be given once.
    #[inline(always)]
    pub unsafe fn take(&mut self, completion: &Completion) -> &[u8] {
        let slot = completion.id as u16;
        self.spent.push(slot);
        let message =
            self.slots.region(slot, if completion.succeeded() { completion.len as usize } else { 0 });
        // SAFETY: the card has finished with the slot, and cannot get it back while it is borrowed.
        unsafe { std::slice::from_raw_parts(message.start, message.len) }
    }

    /// Gives spent slots back to the card, in whole chains.
    #[inline]
    pub fn refill(&mut self) -> io::Result<()> {
        while let Some(rest) = self.spent.len().checked_sub(self.chain) {
            let slots = self.spent.drain(rest..);
            let buffers = slots.map(|slot| (RECEIVE | u64::from(slot), self.slots.region(slot, SLOT)));
            // SAFETY: the slots are registered for writing, and only `take` reads one.
            unsafe { self.queue.post(buffers, self.slots.key()) }?;
        }
        Ok(())
    }

    /// The bytes of all slots.
    pub fn bytes(&self) -> usize {
        self.slots.count() * SLOT
    }
}
