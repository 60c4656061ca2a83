//! The queue of messages under one key: only the owner adds, and any thread takes the oldest.
//!
//! Only the owner writes to these nodes, so it may walk a queue and read summaries while posters empty it.
//!
//! A node has two links to the next, normally equal, and the word says which side counts. To withdraw a
//! message from the middle, the owner leads the idle side round it, and one swap changes sides.
//!
//! In every method, `word` is a value of `place` that holds messages, unless it says otherwise. Those that
//! take a `place` fail when the word has changed since, and then have done nothing.

use super::pool::Pool;
use super::word::{AtomicWord, Kind, Word};
use super::{Refusal, Summarize};

pub(super) struct Messages<M: Summarize>(Pool<(M::Summary, M)>);

impl<M: Summarize> Messages<M> {
    pub fn new() -> Self {
        Self(Pool::new())
    }

    /// Puts a message into a node that is in no queue yet.
    ///
    /// # Safety
    /// The caller is the owner.
    #[inline]
    pub unsafe fn store(&self, message: M) -> Result<u32, (Refusal, M)> {
        match self.0.take() {
            Ok(node) => {
                // SAFETY: the pool has just given out the node, and stale posters read only its links.
                unsafe {
                    self.0.node(node).value.with_mut(|value| _ = (*value).write((message.summary(), message)))
                };
                Ok(node)
            }
            Err(refusal) => Err((refusal, message)),
        }
    }

    /// Takes the message out of a node, and frees the node.
    ///
    /// # Safety
    /// The node has a message, and this thread stored it without queueing it or took it from its queue.
    #[inline]
    pub unsafe fn unstore(&self, node: u32) -> M {
        // SAFETY: the message is this thread's, and the owner at most reads the summary meanwhile.
        unsafe {
            let (_, message) = self.0.node(node).value.with(|value| (*value).assume_init_read());
            self.0.free(node);
            message
        }
    }

    /// Adds a stored message. Here `word` may be empty too.
    ///
    /// # Safety
    /// The caller is the owner, and stored `node` before it read `word`.
    #[inline]
    pub unsafe fn push(&self, place: &AtomicWord, word: Word, node: u32) -> bool {
        let mut oldest = node;
        if word.kind() == Kind::Messages {
            oldest = word.ends().0;
            // SAFETY: the node was queued. If a poster has freed it since, only the owner could reuse it.
            let newest = unsafe { self.0.node(word.ends().1) };
            newest.set_link(0, node);
            newest.set_link(1, node);
        }
        place.swap(word, word.with_ends(Kind::Messages, oldest, node))
    }

    /// Takes the oldest message.
    ///
    /// # Safety
    /// `word` was read from `place`, a word of this table, and holds messages.
    #[inline]
    pub unsafe fn pop(&self, place: &AtomicWord, word: Word) -> Option<M> {
        let (oldest, newest) = word.ends();
        // SAFETY: the node was queued; if the swap succeeds, it still was, and now is this thread's.
        unsafe {
            let rest = match oldest == newest {
                true => word.emptied(),
                false => word.with_ends(Kind::Messages, self.next(word, oldest), newest),
            };
            place.swap(word, rest).then(|| self.unstore(oldest))
        }
    }

    /// Takes the oldest message that is `wanted`, if there is one.
    ///
    /// # Safety
    /// For this and the methods below: the caller is the owner, and has stored nothing since it read `word`.
    pub unsafe fn remove(
        &self,
        place: &AtomicWord,
        word: Word,
        mut wanted: impl FnMut(&M::Summary) -> bool,
    ) -> Option<Option<M>> {
        let (oldest, newest) = word.ends();
        // SAFETY: the nodes were queued; if a swap succeeds, they still were, and the one left out is ours.
        unsafe {
            if wanted(&self.summary(oldest)) {
                return self.pop(place, word).map(Some);
            }
            let mut pairs = self.nodes(word).zip(self.nodes(word).skip(1));
            let Some((before, node)) = pairs.find(|&(_, node)| wanted(&self.summary(node))) else {
                return Some(None);
            };
            let swapped = if node == newest {
                place.swap(word, word.with_ends(Kind::Messages, oldest, before))
            } else {
                let (before, after) = (self.0.node(before), self.next(word, node));
                before.set_link(1 - word.side(), after);
                let swapped = place.swap(word, word.with_other_side());
                match swapped {
                    true => before.set_link(word.side(), after),
                    false => before.set_link(1 - word.side(), node),
                }
                swapped
            };
            swapped.then(|| Some(self.unstore(node)))
        }
    }

    /// The summary of each message, the oldest first.
    pub unsafe fn summaries(&self, word: Word) -> impl Iterator<Item = M::Summary> {
        // SAFETY: as the caller promises.
        unsafe { self.nodes(word).map(|node| self.summary(node)) }
    }

    /// Hands over each message of a closed key, the oldest first.
    pub unsafe fn drain(&self, word: Word, mut each: impl FnMut(M)) {
        // SAFETY: no swap can take these nodes any more.
        unsafe { self.nodes(word).for_each(|node| each(self.unstore(node))) }
    }

    unsafe fn nodes(&self, word: Word) -> impl Iterator<Item = u32> {
        let (oldest, newest) = word.ends();
        std::iter::successors(Some(oldest), move |&node| {
            // SAFETY: only the owner changes links, so they still lead from one end to the other.
            (node != newest).then(|| unsafe { self.next(word, node) })
        })
    }

    #[inline(always)]
    unsafe fn next(&self, word: Word, node: u32) -> u32 {
        // SAFETY: the node was queued.
        unsafe { self.0.node(node) }.link(word.side())
    }

    unsafe fn summary(&self, node: u32) -> M::Summary {
        // SAFETY: the owner wrote the summary and nobody else does. The message, which may be gone, is not read.
        unsafe { self.0.node(node).value.with(|value| (&raw const (*(*value).as_ptr()).0).read()) }
    }
}
