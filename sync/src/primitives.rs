//! The standard library's primitives, or loom's.

#[cfg(loom)]
pub use loom::{
    cell::UnsafeCell,
    hint::spin_loop,
    sync::{Mutex, MutexGuard, atomic},
    thread::yield_now,
};
#[cfg(not(loom))]
pub use std::{
    hint::spin_loop,
    sync::{Mutex, MutexGuard, atomic},
    thread::yield_now,
};

/// Tells the compiler that this branch is seldom taken. `std::hint` has it only from Rust 1.95.
#[cold]
#[inline(always)]
pub fn cold_path() {}

/// Lets one look end before the next begins. A processor that has many in flight must undo them all when the
/// line changes, and keeps taking the line from its writer. `pause` would do too, but lasts several looks.
#[inline(always)]
pub fn between_looks() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2.
    unsafe {
        std::arch::x86_64::_mm_lfence()
    };
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::spin_loop();
}

/// Asks for the cache line at `place` now, so that a later write to it need not wait. It is only a hint.
#[inline(always)]
pub fn prepare_write<T>(place: *const T) {
    prepare_write_at::<0>(place.cast());
}

/// [`prepare_write`] for the line `OFFSET` bytes further, in one instruction. It need not be mapped.
#[inline(always)]
pub fn prepare_write_at<const OFFSET: usize>(place: *const u8) {
    // SAFETY: a prefetch changes nothing that a program can see.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "prefetchw [{} + {}]",
            in(reg) place.addr(),
            const OFFSET,
            options(nostack, preserves_flags, readonly)
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "prfm pstl1keep, [{}, #{}]",
            in(reg) place.addr(),
            const OFFSET,
            options(nostack, preserves_flags, readonly)
        );
    }
}

/// Asks for the cache line at `place` to be brought to this core's second cache. It is only a hint.
#[inline(always)]
pub fn prepare_read<T>(place: *const T) {
    // SAFETY: a prefetch changes nothing that a program can see.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetcht1 [{}]", in(reg) place.addr(), options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) place.addr(), options(nostack, preserves_flags, readonly));
    }
}

/// Locks `mutex`, also after a thread has panicked under it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// [`std::cell::UnsafeCell`] with loom's interface.
#[cfg(not(loom))]
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(loom))]
impl<T> UnsafeCell<T> {
    /// Wraps `value`.
    pub const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    /// Gives `read` a pointer to the value.
    #[inline(always)]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    /// Gives `write` a pointer to the value.
    #[inline(always)]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}
