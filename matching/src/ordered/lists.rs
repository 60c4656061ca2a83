//! First-in, first-out lists of numbered entries, found by a hash of their names.
//!
//! A general hash map would keep each name a second time, and take three times the instructions. Here a bucket leads to
//! the oldest entry of a list, and the caller tells an entry's name.

use std::collections::TryReserveError;

use crate::pattern::hash;

/// No entry.
pub const NONE: u32 = u32::MAX;
/// In place of a chain: the entry is not the oldest of its list.
const BEHIND: u32 = NONE - 1;

/// A list is a circle, so the entry that is `older` than the oldest is the newest.
#[derive(Clone, Copy, Default)]
struct Links {
    /// The oldest entry of the next list in the same bucket.
    chain: u32,
    older: u32,
    newer: u32,
}

#[derive(Default)]
pub struct Lists {
    /// A power of two of them, at least two for each of `links`.
    buckets: Vec<u32>,
    links: Vec<Links>,
}

/// Where a list was found, or would be added. It holds until the lists change.
#[derive(Clone, Copy)]
pub struct Found {
    bucket: usize,
    /// The entry whose chain leads to it, or `NONE` if the bucket does.
    before: u32,
    /// Its oldest entry, or `NONE`.
    pub oldest: u32,
}

impl Lists {
    /// The numbers of entries are below this.
    #[inline(always)]
    pub fn room(&self) -> usize {
        self.links.len()
    }

    /// Makes room for at least `entries`.
    #[cold]
    pub fn grow(&mut self, entries: usize, name_of: impl Fn(u32) -> u64) -> Result<(), TryReserveError> {
        let (room, mut buckets) = (entries.next_power_of_two().max(8), Vec::new());
        buckets.try_reserve_exact(2 * room)?;
        self.links.try_reserve_exact(room - self.room())?;
        buckets.resize(2 * room, NONE);
        self.links.resize(room, Links::default());
        for mut at in std::mem::replace(&mut self.buckets, buckets) {
            while at != NONE {
                let bucket = self.bucket(name_of(at));
                let next = std::mem::replace(&mut self.buckets[bucket], at);
                at = std::mem::replace(&mut self.links[at as usize].chain, next);
            }
        }
        Ok(())
    }

    /// Neighbouring tags get neighbouring buckets, which spares them cache misses and each other. The higher bits are mixed.
    #[inline(always)]
    fn bucket(&self, name: u64) -> usize {
        let mask = self.buckets.len().wrapping_sub(1);
        hash(name & !(mask as u64)).wrapping_add(name as usize) & mask
    }

    /// The first entry in the bucket a little after that of `list`, or `NONE`.
    #[inline(always)]
    pub fn neighbour(&self, list: Found) -> u32 {
        self.buckets.get(list.bucket + 2).copied().unwrap_or(NONE)
    }

    /// Looks for the list `name`. There must be some room.
    #[inline(always)]
    pub fn find(&self, name: u64, name_of: impl Fn(u32) -> u64) -> Found {
        let bucket = self.bucket(name);
        let (mut before, mut oldest) = (NONE, self.buckets[bucket]);
        while oldest != NONE && name_of(oldest) != name {
            (before, oldest) = (oldest, self.links[oldest as usize].chain);
        }
        Found { bucket, before, oldest }
    }

    #[inline(always)]
    fn lead_to(&mut self, list: Found, at: u32) {
        match list.before {
            NONE => self.buckets[list.bucket] = at,
            before => self.links[before as usize].chain = at,
        }
    }

    /// Adds the entry `at` to the end of `list`.
    #[inline(always)]
    pub fn push(&mut self, list: Found, at: u32) {
        if list.oldest == NONE {
            self.links[at as usize] = Links { chain: NONE, older: at, newer: at };
            return self.lead_to(list, at);
        }
        let older = std::mem::replace(&mut self.links[list.oldest as usize].older, at);
        self.links[older as usize].newer = at;
        self.links[at as usize] = Links { chain: BEHIND, older, newer: list.oldest };
    }

    /// Removes the oldest entry of `list`, which has one.
    #[inline(always)]
    pub fn pop(&mut self, list: Found) {
        let Links { chain, newer, .. } = self.links[list.oldest as usize];
        if newer == list.oldest {
            return self.lead_to(list, chain);
        }
        self.skip(list.oldest);
        self.links[newer as usize].chain = chain;
        self.lead_to(list, newer);
    }

    /// Removes the entry `at` from its list.
    pub fn remove(&mut self, at: u32, name_of: impl Fn(u32) -> u64) {
        match self.links[at as usize].chain {
            BEHIND => self.skip(at),
            _ => self.pop(self.find(name_of(at), name_of)),
        }
    }

    #[inline(always)]
    fn skip(&mut self, at: u32) {
        let Links { older, newer, .. } = self.links[at as usize];
        self.links[older as usize].newer = newer;
        self.links[newer as usize].older = older;
    }

    /// An entry of `list` that is `wanted`. It searches from both ends.
    pub fn search(&self, list: Found, mut wanted: impl FnMut(u32) -> bool) -> Option<u32> {
        let (mut front, mut back) = (list.oldest, self.links.get(list.oldest as usize)?.older);
        loop {
            let found = [front, back].into_iter().find(|&at| wanted(at));
            let next = self.links[front as usize].newer;
            if found.is_some() || front == back || next == back {
                return found;
            }
            (front, back) = (next, self.links[back as usize].older);
        }
    }
}
