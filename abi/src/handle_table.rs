//! Finds the object behind a handle without a lock, and tells stale and made-up handles from live ones.
//!
//! A handle is `generation << 24 | kind << 20 | index`, so it fits a Fortran `INTEGER`. A predefined
//! handle is a bare index below 1024. The generation runs from 1 to 127, and a freed slot waits behind
//! 511 others, so a stale handle is recognised until 65,000 more of its kind have been freed.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use headway_mpi_internal::raw::require_room;
use headway_sync::lock;

use crate::constants::MPI_ERR_NO_MEM;
use crate::error::{Result, fail};
use crate::handles::CommHandle;

const PREDEFINED: usize = 1024;
const SEGMENT: usize = 2048;
const SLOTS: usize = 1 << 20;
const KINDS: usize = 16;
const GENERATION: usize = SLOTS * KINDS;
const LAST_GENERATION: usize = 127;
const RESTING: usize = 511;

/// Keeps the handles of one table from being valid in another.
#[derive(Clone, Copy, Debug)]
pub enum HandleKind {
    Comm,
    Group,
    Type,
    Op,
    Info,
    Errhandler,
    Request,
    Message,
    Win,
    File,
    Session,
}

const _: () = assert!((HandleKind::Session as usize) < KINDS);

impl CommHandle {
    /// Whether a table has made this number for a communicator.
    pub fn is_made(self) -> bool {
        self.0 >= GENERATION && self.0 / SLOTS % KINDS == HandleKind::Comm as usize
    }
}

/// The live objects of one kind.
pub struct HandleTable<T> {
    /// Most programs never leave this segment, which is reached with no pointer.
    first: Segment<T>,
    later: [OnceLock<Box<Segment<T>>>; SLOTS / SEGMENT],
    /// Held for every change to a slot.
    spare: Mutex<Spare>,
    kind: HandleKind,
    owns: PhantomData<Arc<T>>,
}

/// Two arrays of words take fewer instructions to index than one of pairs.
struct Segment<T> {
    handles: [AtomicUsize; SEGMENT],
    objects: [AtomicPtr<T>; SEGMENT],
}

struct Slot<'a, T> {
    /// The handle that is valid here, else 0. Its release store publishes `object`.
    handle: &'a AtomicUsize,
    /// From `Arc::into_raw`.
    object: &'a AtomicPtr<T>,
}

struct Spare {
    /// Freed handles, oldest first.
    freed: VecDeque<usize>,
    /// The first index never used.
    fresh: usize,
}

impl<T> Segment<T> {
    const fn empty() -> Self {
        Self {
            handles: [const { AtomicUsize::new(0) }; SEGMENT],
            objects: [const { AtomicPtr::new(null_mut()) }; SEGMENT],
        }
    }

    #[inline(always)]
    fn slot(&self, index: usize) -> Slot<'_, T> {
        Slot { handle: &self.handles[index], object: &self.objects[index] }
    }
}

impl<T> HandleTable<T> {
    pub const fn new(kind: HandleKind) -> Self {
        let mut first = Segment::empty();
        // The handle 0 would match an empty slot 0. The handle 1 never looks there.
        first.handles[0] = AtomicUsize::new(1);
        Self {
            first,
            later: [const { OnceLock::new() }; SLOTS / SEGMENT],
            spare: Mutex::new(Spare { freed: VecDeque::new(), fresh: PREDEFINED }),
            kind,
            owns: PhantomData,
        }
    }

    /// Borrows the object for the rest of a call. MPI forbids freeing an object while another thread
    /// passes it to a call; a call that runs a user's callback takes a [`Self::share`] instead.
    #[inline(always)]
    pub fn get(&self, handle: usize) -> Option<&T> {
        let object = self.slot_of(handle)?.object.load(Relaxed);
        // SAFETY: the slot held this handle, so it owns a count of the object until the program frees it.
        Some(unsafe { &*object })
    }

    /// Like [`Self::get`], but calls nothing, and so finds only the first thousand or so live objects.
    #[inline(always)]
    pub fn get_quickly(&self, handle: usize) -> Option<&T> {
        let slot = self.first.slot(handle % SEGMENT);
        // SAFETY: as in `get`.
        (slot.handle.load(Acquire) == handle).then(|| unsafe {
            let object = slot.object.load(Relaxed);
            std::hint::assert_unchecked(!object.is_null());
            &*object
        })
    }

    /// The object, kept alive even if its handle is freed.
    pub fn share(&self, handle: usize) -> Option<Arc<T>> {
        let _spare = lock(&self.spare);
        let object = self.slot_of(handle)?.object.load(Relaxed);
        // SAFETY: the pointer came from `Arc::into_raw`, and the lock keeps the slot's count in place.
        unsafe {
            Arc::increment_strong_count(object);
            Some(Arc::from_raw(object))
        }
    }

    /// Gives the object a new handle.
    pub fn insert(&self, object: T) -> Result<usize> {
        // It is too late to refuse what other ranks have made too, or a message that has been matched.
        if !matches!(self.kind, HandleKind::Comm | HandleKind::Win | HandleKind::File | HandleKind::Message) {
            require_room(0, "make another object")?;
        }
        self.reserve().inspect(|&handle| self.occupy(handle, object))
    }

    /// A new handle, which is invalid until it is given to [`Self::occupy`], or else [`Self::give_back`].
    pub fn reserve(&self) -> Result<usize> {
        let mut spare = lock(&self.spare);
        let reuse = spare.freed.len() > RESTING || spare.fresh == SLOTS;
        let handle = if !reuse {
            // Freeing a handle must take no memory.
            let live = spare.fresh + 1 - PREDEFINED - spare.freed.len();
            let no_memory = |_| fail!(MPI_ERR_NO_MEM, "there is no memory for another handle; free some");
            spare.freed.try_reserve(live).map_err(no_memory)?;
            spare.fresh += 1;
            GENERATION + self.kind as usize * SLOTS + spare.fresh - 1
        } else if let Some(old) = spare.freed.pop_front() {
            (old / GENERATION % LAST_GENERATION + 1) * GENERATION + old % GENERATION
        } else {
            let (most, kind) = (SLOTS - PREDEFINED, self.kind);
            return Err(fail!(MPI_ERR_NO_MEM, "all {most} handles of kind {kind:?} are in use; free some"));
        };
        Ok(handle)
    }

    pub fn occupy(&self, reserved: usize, object: T) {
        let _spare = lock(&self.spare);
        self.fill(reserved, object);
    }

    pub fn give_back(&self, reserved: usize) {
        lock(&self.spare).freed.push_back(reserved);
    }

    /// Puts the object behind one of the standard's fixed handles, unless one is there.
    pub fn predefine(&self, handle: usize, object: T) {
        assert!((1..PREDEFINED).contains(&handle));
        let _spare = lock(&self.spare);
        if self.slot_of(handle).is_none() {
            self.fill(handle, object);
        }
    }

    /// Makes the handle stale, and returns the table's share of its object.
    pub fn remove(&self, handle: usize) -> Option<Arc<T>> {
        let mut spare = lock(&self.spare);
        let slot = self.slot_of(handle)?;
        slot.handle.store(0, Relaxed);
        if handle >= PREDEFINED {
            spare.freed.push_back(handle);
        }
        // SAFETY: the pointer came from `Arc::into_raw`, and the slot has just given up its count.
        Some(unsafe { Arc::from_raw(slot.object.load(Relaxed)) })
    }

    /// Every live handle.
    pub fn handles(&self) -> Vec<usize> {
        let spare = lock(&self.spare);
        let slots = (1..spare.fresh).filter_map(|index| self.slot(index));
        slots.map(|slot| slot.handle.load(Relaxed)).filter(|&handle| handle != 0).collect()
    }

    fn fill(&self, handle: usize, object: T) {
        let index = handle % SLOTS;
        if index >= SEGMENT {
            self.later[index / SEGMENT].get_or_init(|| {
                // SAFETY: zeros are an empty segment. Made by value, it would pass through the stack.
                unsafe { Box::new_zeroed().assume_init() }
            });
        }
        let slot = self.slot(index).expect("its segment exists");
        slot.object.store(Arc::into_raw(Arc::new(object)).cast_mut(), Relaxed);
        slot.handle.store(handle, Release);
    }

    #[inline(always)]
    fn slot_of(&self, handle: usize) -> Option<Slot<'_, T>> {
        let slot = self.first.slot(handle % SEGMENT);
        if slot.handle.load(Acquire) == handle { Some(slot) } else { self.later_slot_of(handle) }
    }

    #[cold]
    #[inline(never)]
    fn later_slot_of(&self, handle: usize) -> Option<Slot<'_, T>> {
        self.slot(handle % SLOTS).filter(|slot| slot.handle.load(Acquire) == handle)
    }

    fn slot(&self, index: usize) -> Option<Slot<'_, T>> {
        let segment = if index < SEGMENT { &self.first } else { self.later[index / SEGMENT].get()? };
        Some(segment.slot(index % SEGMENT))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn made_up_handles_find_nothing() {
        static TABLE: HandleTable<u8> = HandleTable::new(HandleKind::Group);
        static OTHER: HandleTable<u8> = HandleTable::new(HandleKind::Comm);
        let live = TABLE.insert(7).unwrap();
        for handle in [0, 1, 0x100, SEGMENT, usize::MAX, live + 1, live + (1 << 32), OTHER.insert(1).unwrap()]
        {
            assert_eq!(TABLE.get(handle), None, "{handle:#x}");
            assert_eq!(TABLE.remove(handle), None, "{handle:#x}");
        }
        assert_eq!(TABLE.get(live), Some(&7));
    }

    #[test]
    fn the_last_kind_is_no_generation_of_another_and_fits_an_int() {
        static GROUPS: HandleTable<()> = HandleTable::new(HandleKind::Group);
        static WINDOWS: HandleTable<()> = HandleTable::new(HandleKind::Win);
        static EVENTS: HandleTable<()> = HandleTable::new(HandleKind::Session);
        let handles_of = |table: &HandleTable<()>| {
            let handles = (0..70_000).map(|_| table.insert(()).unwrap());
            BTreeSet::from_iter(handles.inspect(|&handle| drop(table.remove(handle))))
        };
        let [groups, windows, events] = [&GROUPS, &WINDOWS, &EVENTS].map(handles_of);
        assert!(groups.is_disjoint(&windows) && groups.is_disjoint(&events) && windows.is_disjoint(&events));
        assert!(events.len() > 65_000 && events.last() <= Some(&(i32::MAX as usize)));
    }

    #[test]
    fn a_million_in_turn_reuse_a_few_slots_and_old_handles_stay_stale() {
        static TABLE: HandleTable<u32> = HandleTable::new(HandleKind::Message);
        let stale = TABLE.insert(0).unwrap();
        TABLE.remove(stale).unwrap();
        for round in 0..1_000_000 {
            let handle = TABLE.insert(round).unwrap();
            assert!((4096..=i32::MAX as usize).contains(&handle));
            assert!(round >= 65_000 || TABLE.get(stale).is_none());
            assert_eq!(TABLE.remove(handle).as_deref(), Some(&round));
        }
        assert!(lock(&TABLE.spare).fresh < SEGMENT);
    }

    #[test]
    fn a_full_table_refuses_and_recovers() {
        static TABLE: HandleTable<usize> = HandleTable::new(HandleKind::Type);
        let handles: Vec<_> = (0..).map_while(|value| TABLE.insert(value).ok()).collect();
        assert_eq!(handles.len(), SLOTS - PREDEFINED);
        assert_eq!(TABLE.handles(), handles);
        assert!(handles.iter().enumerate().all(|(value, &handle)| TABLE.get(handle) == Some(&value)));
        let kept = TABLE.share(handles[10_000]).unwrap();
        TABLE.remove(handles[10_000]);
        assert_ne!(TABLE.insert(0).unwrap(), handles[10_000]);
        assert_eq!(*kept, 10_000);
    }
}
