//! First-in, first-out lists found by hash, where an entry may be on several lists at once.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, TryReserveError};

use foldhash::fast::FixedState;

use crate::pattern::SHAPES;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Links {
    older: u32,
    newer: u32,
}

#[derive(Clone, Copy)]
struct Ends {
    oldest: u32,
    newest: u32,
}

struct Node<T, const WAYS: usize> {
    key: u64,
    age: u64,
    links: [Links; WAYS],
    value: Option<T>,
}

/// In each way that is in use, an entry is on the list named by its key with that way's wildcards.
pub struct Bins<T, const WAYS: usize> {
    lists: HashMap<u64, Ends, FixedState>,
    nodes: Vec<Node<T, WAYS>>,
    /// The free nodes, linked through their first `newer`.
    free: u32,
    len: usize,
    clock: u64,
    in_use: [bool; WAYS],
}

/// An entry, until it is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place(u32);

impl<T, const WAYS: usize> Default for Bins<T, WAYS> {
    fn default() -> Self {
        let in_use = [WAYS == 1; WAYS];
        Self { lists: HashMap::default(), nodes: Vec::new(), free: NONE, len: 0, clock: 0, in_use }
    }
}

impl<T, const WAYS: usize> Bins<T, WAYS> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Makes sure that `more` entries can be added to one way without allocating.
    pub fn reserve(&mut self, more: usize) -> Result<(), TryReserveError> {
        self.nodes.try_reserve((self.len + more).saturating_sub(self.nodes.len()))?;
        self.lists.try_reserve(more)
    }

    /// Keeps the lists of `way` from now on, until there are no entries left.
    #[inline(always)]
    pub fn use_way(&mut self, way: usize) {
        if !self.in_use[way] {
            self.open_way(way);
        }
    }

    #[cold]
    fn open_way(&mut self, way: usize) {
        self.in_use[way] = true;
        self.by_age().into_iter().for_each(|place| self.link(place.0, way));
    }

    #[inline(always)]
    pub fn push(&mut self, key: u64, value: T) -> &mut T {
        self.clock += 1;
        self.len += 1;
        let node = Node {
            key,
            age: self.clock,
            links: [Links { older: NONE, newer: NONE }; WAYS],
            value: Some(value),
        };
        let at = match self.free {
            NONE => {
                self.nodes.push(node);
                self.nodes.len() as u32 - 1
            }
            at => {
                self.free = std::mem::replace(&mut self.nodes[at as usize], node).links[0].newer;
                at
            }
        };
        if self.in_use[0] {
            self.link(at, 0);
        }
        if self.in_use[1..].contains(&true) {
            self.link_wildcards(at);
        }
        self.nodes[at as usize].value.as_mut().expect("it has just been stored")
    }

    #[inline(never)]
    fn link_wildcards(&mut self, at: u32) {
        for way in 1..WAYS {
            if self.in_use[way] {
                self.link(at, way);
            }
        }
    }

    #[inline(always)]
    fn link(&mut self, at: u32, way: usize) {
        match self.lists.entry(self.nodes[at as usize].key | SHAPES[way]) {
            Entry::Vacant(list) => drop(list.insert(Ends { oldest: at, newest: at })),
            Entry::Occupied(mut list) => {
                let older = std::mem::replace(&mut list.get_mut().newest, at);
                self.nodes[older as usize].links[way].newer = at;
                self.nodes[at as usize].links[way].older = older;
            }
        }
    }

    /// The oldest entry on the list `name`.
    #[inline]
    pub fn oldest(&self, name: u64) -> Option<Place> {
        self.lists.get(&name).map(|ends| Place(ends.oldest))
    }

    /// An entry on the list `name` of way 0 that is `wanted`. It searches from both ends.
    pub fn find(&self, name: u64, mut wanted: impl FnMut(&T) -> bool) -> Option<Place> {
        let Ends { mut oldest, mut newest } = *self.lists.get(&name)?;
        while oldest != NONE {
            if let Some(place) =
                [oldest, newest].map(Place).into_iter().find(|&place| wanted(self.get(place).1))
            {
                return Some(place);
            }
            oldest = self.nodes[oldest as usize].links[0].newer;
            newest = self.nodes[newest as usize].links[0].older;
        }
        None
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
    /// The outer `None` says that the list is empty.
    #[inline(always)]
    pub fn take_oldest(
        &mut self,
        name: u64,
        way: usize,
        wanted: impl FnOnce(&T) -> bool,
    ) -> Option<Option<T>> {
        let Entry::Occupied(mut list) = self.lists.entry(name) else { return None };
        let at = list.get().oldest;
        let node = &self.nodes[at as usize];
        if !node.value.as_ref().is_some_and(wanted) {
            return Some(None);
        }
        match node.links[way].newer {
            NONE => drop(list.remove()),
            newer => {
                list.get_mut().oldest = newer;
                self.nodes[newer as usize].links[way].older = NONE;
            }
        }
        Some(Some(self.remove_but_from(at, way).1))
    }

    #[inline]
    pub fn remove(&mut self, place: Place) -> (u64, T) {
        self.remove_but_from(place.0, WAYS)
    }

    #[inline(always)]
    fn remove_but_from(&mut self, at: u32, unlinked: usize) -> (u64, T) {
        for way in 0..WAYS {
            if way != unlinked && self.in_use[way] {
                self.unlink(at, way);
            }
        }
        let node = &mut self.nodes[at as usize];
        node.links[0].newer = std::mem::replace(&mut self.free, at);
        let entry = (node.key, node.value.take().expect("a place is removed once"));
        self.len -= 1;
        if self.len == 0 {
            // The next entries then lie in order in memory, and pay only for the ways that they need.
            self.nodes.clear();
            (self.free, self.in_use) = (NONE, [WAYS == 1; WAYS]);
        }
        entry
    }

    #[inline]
    fn unlink(&mut self, at: u32, way: usize) {
        let node = &self.nodes[at as usize];
        let (name, Links { older, newer }) = (node.key | SHAPES[way], node.links[way]);
        if older == NONE && newer == NONE {
            self.lists.remove(&name);
            return;
        }
        match older {
            NONE => self.ends(name).oldest = newer,
            _ => self.nodes[older as usize].links[way].newer = newer,
        }
        match newer {
            NONE => self.ends(name).newest = older,
            _ => self.nodes[newer as usize].links[way].older = older,
        }
    }

    fn ends(&mut self, name: u64) -> &mut Ends {
        self.lists.get_mut(&name).expect("a linked entry has a list")
    }

    /// Every entry, in no order.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        (0..).zip(&self.nodes).filter(|(_, node)| node.value.is_some()).map(|(at, _)| Place(at))
    }

    /// Every entry, oldest first.
    pub fn by_age(&self) -> Vec<Place> {
        let mut places: Vec<_> = self.places().collect();
        places.sort_unstable_by_key(|&place| self.age(place));
        places
    }
}
