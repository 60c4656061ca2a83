//! Queue nodes, named by number. A node is reused but never unmapped, so a thread with a stale word may
//! still read its links; the version in the word then makes that thread's swap fail.

use std::alloc::{Layout, alloc, dealloc};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use headway_sync::UnsafeCell;
use headway_sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use headway_sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use super::Refusal;

/// No node.
pub(super) const NONE: u32 = 0;
/// The first number. Segment `s` holds the nodes from `2^s` to just below `2^(s+1)`.
const FIRST: u32 = 8;
/// Room for a thousand million nodes.
const SEGMENTS: usize = if cfg!(loom) { 5 } else { 30 };

pub(super) struct Node<T> {
    /// For the queue to use. Both stay as they are when the node is freed.
    links: [AtomicU32; 2],
    next_free: AtomicU32,
    pub value: UnsafeCell<MaybeUninit<T>>,
}

impl<T> Node<T> {
    // Links are published by the swap on the key's word, so they need no ordering of their own.
    #[inline(always)]
    pub fn link(&self, which: usize) -> u32 {
        self.links[which].load(Relaxed)
    }

    #[inline(always)]
    pub fn set_link(&self, which: usize, to: u32) {
        self.links[which].store(to, Relaxed);
    }
}

pub(super) struct Pool<T> {
    /// A stack of free nodes: the top in the low half, and a count of pops in the high half. A push
    /// releases the node's last use to the pop that acquires it.
    free: AtomicU64,
    /// The lowest number never handed out.
    fresh: AtomicU32,
    segments: [AtomicPtr<Node<T>>; SEGMENTS],
}

impl<T> Pool<T> {
    pub fn new() -> Self {
        let segments = std::array::from_fn(|_| AtomicPtr::new(null_mut()));
        Self { free: AtomicU64::new(0), fresh: AtomicU32::new(FIRST), segments }
    }

    /// # Safety
    /// This pool has handed out `number` before, whether or not it has been freed since.
    #[inline(always)]
    pub unsafe fn node(&self, number: u32) -> &Node<T> {
        // SAFETY: a number that was handed out is not zero, and lies initialised in a segment that exists.
        unsafe {
            let segment = std::num::NonZero::new_unchecked(number).ilog2();
            let nodes = self.segments.get_unchecked(segment as usize).load(Acquire);
            &*nodes.add((number ^ 1 << segment) as usize)
        }
    }

    /// A node for the caller alone, with no value.
    #[inline(always)]
    pub fn take(&self) -> Result<u32, Refusal> {
        loop {
            let seen = self.free.load(Acquire);
            let top = seen as u32;
            if top == NONE {
                return self.take_fresh();
            }
            // SAFETY: only nodes that were handed out are pushed.
            let next = unsafe { self.node(top) }.next_free.load(Relaxed);
            if self.swap_free(seen, (seen >> 32).wrapping_add(1) << 32 | u64::from(next)) {
                return Ok(top);
            }
        }
    }

    /// # Safety
    /// The node is the caller's alone. Its value, if any, is forgotten.
    #[inline(always)]
    pub unsafe fn free(&self, number: u32) {
        // SAFETY: the caller was handed the node.
        let node = unsafe { self.node(number) };
        loop {
            let seen = self.free.load(Relaxed);
            node.next_free.store(seen as u32, Relaxed);
            if self.swap_free(seen, seen >> 32 << 32 | u64::from(number)) {
                return;
            }
        }
    }

    #[inline(always)]
    fn swap_free(&self, seen: u64, new: u64) -> bool {
        self.free.compare_exchange(seen, new, AcqRel, Relaxed).is_ok()
    }

    #[cold]
    fn take_fresh(&self) -> Result<u32, Refusal> {
        loop {
            let number = self.fresh.load(Relaxed);
            let segment = number.ilog2() as usize;
            let nodes = self.segment(segment)?;
            if self.fresh.compare_exchange(number, number + 1, Relaxed, Relaxed).is_ok() {
                let node = Node {
                    links: [AtomicU32::new(NONE), AtomicU32::new(NONE)],
                    next_free: AtomicU32::new(NONE),
                    value: UnsafeCell::new(MaybeUninit::uninit()),
                };
                // SAFETY: the place lies in the segment, and the swap gave it to this thread alone.
                unsafe { nodes.add(number as usize - (1 << segment)).write(node) };
                return Ok(number);
            }
        }
    }

    /// The memory of a segment. Whoever finds none makes it, so that nobody waits.
    fn segment(&self, segment: usize) -> Result<*mut Node<T>, Refusal> {
        let place = self.segments.get(segment).ok_or(Refusal::OutOfMemory)?;
        let nodes = place.load(Acquire);
        if !nodes.is_null() {
            return Ok(nodes);
        }
        let layout = Self::layout(segment);
        // SAFETY: a node has a size, so the layout is not empty.
        let nodes = unsafe { alloc(layout) }.cast::<Node<T>>();
        if nodes.is_null() {
            return Err(Refusal::OutOfMemory);
        }
        match place.compare_exchange(null_mut(), nodes, AcqRel, Acquire) {
            Ok(_) => Ok(nodes),
            Err(theirs) => {
                // SAFETY: allocated just above, and never shared.
                unsafe { dealloc(nodes.cast(), layout) };
                Ok(theirs)
            }
        }
    }

    fn layout(segment: usize) -> Layout {
        Layout::array::<Node<T>>(1 << segment).expect("the largest segment fits a 64-bit address space")
    }
}

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        for (segment, place) in self.segments.iter().enumerate() {
            let nodes = place.load(Acquire);
            if !nodes.is_null() {
                // SAFETY: allocated with this layout, and no node is in use any more.
                unsafe { dealloc(nodes.cast(), Self::layout(segment)) };
            }
        }
    }
}
