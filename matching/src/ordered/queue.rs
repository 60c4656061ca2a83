//! A queue that takes fewer instructions than `VecDeque`, because it never wraps.

use std::collections::TryReserveError;

/// It starts again from the beginning whenever it is empty, which is often.
pub struct Queue<T> {
    all: Vec<T>,
    /// How many of `all` have been popped.
    popped: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { all: Vec::new(), popped: 0 }
    }
}

impl<T: Copy> Queue<T> {
    #[inline(always)]
    pub fn first(&self) -> Option<&T> {
        self.all.get(self.popped)
    }

    /// Oldest first.
    #[inline(always)]
    pub fn items(&self) -> &[T] {
        self.all.get(self.popped..).unwrap_or_default()
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.all.len() < self.all.capacity()
    }

    /// Makes room for as many items again as there are, and returns the capacity.
    pub fn make_room(&mut self) -> Result<usize, TryReserveError> {
        self.all.drain(..std::mem::take(&mut self.popped));
        self.all.try_reserve(self.all.len().max(4)).map(|()| self.all.capacity())
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        self.all.push(item);
    }

    /// Pushes if there is room.
    #[inline(always)]
    pub fn try_push(&mut self, item: T) -> bool {
        self.has_room() && {
            self.all.push(item);
            true
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        let item = *self.all.get(self.popped)?;
        self.skip(1);
        Some(item)
    }

    /// Removes the first `count` items.
    #[inline(always)]
    pub fn skip(&mut self, count: usize) {
        self.popped += count;
        if self.popped >= self.all.len() {
            self.all.clear();
            self.popped = 0;
        }
    }
}
