//! What the lock-free table asks of the allocator, and what it does when refused.
#![cfg(not(loom))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use headway_matching::exact::{self, Refusal, Summarize};

thread_local! {
    static ASKED: Cell<usize> = const { Cell::new(0) };
    static REFUSE: Cell<bool> = const { Cell::new(false) };
}

struct Watched;

// SAFETY: every call goes to the system's allocator, or fails.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ASKED.set(ASKED.get() + layout.size());
        // SAFETY: the caller's promise holds for the system's allocator too.
        if REFUSE.get() { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the memory came from the system's allocator.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

#[derive(Debug, PartialEq)]
struct Message([u64; 8]);

impl Summarize for Message {
    type Summary = ();
    fn summary(&self) {}
}

#[test]
fn an_idle_table_is_small() {
    let before = ASKED.get();
    let _table = exact::new::<Message>().unwrap();
    assert!(ASKED.get() - before < 18 << 10, "{} bytes", ASKED.get() - before);
}

#[test]
fn ever_new_keys_need_no_new_memory() {
    let (posters, mut owner) = exact::new().unwrap();
    let mut run = |keys: std::ops::Range<u64>| {
        for key in keys {
            assert_eq!([1, 2].map(|token| posters.post(key, token)), [Ok(None), Ok(None)]);
            assert_eq!([1, 2].map(|_| owner.take_receive(key)), [Ok(Some(1)), Ok(Some(2))]);
            assert_eq!(owner.deliver(key, Message([key; 8])), Ok(None));
            assert_eq!(posters.post(key, 3), Ok(Some(Message([key; 8]))));
        }
    };
    run(0..5000);
    let before = ASKED.get();
    run(5000..200_000);
    assert_eq!(ASKED.get(), before);
}

#[test]
fn nothing_is_lost_when_memory_runs_out() {
    let (posters, mut owner) = exact::new().unwrap();
    REFUSE.set(true);
    // A refusal would tell the owner that nobody can post.
    let reopened = owner.reopen();
    let delivered = owner.deliver(99, Message([1; 8]));
    let posted = (0..100).take_while(|&key| posters.post(key, key).is_ok()).count() as u64;
    let refused = posters.post(posted, posted);
    REFUSE.set(false);
    assert_eq!(reopened, Ok(()));
    assert_eq!(delivered, Err((Refusal::OutOfMemory, Message([1; 8]))));
    assert_eq!(refused, Err(Refusal::OutOfMemory));
    assert!(posted > 0);
    for key in 0..100 {
        assert_eq!(owner.take_receive(key), Ok((key < posted).then_some(key)));
    }
}
