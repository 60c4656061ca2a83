//! Records with ids that can go into a frame or a ticket.

use slotmap::{DefaultKey, Key, KeyData, SlotMap};

use crate::error::{Error, Result};

/// An id is never 0, and one that is stale or false finds nothing.
pub struct Slots<T> {
    all: SlotMap<DefaultKey, T>,
    is_added_to: bool,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { all: SlotMap::new(), is_added_to: false }
    }
}

impl<T> Slots<T> {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Makes sure that the next [`insert`](Self::insert) needs no memory.
    pub fn reserve(&mut self) -> Result<()> {
        self.all.try_reserve(1).map_err(|_| Error::no_memory("more operations"))
    }

    #[inline]
    pub fn insert(&mut self, record: T) -> u64 {
        self.is_added_to = true;
        self.all.insert(record).data().as_ffi()
    }

    #[inline]
    pub fn get(&mut self, id: u64) -> Option<&mut T> {
        self.all.get_mut(KeyData::from_ffi(id).into())
    }

    #[inline]
    pub fn remove(&mut self, id: u64) -> Option<T> {
        self.all.remove(KeyData::from_ffi(id).into())
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.all.iter().map(|(id, record)| (id.data().as_ffi(), record))
    }

    /// All records if any has been added since the last call, and otherwise none.
    pub fn if_added_to(&mut self) -> impl Iterator<Item = &T> {
        std::mem::take(&mut self.is_added_to).then(|| self.all.values()).into_iter().flatten()
    }

    /// The ids of the records that are `wanted`.
    pub fn ids(&self, wanted: impl Fn(&T) -> bool) -> Vec<u64> {
        self.iter().filter(|(_, record)| wanted(record)).map(|(id, _)| id).collect()
    }
}
