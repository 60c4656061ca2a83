//! A lock-free list where any thread leaves work for another.

use std::ptr::null_mut;

use crate::BiasedLock;
use crate::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::atomic::{AtomicPtr, fence};

struct Node<T> {
    item: T,
    next: *mut Node<T>,
}

/// Any thread pushes; a taker gets all that there is, oldest first.
pub struct Inbox<T> {
    /// The newest node. A push releases its node to the acquiring swap in `take`.
    newest: AtomicPtr<Node<T>>,
}

// SAFETY: each item moves from the thread that pushed it to the one that takes it.
unsafe impl<T: Send> Send for Inbox<T> {}
// SAFETY: as above; no item is ever shared.
unsafe impl<T: Send> Sync for Inbox<T> {}

impl<T> Default for Inbox<T> {
    fn default() -> Self {
        Self { newest: AtomicPtr::new(null_mut()) }
    }
}

impl<T> Inbox<T> {
    /// Leaves `item`.
    pub fn push(&self, item: T) {
        let node = Box::into_raw(Box::new(Node { item, next: null_mut() }));
        let _ = self.newest.fetch_update(Release, Relaxed, |next| {
            // SAFETY: the node is this thread's until the exchange succeeds.
            unsafe { (*node).next = next };
            Some(node)
        });
    }

    /// Leaves `item` for whoever holds `lock`. The caller then tries the lock, and takes the items if it gets
    /// it. Otherwise the holder learns of them as it leaves, or at the latest when anyone next enters.
    pub fn leave_for_holder<L>(&self, lock: &BiasedLock<L>, item: T) {
        self.push(item);
        // Pairs with the fence below: the holder sees the item, or the grant that it took ends here.
        fence(SeqCst);
        lock.revoke();
    }

    /// For a thread that has just let go of the mutex of `lock`: whether it must try the lock again.
    pub fn was_left_for_holder<L>(&self, lock: &BiasedLock<L>) -> bool {
        fence(SeqCst);
        !self.is_empty() && {
            lock.revoke();
            true
        }
    }

    /// Whether nothing waits.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.newest.load(Relaxed).is_null()
    }

    /// Removes all items.
    pub fn take(&self) -> impl Iterator<Item = T> + use<T> {
        let mut items = Vec::new();
        let mut next = self.newest.swap(null_mut(), Acquire);
        while !next.is_null() {
            // SAFETY: `push` made the node from a box, and the swap gave this thread the whole list.
            let node = unsafe { Box::from_raw(next) };
            next = node.next;
            items.push(node.item);
        }
        items.into_iter().rev()
    }
}

impl<T> Drop for Inbox<T> {
    fn drop(&mut self) {
        drop(self.take());
    }
}
