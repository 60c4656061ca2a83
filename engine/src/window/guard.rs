//! What keeps the accumulates on one rank's part atomic against each other.
//!
//! A single value changes by one atomic instruction, but an array changes by vector code, which no
//! instruction may meet halfway. So the guard has a few slots: an instruction takes any one, and vector code
//! takes them all. Instructions of different origins then run side by side.

use std::ops::Range;

use crossbeam_utils::CachePadded;
use headway_sync::atomic::AtomicU32;
use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};

const SLOTS: usize = if cfg!(loom) { 2 } else { 8 };
/// How often a slot is tried before its holder is taken to be off its core: some tens of microseconds.
const TRIES: usize = if cfg!(loom) { 1 } else { 1024 };

/// Each slot is 0, or one more than the rank that holds it. Zeroed memory is a free guard.
#[derive(Default)]
#[repr(C)]
pub struct Guard([CachePadded<AtomicU32>; SLOTS]);

/// Some slots, until it is dropped.
pub struct Held<'a> {
    guard: &'a Guard,
    slots: Range<usize>,
}

impl Guard {
    #[inline(always)]
    fn try_slot(&self, slot: usize, rank: u32) -> Result<u32, u32> {
        self.0[slot].compare_exchange(0, rank + 1, Acquire, Relaxed).map_err(|holder| holder - 1)
    }

    /// The slot of `rank`, if it is free.
    #[inline(always)]
    pub fn try_one(&self, rank: u32) -> Option<Held<'_>> {
        let slot = rank as usize % SLOTS;
        self.try_slot(slot, rank).ok().map(|_| Held { guard: self, slots: slot..slot + 1 })
    }

    /// Any slot, or else a rank that is in the way.
    pub fn one(&self, rank: u32) -> Result<Held<'_>, u32> {
        let mut holder = 0;
        for slot in (rank as usize..).take(TRIES.max(SLOTS)).map(|turn| turn % SLOTS) {
            match self.try_slot(slot, rank) {
                Ok(_) => return Ok(Held { guard: self, slots: slot..slot + 1 }),
                Err(other) => holder = other,
            }
            headway_sync::spin_loop();
        }
        Err(holder)
    }

    /// Every slot, or else a rank that is in the way.
    pub fn all(&self, rank: u32) -> Result<Held<'_>, u32> {
        let (mut held, mut tries) = (Held { guard: self, slots: 0..0 }, 0);
        while held.slots.end < SLOTS {
            match self.try_slot(held.slots.end, rank) {
                Ok(_) => held.slots.end += 1,
                Err(holder) if tries == TRIES => return Err(holder),
                Err(_) => {
                    tries += 1;
                    headway_sync::spin_loop();
                }
            }
        }
        Ok(held)
    }

    /// Frees the slots of `rank`, which has died.
    pub fn evict(&self, rank: u32) {
        self.0.iter().for_each(|slot| _ = slot.compare_exchange(rank + 1, 0, Release, Relaxed));
    }
}

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.slots.clone().for_each(|slot| self.guard.0[slot % SLOTS].store(0, Release));
    }
}
