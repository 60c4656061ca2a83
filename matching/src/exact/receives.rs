//! The queue of receives under one key: any thread adds, and only the owner removes.
//!
//! A poster may write to no node but its own, so it links only to the older neighbour. The owner fills in
//! the links to newer ones when it first needs them.
//!
//! In every method, `word` is a value of `place` that holds receives or nothing. Those that return an
//! `Option` give `None` when the word has changed since, and then have done nothing.

use super::Refusal;
use super::pool::{NONE, Pool};
use super::word::{AtomicWord, Kind, Word};

const OLDER: usize = 0;
const NEWER: usize = 1;

pub(super) struct Receives(Pool<u64>);

impl Receives {
    pub fn new() -> Self {
        Self(Pool::new())
    }

    /// Adds a receive.
    #[inline]
    pub fn push(&self, place: &AtomicWord, word: Word, token: u64) -> Result<Option<()>, Refusal> {
        // The receive that sits in the word itself needs a node too, once it has company.
        let (oldest, older, made) = match word.kind() {
            Kind::Receives => (word.ends().0, word.ends().1, None),
            Kind::OneReceive => self.make(word.token(), NONE).map(|node| (node, node, Some(node)))?,
            _ => return Ok(place.swap(word, word.with_token(token)).then_some(())),
        };
        let newest = self.make(token, older);
        if newest.is_ok_and(|newest| place.swap(word, word.with_ends(Kind::Receives, oldest, newest))) {
            return Ok(Some(()));
        }
        for node in made.into_iter().chain(newest) {
            // SAFETY: made above, and never published.
            unsafe { self.0.free(node) };
        }
        newest.map(|_| None)
    }

    /// Takes the oldest receive.
    ///
    /// # Safety
    /// The caller is the owner, and `word` holds receives.
    #[inline]
    pub unsafe fn pop(&self, place: &AtomicWord, word: Word) -> Option<u64> {
        if word.kind() == Kind::OneReceive {
            return place.swap(word, word.emptied()).then_some(word.token());
        }
        // SAFETY: the oldest node is in the queue.
        unsafe { self.unlink(place, word, word.ends().0) }
    }

    /// Removes the receive `token`, and tells whether it was there.
    ///
    /// # Safety
    /// The caller is the owner, and `word` holds receives.
    pub unsafe fn remove(&self, place: &AtomicWord, word: Word, token: u64) -> Option<bool> {
        // SAFETY: only the owner removes nodes, so all from one end to the other are still in the queue.
        unsafe {
            if word.kind() == Kind::OneReceive {
                return if word.token() == token { self.pop(place, word).map(|_| true) } else { Some(false) };
            }
            // From both ends, since programs cancel in the order of posting or in its reverse.
            let (mut front, mut back) = word.ends();
            loop {
                if let Some(node) = [front, back].into_iter().find(|&node| self.token(node) == token) {
                    return self.unlink(place, word, node).map(|_| true);
                }
                if front == back || self.newer(word, front) == back {
                    return Some(false);
                }
                (front, back) = (self.newer(word, front), self.0.node(back).link(OLDER));
            }
        }
    }

    /// Shows each token, the oldest first.
    ///
    /// # Safety
    /// The caller is the owner, and `word` holds receives.
    pub unsafe fn for_each(&self, word: Word, mut each: impl FnMut(u64)) {
        if word.kind() == Kind::OneReceive {
            return each(word.token());
        }
        // SAFETY: as the caller promises.
        unsafe { self.nodes(word).for_each(|node| each(self.token(node))) }
    }

    /// Hands over each token, the oldest first.
    ///
    /// # Safety
    /// The caller is the owner, and `word` is the last value of a closed key that holds receives.
    pub unsafe fn drain(&self, word: Word, each: impl FnMut(u64)) {
        // SAFETY: nobody else can reach these nodes, and the walk is past each one before it is freed.
        unsafe {
            self.for_each(word, each);
            if word.kind() == Kind::Receives {
                self.nodes(word).for_each(|node| self.0.free(node));
            }
        }
    }

    fn make(&self, token: u64, older: u32) -> Result<u32, Refusal> {
        let number = self.0.take()?;
        // SAFETY: the pool has just given the node to this thread alone.
        unsafe {
            let node = self.0.node(number);
            node.value.with_mut(|value| _ = (*value).write(token));
            node.set_link(OLDER, older);
            node.set_link(NEWER, NONE);
        }
        Ok(number)
    }

    /// # Safety
    /// For this and the methods below: the caller is the owner, and `node` is in the queue of `word`.
    unsafe fn unlink(&self, place: &AtomicWord, word: Word, node: u32) -> Option<u64> {
        let (oldest, newest) = word.ends();
        // SAFETY: the node and its neighbours are in the queue, where only the owner reads or writes them.
        unsafe {
            let older = if node == oldest { NONE } else { self.0.node(node).link(OLDER) };
            let newer = if node == newest { NONE } else { self.newer(word, node) };
            let swapped = match (older, newer) {
                (NONE, NONE) => place.swap(word, word.emptied()),
                (NONE, _) => place.swap(word, word.with_ends(Kind::Receives, newer, newest)),
                (_, NONE) => place.swap(word, word.with_ends(Kind::Receives, oldest, older)),
                _ => {
                    self.0.node(newer).set_link(OLDER, older);
                    true
                }
            };
            if !swapped {
                return None;
            }
            if older != NONE {
                self.0.node(older).set_link(NEWER, newer);
            }
            let token = self.token(node);
            self.0.free(node);
            Some(token)
        }
    }

    /// The node after `node`, which is not the newest.
    unsafe fn newer(&self, word: Word, node: u32) -> u32 {
        // SAFETY: the links to older nodes lead from the newest to `node`, all in the queue.
        unsafe {
            let mut newer = word.ends().1;
            while self.0.node(node).link(NEWER) == NONE {
                let older = self.0.node(newer).link(OLDER);
                self.0.node(older).set_link(NEWER, newer);
                newer = older;
            }
            self.0.node(node).link(NEWER)
        }
    }

    unsafe fn nodes(&self, word: Word) -> impl Iterator<Item = u32> {
        let (oldest, newest) = word.ends();
        std::iter::successors(Some(oldest), move |&node| {
            // SAFETY: each node but the newest has a newer one.
            (node != newest).then(|| unsafe { self.newer(word, node) })
        })
    }

    unsafe fn token(&self, node: u32) -> u64 {
        // SAFETY: a queued node has a token, published by the swap that queued it.
        unsafe { self.0.node(node).value.with(|value| (*value).assume_init()) }
    }
}
