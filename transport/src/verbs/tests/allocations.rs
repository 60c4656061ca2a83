//! The path of a small frame allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use super::*;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn small_frames_allocate_nothing() {
    const FRAMES: usize = 200;
    let mut job = Job::new(2, &[]);
    job.send(1, b"the first frame may");
    job.receive(1);
    job.seen[1].frames.reserve(FRAMES);
    let (before, start) = (ALLOCATIONS.get(), Instant::now());
    let mut sent = 0;
    while job.seen[1].frames.len() < FRAMES {
        if sent < FRAMES && job.try_write(1, &[7; 1000][..[8, 1000][sent % 2]]).is_ok() {
            sent += 1;
        }
        job.ranks.iter_mut().zip(&mut job.seen).for_each(|(rank, seen)| _ = rank.poll(seen));
        assert!(start.elapsed() < PATIENCE);
    }
    // The test's own sink copies each frame.
    assert_eq!(ALLOCATIONS.get() - before, FRAMES);
}
