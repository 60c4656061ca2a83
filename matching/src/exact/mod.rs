//! The lock-free table, for threads that share a communicator which has waived wildcards and order.
//!
//! A key (source and tag) has one word, which holds its waiting receives or its waiting messages, never
//! both. Posting and delivering are the same step: one versioned compare-and-swap on that word, which
//! either leaves an entry or takes the oldest partner. Any thread may post through [`Posters`]. All else
//! is done through the one [`Owner`]. No operation waits for another, not even while the table grows.
//!
//! A key whose receives come one at a time, and before their messages, gets a *seat* in front of all that. Its post
//! and its match then take one locked instruction between them.
//!
//! Memory follows the largest number of entries that were pending at once, and is reused from then on.
//!
//! Read in this order: `word` (what a key holds), `directory` (from key to word; growth), `pool` (nodes
//! that are never unmapped), `receives` and `messages` (the two queues), `seats`, then `posters` and `owner`.

mod directory;
#[cfg(all(test, loom))]
mod loom_tests;
mod messages;
mod owner;
mod pool;
mod posters;
mod receives;
mod seats;
#[cfg(all(test, not(loom)))]
mod tests;
mod word;

use std::sync::Arc;

pub use owner::Owner;
pub use posters::Posters;

use directory::{Directory, Pin};
use messages::Messages;
use receives::Receives;
use seats::{Seat, Seats};
use word::Kind;

/// A message that can wait in the table.
pub trait Summarize: Send {
    /// What a probe may see. It is kept beside the message, which a poster may take at any moment.
    type Summary: Copy + Send;

    /// The summary of this message.
    fn summary(&self) -> Self::Summary;
}

/// Why an operation did nothing. No entry is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The table is closed, and its entries are with whoever closed it.
    Closed,
    /// The table could not grow. The operation may be tried again.
    OutOfMemory,
}

/// Something that waits in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry<M> {
    /// A receive, by its token.
    Receive(u64),
    /// A message, or its summary.
    Message(M),
}

/// The key of a source and a tag. Both are below 2^31, which leaves the table two bits for its own use.
#[inline]
pub fn key(source: u32, tag: u32) -> u64 {
    u64::from(source) << 32 | u64::from(tag)
}

/// Makes an open, empty table of about 17 KiB.
pub fn new<M: Summarize>() -> Result<(Posters<M>, Owner<M>), Refusal> {
    let table = Table {
        seats: Seats::new()?,
        directory: Directory::new(),
        receives: Receives::new(),
        messages: Messages::new(),
    };
    table.directory.open()?;
    let table = Arc::new(table);
    Ok((Posters::new(Arc::clone(&table)), Owner::new(table)))
}

struct Table<M: Summarize> {
    seats: Seats,
    directory: Directory,
    receives: Receives,
    messages: Messages<M>,
}

impl<M: Summarize> Table<M> {
    /// Closes the table and hands over every entry, the oldest of each key first.
    ///
    /// # Safety
    /// The caller is the owner.
    unsafe fn close(&self, pin: &mut Pin, mut each: impl FnMut(u64, Entry<M>)) {
        self.seats.all().filter_map(Seat::shut).for_each(|(key, token)| each(key, Entry::Receive(token)));
        for (key, word) in self.directory.close(pin) {
            // SAFETY: no swap can succeed on a closed directory, so these queues are the caller's alone.
            unsafe {
                match word.kind() {
                    Kind::Messages => self.messages.drain(word, |message| each(key, Entry::Message(message))),
                    _ => self.receives.drain(word, |token| each(key, Entry::Receive(token))),
                }
            }
        }
    }
}

impl<M: Summarize> Drop for Table<M> {
    fn drop(&mut self) {
        // SAFETY: both handles are gone, so this thread is the only user.
        unsafe { self.close(&mut Pin::none(), |_, _| {}) }
    }
}
