//! What one thread at a time does, while others post: deliver, probe, cancel and close.

use std::sync::Arc;

use super::directory::Pin;
use super::seats::Seat;
use super::word::{AtomicWord, Kind, Word};
use super::{Entry, Refusal, Summarize, Table};

/// One offer in so many takes an empty seat from another key. So keys that have gone out of use lose their seats,
/// and two that want the same one seldom pay for the change.
const EVICTIONS: u32 = if cfg!(loom) { 1 } else { 61 };

/// The side of a table that belongs to the holder of the lane.
pub struct Owner<M: Summarize> {
    /// Kept between operations, which saves each of them two locked instructions. Dropped before the table.
    pin: Pin,
    table: Arc<Table<M>>,
    /// How often a key has been offered its seat.
    offers: u32,
}

impl<M: Summarize> Owner<M> {
    pub(super) fn new(table: Arc<Table<M>>) -> Self {
        Self { pin: Pin::none(), table, offers: 0 }
    }

    /// Takes the oldest receive under `key`: an arrival that finds one need not be built into a message.
    #[inline(always)]
    pub fn take_receive(&mut self, key: u64) -> Result<Option<u64>, Refusal> {
        match self.table.seats.of(key).take_if(key, |_| true) {
            None => self.take_receive_from_directory(key),
            seated => Ok(seated),
        }
    }

    #[inline(never)]
    fn take_receive_from_directory(&mut self, key: u64) -> Result<Option<u64>, Refusal> {
        // A receive that takes the seat from now on would be older than some in the directory.
        if let Some(token) = self.table.seats.of(key).close(key) {
            return Ok(Some(token));
        }
        let mut was_alone = false;
        let taken = self.retry(key, |table, place, word| {
            was_alone = word.kind() == Kind::OneReceive;
            match word.kind() {
                Kind::Empty | Kind::Messages => Some(None),
                // SAFETY: this is the owner, and the word holds receives.
                _ => unsafe { table.receives.pop(place, word) }.map(Some),
            }
        })?;
        if was_alone {
            self.offer_seat(key);
        }
        Ok(taken)
    }

    /// Opens the seat of `key` to its next receive, if nothing waits under it.
    fn offer_seat(&mut self, key: u64) {
        self.offers = self.offers.wrapping_add(1);
        if self.table.seats.of(key).assign(key, self.offers.is_multiple_of(EVICTIONS))
            && self.retry(key, |_, _, word| Some(word.kind() == Kind::Empty)) == Ok(true)
        {
            self.table.seats.of(key).open(key);
        }
    }

    /// Pairs `message` with the oldest receive under `key`, or else leaves it there and returns `None`.
    pub fn deliver(&mut self, key: u64, message: M) -> Result<Option<(u64, M)>, (Refusal, M)> {
        let Table { seats, directory, receives, messages } = &*self.table;
        if let Some(token) = seats.of(key).close(key) {
            return Ok(Some((token, message)));
        }
        // SAFETY: this is the owner. The node is stored before any word is read, and taken back only if not queued.
        unsafe {
            let node = messages.store(message)?;
            let taken = directory.retry(&mut self.pin, key, true, |place, word| match word.kind() {
                Kind::Empty | Kind::Messages => Ok(messages.push(place, word, node).then_some(None)),
                _ => Ok(receives.pop(place, word).map(Some)),
            });
            match taken {
                Ok(token) => Ok(token.map(|token| (token, messages.unstore(node)))),
                Err(refusal) => Err((refusal, messages.unstore(node))),
            }
        }
    }

    /// Shows the message that the next receive under `key` gets.
    pub fn peek(&mut self, key: u64) -> Result<Option<M::Summary>, Refusal> {
        self.retry(key, |table, _, word| match word.kind() {
            // SAFETY: this is the owner, and the word holds messages.
            Kind::Messages => Some(unsafe { table.messages.summaries(word) }.next()),
            _ => Some(None),
        })
    }

    /// Takes the oldest message under `key`.
    pub fn take_message(&mut self, key: u64) -> Result<Option<M>, Refusal> {
        self.remove_message(key, |_| true)
    }

    /// Takes the oldest message under `key` that is `wanted`, and leaves the others in their order.
    pub fn remove_message(
        &mut self,
        key: u64,
        mut wanted: impl FnMut(&M::Summary) -> bool,
    ) -> Result<Option<M>, Refusal> {
        self.retry(key, |table, place, word| match word.kind() {
            // SAFETY: this is the owner, and the word holds messages.
            Kind::Messages => unsafe { table.messages.remove(place, word, &mut wanted) },
            _ => Some(None),
        })
    }

    /// Removes the receive `token` from under `key`, and tells whether it was still there.
    pub fn remove_receive(&mut self, key: u64, token: u64) -> Result<bool, Refusal> {
        if self.table.seats.of(key).take_if(key, |seated| seated == token).is_some() {
            return Ok(true);
        }
        self.retry(key, |table, place, word| match word.kind() {
            Kind::Empty | Kind::Messages => Some(false),
            // SAFETY: this is the owner, and the word holds receives.
            _ => unsafe { table.receives.remove(place, word, token) },
        })
    }

    /// Shows every entry with its key, the oldest of each key first. Posts made meanwhile may be missed.
    pub fn for_each(&mut self, mut each: impl FnMut(u64, Entry<M::Summary>)) {
        let Table { seats, directory, receives, messages } = &*self.table;
        seats.all().filter_map(Seat::occupant).for_each(|(key, token)| each(key, Entry::Receive(token)));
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
        key: u64,
        mut attempt: impl FnMut(&Table<M>, &AtomicWord, Word) -> Option<R>,
    ) -> Result<R, Refusal> {
        let table = &*self.table;
        table.directory.retry(&mut self.pin, key, false, |place, word| Ok(attempt(table, place, word)))
    }
}
