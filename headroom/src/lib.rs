//! Turns a lack of memory into an error, where Rust would abort the process.
//!
//! The C library's [`Allocator`] draws on a reserve when `malloc` fails, so the call under way can end well.
//! A call that would keep memory asks first whether there is [room](has_room) for it. The allocator serves only
//! the library's own code, and the program's `malloc` is left alone. A Rust program keeps its own allocator,
//! and with it Rust's habit of aborting when a small allocation fails.

mod reserve;

use std::alloc::{GlobalAlloc, Layout, System};

pub use reserve::Allocator;

/// An allocation up to this size is left to the reserve.
const SMALL: usize = reserve::SIZE / 128;

/// Whether to make an object, which takes about `bytes` beyond its fixed part. Objects last, so they may not
/// draw on the reserve.
#[inline]
pub fn has_room(bytes: usize) -> bool {
    let wanted = reserve::drawn().saturating_add(if bytes > SMALL { bytes } else { 0 });
    wanted == 0 || system_has(wanted)
}

/// Whether to start an operation. These may take half of the reserve, so that a program that has run out of
/// memory can still tell the other ranks.
#[inline(always)]
pub fn has_room_to_queue() -> bool {
    reserve::drawn() < reserve::SIZE / 2 || has_recovered()
}

/// Whether to hold a message that has arrived. It would be lost, so this is refused last.
#[inline(always)]
pub fn has_room_to_hold() -> bool {
    reserve::drawn() < reserve::SIZE / 8 * 7 || has_recovered()
}

#[cold]
#[inline(never)]
fn has_recovered() -> bool {
    system_has(reserve::SIZE)
}

#[cold]
#[inline(never)]
fn system_has(bytes: usize) -> bool {
    let Ok(layout) = Layout::from_size_align(bytes, 1) else { return false };
    // SAFETY: no caller asks for nothing, and the block is freed as it was allocated.
    unsafe {
        // The compiler would otherwise take an unused allocation for granted.
        let block = std::hint::black_box(System.alloc(layout));
        !block.is_null() && {
            System.dealloc(block, layout);
            true
        }
    }
}
