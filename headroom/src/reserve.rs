//! Memory that is set aside for when `malloc` fails. Its pages are not touched until then.

use std::alloc::{GlobalAlloc, Layout, System};
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use linked_list_allocator::Heap;

/// Enough for the calls that are under way in a job of tens of thousands of ranks.
pub const SIZE: usize = 8 << 20;

static mut BYTES: MaybeUninit<[u8; SIZE]> = MaybeUninit::uninit();
static HEAP: Mutex<Heap> = Mutex::new(Heap::empty());
static DRAWN: AtomicUsize = AtomicUsize::new(0);

/// How much of the reserve is in use.
#[inline(always)]
pub fn drawn() -> usize {
    DRAWN.load(Relaxed)
}

#[inline(always)]
fn holds(block: *mut u8) -> bool {
    block.addr().wrapping_sub((&raw const BYTES).addr()) < SIZE
}

fn with_heap<T>(change: impl FnOnce(&mut Heap) -> T) -> T {
    let mut heap = HEAP.lock().unwrap_or_else(PoisonError::into_inner);
    if heap.size() == 0 {
        // SAFETY: this happens once, and nothing else uses the bytes.
        unsafe { heap.init((&raw mut BYTES).cast(), SIZE) };
    }
    let result = change(&mut heap);
    DRAWN.store(heap.used(), Relaxed);
    result
}

/// A large block would leave too little for the rest. Whoever asks for one is ready to be refused.
#[cold]
#[inline(never)]
fn draw(layout: Layout) -> *mut u8 {
    let block = (layout.size() <= SIZE / 4).then(|| with_heap(|heap| heap.allocate_first_fit(layout).ok()));
    block.flatten().map_or(null_mut(), NonNull::as_ptr)
}

/// # Safety
/// `block` came from [`draw`] with this layout.
#[cold]
#[inline(never)]
unsafe fn give_back(block: *mut u8, layout: Layout) {
    // SAFETY: the caller's promise.
    with_heap(|heap| unsafe { heap.deallocate(NonNull::new_unchecked(block), layout) });
}

/// The system's allocator, and the reserve when that fails.
pub struct Allocator;

// SAFETY: each block comes from the system or from the reserve, and its address says to which it goes back.
// Each method passes on its caller's promises.
#[expect(clippy::undocumented_unsafe_blocks, reason = "see above")]
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = unsafe { System.alloc(layout) };
        if block.is_null() { draw(layout) } else { block }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let mut block = unsafe { System.alloc_zeroed(layout) };
        if block.is_null() {
            block = draw(layout);
            NonNull::new(block).inspect(|block| unsafe { block.write_bytes(0, layout.size()) });
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { if holds(block) { give_back(block, layout) } else { System.dealloc(block, layout) } }
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let resized = if holds(old) { null_mut() } else { unsafe { System.realloc(old, layout, size) } };
        if !resized.is_null() {
            return resized;
        }
        unsafe {
            let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !new.is_null() {
                new.copy_from_nonoverlapping(old, layout.size().min(size));
                self.dealloc(old, layout);
            }
            new
        }
    }
}
