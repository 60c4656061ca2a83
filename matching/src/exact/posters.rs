//! What any thread may do: post a receive.

use std::sync::Arc;

use super::directory::Pin;
use super::word::Kind;
use super::{Access, Refusal, Summarize, Table};

/// The side of a table that all threads share.
pub struct Posters<M: Summarize>(Arc<Table<M>>);

impl<M: Summarize> Posters<M> {
    pub(super) fn new(table: Arc<Table<M>>) -> Self {
        Self(table)
    }

    /// Takes the oldest message under `key`, or else leaves the receive `token` there and returns `None`.
    #[inline(always)]
    pub fn post<A: Access>(&self, access: A, key: u64, token: u64) -> Result<Option<M>, Refusal> {
        if self.try_leave(access, key, token) {
            return Ok(None);
        }
        self.post_in_any_state(access, key, token)
    }

    /// Leaves the receive `token` if `key` has been used before and nothing waits under it, and `access` is alone.
    #[inline(always)]
    pub fn try_leave<A: Access>(&self, access: A, key: u64, token: u64) -> bool {
        A::ALONE
            && self.0.directory.peek(access, &mut Pin::none(), key).is_some_and(|place| {
                let word = place.load(access);
                word.is_live(Kind::Empty) && place.swap(access, word, word.with_token(token))
            })
    }

    #[inline(never)]
    fn post_in_any_state(&self, access: impl Access, key: u64, token: u64) -> Result<Option<M>, Refusal> {
        let table = &*self.0;
        table.directory.retry(access, &mut Pin::none(), key, true, |place, word| match word.kind() {
            // SAFETY: the word is this table's, and holds messages.
            Kind::Messages => Ok(unsafe { table.messages.pop(access, place, word) }.map(Some)),
            _ => Ok(table.receives.push(access, place, word, token)?.map(|()| None)),
        })
    }
}
