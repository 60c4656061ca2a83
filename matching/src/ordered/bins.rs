//! Entries on first-in, first-out lists that are found by hash, where an entry may be on several lists at once.

use std::collections::TryReserveError;

use headway_sync::{prepare_write, prepare_write_at};

use super::lists::{Found, Lists, NONE};
use crate::pattern::SHAPES;

struct Node<T> {
    key: u64,
    /// In a free node, the next free one.
    age: u64,
    value: Option<T>,
}

/// In each way that is in use, an entry is on the list named by its key with that way's wildcards.
pub struct Bins<T, const WAYS: usize> {
    ways: [Lists; WAYS],
    /// A bit for each way that is in use.
    in_use: u8,
    nodes: Vec<Node<T>>,
    /// How many nodes have been used since there were last no entries.
    used: u32,
    /// The first free one of those.
    free: u32,
    len: usize,
    clock: u64,
}

/// An entry, until it is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place(u32);

impl<T, const WAYS: usize> Default for Bins<T, WAYS> {
    fn default() -> Self {
        let ways = std::array::from_fn(|_| Lists::default());
        Self { ways, in_use: Self::AT_FIRST, nodes: Vec::new(), used: 0, free: NONE, len: 0, clock: 0 }
    }
}

/// Tells the name of an entry's list in `way`.
#[inline(always)]
fn names<T>(nodes: &[Node<T>], way: usize) -> impl Fn(u32) -> u64 {
    move |at| nodes[at as usize].key | SHAPES[way]
}

impl<T, const WAYS: usize> Bins<T, WAYS> {
    /// The ways in use while there is no entry.
    const AT_FIRST: u8 = (WAYS == 1) as u8;

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Makes sure that `more` entries can be added to way 0 without allocating.
    pub fn reserve(&mut self, more: usize) -> Result<(), TryReserveError> {
        self.nodes.try_reserve((self.len + more).saturating_sub(self.nodes.len()))?;
        self.make_room(0, self.len + more)
    }

    #[inline(always)]
    fn make_room(&mut self, way: usize, entries: usize) -> Result<(), TryReserveError> {
        if entries <= self.ways[way].room() {
            return Ok(());
        }
        self.ways[way].grow(entries, names(&self.nodes, way))
    }

    /// Keeps the lists of `way` from now on, until there are no entries left.
    #[inline(always)]
    pub fn use_way(&mut self, way: usize) {
        if self.in_use & 1 << way == 0 {
            self.open_way(way);
        }
    }

    #[cold]
    fn open_way(&mut self, way: usize) {
        self.in_use |= 1 << way;
        self.by_age().into_iter().for_each(|place| self.link(place.0, self.get(place).0, way));
    }

    #[inline(always)]
    pub fn push(&mut self, key: u64, value: T) -> &mut T {
        self.clock += 1;
        self.len += 1;
        let at = match self.free {
            NONE => {
                if self.used as usize == self.nodes.len() {
                    self.add_node();
                }
                self.used += 1;
                self.used - 1
            }
            at => {
                self.free = self.nodes[at as usize].age as u32;
                at
            }
        };
        self.nodes[at as usize].key = key;
        if self.in_use == 1 {
            self.link(at, key, 0);
        } else {
            self.link_in_all_ways(at, key);
        }
        let node = &mut self.nodes[at as usize];
        node.age = self.clock;
        // A free node has no value, and looking for one to drop would wait for its cache line.
        std::mem::forget(node.value.replace(value));
        node.value.as_mut().expect("it has just been stored")
    }

    #[cold]
    fn add_node(&mut self) {
        self.nodes.push(Node { key: 0, age: 0, value: None });
    }

    fn ways_in_use(&self) -> impl Iterator<Item = usize> + use<T, WAYS> {
        let in_use = self.in_use;
        (0..WAYS).filter(move |way| in_use & 1 << way != 0)
    }

    #[inline(never)]
    fn link_in_all_ways(&mut self, at: u32, key: u64) {
        self.ways_in_use().for_each(|way| self.link(at, key, way));
    }

    #[inline(always)]
    fn link(&mut self, at: u32, key: u64, way: usize) {
        self.make_room(way, at as usize + 1).expect("there is memory for an entry's links");
        let list = self.list(key | SHAPES[way], way);
        self.ways[way].push(list, at);
    }

    /// The list `name` of a `way` that has had an entry.
    #[inline(always)]
    fn list(&self, name: u64, way: usize) -> Found {
        self.ways[way].find(name, names(&self.nodes, way))
    }

    /// The oldest entry on the list `name` of a `way` that is in use.
    #[inline]
    pub fn oldest(&self, name: u64, way: usize) -> Option<Place> {
        (!self.is_empty()).then(|| self.list(name, way).oldest).filter(|&at| at != NONE).map(Place)
    }

    /// An entry on the list `name` of way 0 that is `wanted`. It searches from both ends.
    pub fn find(&self, name: u64, mut wanted: impl FnMut(&T) -> bool) -> Option<Place> {
        let list = (!self.is_empty()).then(|| self.list(name, 0))?;
        self.ways[0].search(list, |at| wanted(self.get(Place(at)).1)).map(Place)
    }

    /// Older entries have smaller ages.
    #[inline]
    pub fn age(&self, place: Place) -> u64 {
        self.nodes[place.0 as usize].age
    }

    #[inline]
    pub fn get(&self, place: Place) -> (u64, &T) {
        let node = &self.nodes[place.0 as usize];
        (node.key, node.value.as_ref().expect("a place is not used after its removal"))
    }

    /// Removes the oldest entry on the list `name` of `way`, if it is `wanted`, with one look-up of that list.
    /// The outer `None` says that the list is empty. The bins must not be.
    #[inline(always)]
    pub fn take_oldest(
        &mut self,
        name: u64,
        way: usize,
        wanted: impl FnOnce(&T) -> bool,
    ) -> Option<Option<T>> {
        let list = self.list(name, way);
        // Programs often go through their tags in order, and a deep queue does not fit the cache.
        if let Some(soon) = self.nodes.get(self.ways[way].neighbour(list) as usize) {
            prepare_write(soon);
            prepare_write_at::<64>(std::ptr::from_ref(soon).cast());
        }
        let node = self.nodes.get_mut(list.oldest as usize)?;
        let Some(value) = node.value.take_if(|value| wanted(value)) else { return Some(None) };
        self.ways[way].pop(list);
        if self.in_use != 1 << way {
            self.unlink(list.oldest, way);
        }
        self.free_node(list.oldest);
        Some(Some(value))
    }

    #[inline]
    pub fn remove(&mut self, Place(at): Place) -> (u64, T) {
        self.unlink(at, WAYS);
        self.free_node(at);
        let node = &mut self.nodes[at as usize];
        (node.key, node.value.take().expect("a place is removed once"))
    }

    /// Takes an entry off its lists, but for that of the way `unlinked`.
    #[inline(never)]
    fn unlink(&mut self, at: u32, unlinked: usize) {
        for way in self.ways_in_use().filter(|&way| way != unlinked) {
            self.ways[way].remove(at, names(&self.nodes, way));
        }
    }

    #[inline(always)]
    fn free_node(&mut self, at: u32) {
        self.nodes[at as usize].age = std::mem::replace(&mut self.free, at).into();
        self.len -= 1;
        if self.len == 0 {
            // The next entries then lie in order in memory, and pay only for the ways that they need.
            (self.used, self.free, self.in_use) = (0, NONE, Self::AT_FIRST);
        }
    }

    /// Every entry, in no order.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        (0..self.used).zip(&self.nodes).filter(|(_, node)| node.value.is_some()).map(|(at, _)| Place(at))
    }

    /// Every entry, oldest first.
    pub fn by_age(&self) -> Vec<Place> {
        let mut places: Vec<_> = self.places().collect();
        places.sort_unstable_by_key(|&place| self.age(place));
        places
    }
}
