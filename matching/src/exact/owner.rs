//! What one thread at a time does, while others post: deliver, probe, cancel and close.

use std::sync::Arc;

use super::directory::Pin;
use super::word::{AtomicWord, Kind, Word};
use super::{Access, Entry, Refusal, Summarize, Table};

/// The side of a table that belongs to the holder of the lane.
pub struct Owner<M: Summarize> {
    /// Kept between operations, which saves each of them two locked instructions. Dropped before the table.
    pin: Pin,
    table: Arc<Table<M>>,
}

impl<M: Summarize> Owner<M> {
    pub(super) fn new(table: Arc<Table<M>>) -> Self {
        Self { pin: Pin::none(), table }
    }

    /// Takes the oldest receive under `key`: an arrival that finds one need not be built into a message.
    #[inline(always)]
    pub fn take_receive(&mut self, access: impl Access, key: u64) -> Result<Option<u64>, Refusal> {
        if let Some(place) = self.table.directory.peek(access, &mut self.pin, key)
            && let word = place.load(access)
            && word.is_live(Kind::OneReceive)
            && place.swap(access, word, word.emptied())
        {
            return Ok(Some(word.token()));
        }
        self.take_receive_in_any_state(access, key)
    }

    #[inline(never)]
    fn take_receive_in_any_state(&mut self, access: impl Access, key: u64) -> Result<Option<u64>, Refusal> {
        self.retry(access, key, |table, place, word| match word.kind() {
            Kind::Empty | Kind::Messages => Some(None),
            // SAFETY: this is the owner, and the word holds receives.
            _ => unsafe { table.receives.pop(access, place, word) }.map(Some),
        })
    }

    /// Pairs `message` with the oldest receive under `key`, or else leaves it there and returns `None`.
    pub fn deliver(
        &mut self,
        access: impl Access,
        key: u64,
        message: M,
    ) -> Result<Option<(u64, M)>, (Refusal, M)> {
        let Table { directory, receives, messages } = &*self.table;
        // SAFETY: this is the owner. The node is stored before any word is read, and taken back only if not queued.
        unsafe {
            let node = messages.store(access, message)?;
            let taken = directory.retry(access, &mut self.pin, key, true, |place, word| match word.kind() {
                Kind::Empty | Kind::Messages => Ok(messages.push(access, place, word, node).then_some(None)),
                _ => Ok(receives.pop(access, place, word).map(Some)),
            });
            match taken {
                Ok(token) => Ok(token.map(|token| (token, messages.unstore(access, node)))),
                Err(refusal) => Err((refusal, messages.unstore(access, node))),
            }
        }
    }

    /// Shows the message that the next receive under `key` gets.
    pub fn peek(&mut self, access: impl Access, key: u64) -> Result<Option<M::Summary>, Refusal> {
        self.retry(access, key, |table, _, word| match word.kind() {
            // SAFETY: this is the owner, and the word holds messages.
            Kind::Messages => Some(unsafe { table.messages.summaries(word) }.next()),
            _ => Some(None),
        })
    }

    /// Takes the oldest message under `key`.
    pub fn take_message(&mut self, access: impl Access, key: u64) -> Result<Option<M>, Refusal> {
        self.remove_message(access, key, |_| true)
    }

    /// Takes the oldest message under `key` that is `wanted`, and leaves the others in their order.
    pub fn remove_message(
        &mut self,
        access: impl Access,
        key: u64,
        mut wanted: impl FnMut(&M::Summary) -> bool,
    ) -> Result<Option<M>, Refusal> {
        self.retry(access, key, |table, place, word| match word.kind() {
            // SAFETY: this is the owner, and the word holds messages.
            Kind::Messages => unsafe { table.messages.remove(access, place, word, &mut wanted) },
            _ => Some(None),
        })
    }

    /// Removes the receive `token` from under `key`, and tells whether it was still there.
    pub fn remove_receive(&mut self, access: impl Access, key: u64, token: u64) -> Result<bool, Refusal> {
        self.retry(access, key, |table, place, word| match word.kind() {
            Kind::Empty | Kind::Messages => Some(false),
            // SAFETY: this is the owner, and the word holds receives.
            _ => unsafe { table.receives.remove(access, place, word, token) },
        })
    }

    /// Shows every entry with its key, the oldest of each key first. Posts made meanwhile may be missed.
    pub fn for_each(&mut self, mut each: impl FnMut(u64, Entry<M::Summary>)) {
        let Table { directory, receives, messages } = &*self.table;
        for (key, word) in directory.entries(&mut self.pin) {
            // SAFETY: this is the owner, and each queue is given a word of its kind.
            unsafe {
                match word.kind() {
                    Kind::Messages => {
                        messages.summaries(word).for_each(|summary| each(key, Entry::Message(summary)))
                    }
                    _ => receives.for_each(word, |token| each(key, Entry::Receive(token))),
                }
            }
        }
    }

    /// Hands over every entry with its key, the oldest of each key first, and refuses all later operations.
    /// A racing post is either among the entries, or has taken its message, or is refused.
    pub fn close(&mut self, each: impl FnMut(u64, Entry<M>)) {
        // SAFETY: this is the owner.
        unsafe { self.table.close(&mut self.pin, each) }
    }

    /// Opens a closed table again, empty. An open one stays as it is.
    pub fn reopen(&mut self) -> Result<(), Refusal> {
        self.table.directory.open()
    }

    /// Runs an operation that adds nothing, until `attempt` returns something.
    #[inline(always)]
    fn retry<R>(
        &mut self,
        access: impl Access,
        key: u64,
        mut attempt: impl FnMut(&Table<M>, &AtomicWord, Word) -> Option<R>,
    ) -> Result<R, Refusal> {
        let table = &*self.table;
        table
            .directory
            .retry(access, &mut self.pin, key, false, |place, word| Ok(attempt(table, place, word)))
    }
}
