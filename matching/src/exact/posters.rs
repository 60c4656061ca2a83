//! What any thread may do: post a receive.

use std::sync::Arc;

use super::directory::Pin;
use super::word::Kind;
use super::{Refusal, Summarize, Table};

/// The side of a table that all threads share.
pub struct Posters<M: Summarize>(Arc<Table<M>>);

impl<M: Summarize> Posters<M> {
    pub(super) fn new(table: Arc<Table<M>>) -> Self {
        Self(table)
    }

    /// Takes the oldest message under `key`, or else leaves the receive `token` there and returns `None`.
    #[inline(always)]
    pub fn post(&self, key: u64, token: u64) -> Result<Option<M>, Refusal> {
        if self.0.seats.of(key).try_sit(key, token) { Ok(None) } else { self.post_in_directory(key, token) }
    }

    #[inline(never)]
    fn post_in_directory(&self, key: u64, token: u64) -> Result<Option<M>, Refusal> {
        let table = &*self.0;
        let met = table.directory.retry(&mut Pin::none(), key, true, |place, word| match word.kind() {
            // SAFETY: the word is this table's, and holds messages.
            Kind::Messages => Ok(unsafe { table.messages.pop(place, word) }.map(Some)),
            _ => Ok(table.receives.push(place, word, token)?.map(|()| None)),
        })?;
        if met.is_none() {
            table.seats.of(key).note_queued(key);
        }
        Ok(met)
    }
}
