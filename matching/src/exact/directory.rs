//! From a key to its word: open addressing, moved whole to a new array when half of it has keys.
//!
//! A slot keeps its key for the life of its array, so one key never has two words. A move freezes every
//! word, copies those that hold something into a private array, and publishes that with one swap. Keys
//! with nothing pending are left behind, which is how they are forgotten. Whoever meets a frozen word
//! does the whole move itself, and the first to finish wins, so a stopped mover holds up nobody.

use std::alloc::{Layout, alloc};
use std::ptr::{self, null_mut};

use crossbeam_utils::CachePadded;
use headway_sync::UnsafeCell;
use headway_sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use headway_sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use super::Refusal;
use super::word::{AtomicWord, Kind, Word};
use crate::pattern::hash;

const NO_KEY: u64 = u64::MAX;
const FIRST_SLOTS: usize = if cfg!(loom) { 2 } else { 8 };
/// Up to this size every move doubles the array, so that a program that cycles through a few hundred
/// keys soon stops moving. Beyond it only pending entries make the array grow.
const ROOMY_SLOTS: usize = if cfg!(loom) { 2 } else { 1024 };

struct Slot {
    /// Changes once, from `NO_KEY`. It guards no data, so it needs no ordering.
    key: AtomicU64,
    word: AtomicWord,
}

#[cfg(not(loom))]
const _: () = assert!(size_of::<Slot>() == 32);

impl Slot {
    #[inline]
    fn new(key: u64, word: Word) -> Self {
        Self { key: AtomicU64::new(key), word: AtomicWord::new(word) }
    }
}

/// One array of slots. It is reused, but lives as long as the directory: a late thread may still count itself in.
struct Array {
    /// Pins, plus one while the array is current or being filled. Taking it from 0 to 1 gives the right to
    /// write `slots`; that acquire pairs with the release of each user that left.
    users: CachePadded<AtomicUsize>,
    /// Slots given or promised to keys. Only half may be, so that every search meets a free one.
    claimed: AtomicUsize,
    /// A power of two of them.
    slots: UnsafeCell<Vec<Slot>>,
    /// The array made before this one.
    earlier: *mut Array,
}

impl Array {
    /// # Safety
    /// The array stays pinned or current while the result is in use.
    #[inline(always)]
    unsafe fn slots(&self) -> &[Slot] {
        // SAFETY: only an array without users is written.
        self.slots.with(|slots| unsafe { (*slots).as_slice() })
    }

    fn leave(&self) {
        self.users.fetch_sub(1, Release);
    }
}

/// Keeps one array from being reused. It must not outlive the directory that it was used with.
pub(super) struct Pin(*mut Array);

// SAFETY: a pin only counts itself in and out of an atomic.
unsafe impl Send for Pin {}
// SAFETY: nothing can be done through a shared reference.
unsafe impl Sync for Pin {}

impl Pin {
    #[inline(always)]
    pub fn none() -> Self {
        Self(null_mut())
    }
}

impl Drop for Pin {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: arrays live as long as their directory, which outlives its pins.
        if let Some(array) = unsafe { self.0.as_ref() } {
            array.leave();
        }
    }
}

pub(super) struct Directory {
    /// Null while closed. Stores release the filled slots.
    current: AtomicPtr<Array>,
    /// The head of the list of all arrays: at most one for each thread inside the table, and two more.
    latest: AtomicPtr<Array>,
}

impl Directory {
    pub fn new() -> Self {
        Self { current: AtomicPtr::new(null_mut()), latest: AtomicPtr::new(null_mut()) }
    }

    /// Calls `attempt` on the word of `key` and its unfrozen value, until it returns something.
    ///
    /// With `claim`, a key without a word is given one. Without, it is shown another that is empty, and
    /// which `attempt` must leave so.
    #[inline(always)]
    pub fn retry<R>(
        &self,
        pin: &mut Pin,
        key: u64,
        claim: bool,
        mut attempt: impl FnMut(&AtomicWord, Word) -> Result<Option<R>, Refusal>,
    ) -> Result<R, Refusal> {
        assert!(key != NO_KEY, "tags are below 2^31");
        loop {
            let array = self.enter(pin).ok_or(Refusal::Closed)?;
            // SAFETY: `enter` has pinned the array.
            let slots = unsafe { array.slots() };
            let slot = search(slots, key);
            let word = slot.word.load();
            // Read after the word: a word that holds something then shows whose it is.
            let holder = slot.key.load(Relaxed);
            let unclaimed = holder == NO_KEY && claim;
            if word.is_frozen() || unclaimed && array.claimed.fetch_add(1, Relaxed) >= slots.len() / 2 {
                self.move_on(array)?;
                continue;
            }
            let ours = if unclaimed { slot.claim(key) } else { holder == key || holder == NO_KEY };
            if ours && let Some(result) = attempt(&slot.word, word)? {
                return Ok(result);
            }
        }
    }

    /// Every key that holds something, as each is at some moment during the walk.
    pub fn entries<'a>(&'a self, pin: &'a mut Pin) -> impl Iterator<Item = (u64, Word)> + 'a {
        // SAFETY: `enter` has pinned the array, for as long as `pin` is borrowed.
        occupied(self.enter(pin).map_or(&[], |array| unsafe { array.slots() }))
    }

    /// Makes every later operation fail, and returns the last value of each key that holds something.
    pub fn close<'a>(&'a self, pin: &'a mut Pin) -> impl Iterator<Item = (u64, Word)> + 'a {
        while let Some(array) = self.enter(pin) {
            // SAFETY: `enter` has pinned the array, for as long as `pin` is borrowed.
            let slots = unsafe { array.slots() };
            freeze(slots);
            if self.publish(array, null_mut()) {
                return occupied(slots);
            }
        }
        occupied(&[])
    }

    /// Gives a closed directory an empty array.
    pub fn open(&self) -> Result<(), Refusal> {
        if !self.current.load(Acquire).is_null() {
            return Ok(());
        }
        let array = self.filled(FIRST_SLOTS, std::iter::empty())?;
        if self
            .current
            .compare_exchange(null_mut(), ptr::from_ref(array).cast_mut(), AcqRel, Acquire)
            .is_err()
        {
            array.leave();
        }
        Ok(())
    }

    /// The current array, safe from reuse until `pin` changes.
    #[inline(always)]
    fn enter(&self, pin: &mut Pin) -> Option<&Array> {
        loop {
            let current = self.current.load(Acquire);
            // SAFETY: arrays live as long as the directory.
            let array = unsafe { current.as_ref() }?;
            if pin.0 == current {
                return Some(array);
            }
            // The array may have been retired meanwhile, so the pin counts only if the next look agrees.
            array.users.fetch_add(1, Acquire);
            *pin = Pin(current);
        }
    }

    /// Sees to it that `old`, which the caller has entered, is no longer current.
    #[cold]
    fn move_on(&self, old: &Array) -> Result<(), Refusal> {
        // SAFETY: the caller has entered the array.
        let slots = unsafe { old.slots() };
        let pending = freeze(slots);
        if ptr::eq(self.current.load(Acquire), old) {
            let least = (2 * slots.len()).min(ROOMY_SLOTS).max(slots.len());
            let new = self.filled((4 * pending).next_power_of_two().max(least), occupied(slots))?;
            if !self.publish(old, ptr::from_ref(new).cast_mut()) {
                new.leave();
            }
        }
        Ok(())
    }

    fn publish(&self, old: &Array, new: *mut Array) -> bool {
        let won = self.current.compare_exchange(ptr::from_ref(old).cast_mut(), new, AcqRel, Acquire).is_ok();
        if won {
            old.leave();
        }
        won
    }

    /// A private array of `size` slots that holds `entries`, with the caller as its one user.
    fn filled(&self, size: usize, entries: impl Iterator<Item = (u64, Word)>) -> Result<&Array, Refusal> {
        let array = self.spare()?;
        let claimed = array.slots.with_mut(|slots| {
            // SAFETY: `spare` made this thread the only user, and pins taken since do not count.
            let slots = unsafe { &mut *slots };
            slots.clear();
            if slots.capacity() < size {
                // Growing in place would copy the old contents.
                *slots = Vec::new();
                slots.try_reserve_exact(size).ok()?;
            }
            slots.resize_with(size, || Slot::new(NO_KEY, Word::EMPTY));
            let mut claimed = 0;
            for (key, word) in entries {
                let place = position(slots, key);
                slots[place] = Slot::new(key, word.thawed());
                claimed += 1;
            }
            Some(claimed)
        });
        let Some(claimed) = claimed else {
            array.leave();
            return Err(Refusal::OutOfMemory);
        };
        array.claimed.store(claimed, Relaxed);
        Ok(array)
    }

    /// An array that had no user, and now has the caller.
    fn spare(&self) -> Result<&Array, Refusal> {
        let mut earlier = self.latest.load(Acquire);
        let mut candidate = earlier;
        // SAFETY: arrays live as long as the directory.
        while let Some(array) = unsafe { candidate.as_ref() } {
            if array.users.compare_exchange(0, 1, Acquire, Relaxed).is_ok() {
                return Ok(array);
            }
            candidate = array.earlier;
        }
        // SAFETY: the layout is not empty. The new array is private until the swap, and then never freed early.
        unsafe {
            let array = alloc(Layout::new::<Array>()).cast::<Array>();
            if array.is_null() {
                return Err(Refusal::OutOfMemory);
            }
            let (users, claimed) = (CachePadded::new(AtomicUsize::new(1)), AtomicUsize::new(0));
            array.write(Array { users, claimed, slots: UnsafeCell::new(Vec::new()), earlier });
            while let Err(newer) = self.latest.compare_exchange(earlier, array, AcqRel, Acquire) {
                earlier = newer;
                (*array).earlier = newer;
            }
            Ok(&*array)
        }
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        let mut next = self.latest.load(Acquire);
        while !next.is_null() {
            // SAFETY: each array was allocated with a box's layout, is listed once, and has no pin left.
            next = unsafe { Box::from_raw(next) }.earlier;
        }
    }
}

impl Slot {
    /// Gives a free slot to `key`, unless another key comes first.
    #[inline(always)]
    fn claim(&self, key: u64) -> bool {
        self.key.compare_exchange(NO_KEY, key, Relaxed, Relaxed).is_ok()
    }
}

/// The place of `key`, or else of the first free slot on its way.
#[inline(always)]
fn position(slots: &[Slot], key: u64) -> usize {
    let mut place = hash(key);
    loop {
        place &= slots.len() - 1;
        // SAFETY: an array in use is never empty, so the mask keeps the place inside it.
        let holder = unsafe { slots.get_unchecked(place) }.key.load(Relaxed);
        if holder == key || holder == NO_KEY {
            return place;
        }
        place += 1;
    }
}

#[inline(always)]
fn search(slots: &[Slot], key: u64) -> &Slot {
    // SAFETY: `position` returns a place that it has just read.
    unsafe { slots.get_unchecked(position(slots, key)) }
}

/// Freezes every word, and counts those that hold something.
fn freeze(slots: &[Slot]) -> usize {
    slots.iter().filter(|slot| slot.word.freeze().kind() != Kind::Empty).count()
}

fn occupied(slots: &[Slot]) -> impl Iterator<Item = (u64, Word)> {
    slots.iter().filter_map(move |slot| {
        let word = slot.word.load();
        (word.kind() != Kind::Empty).then(|| (slot.key.load(Relaxed), word))
    })
}
