//! A number for the calling thread, read without a call.

/// A non-zero number that no other living thread has.
///
/// In a shared library `thread_local!` calls `__tls_get_addr`, which the fast path cannot afford.
#[inline(always)]
pub fn thread_id() -> usize {
    #[cfg(all(target_arch = "x86_64", not(loom)))]
    {
        let id: usize;
        // SAFETY: the x86-64 TLS ABI keeps the thread pointer in the first word of the `fs` segment.
        unsafe {
            std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, pure, readonly, preserves_flags));
        }
        id
    }
    #[cfg(not(all(target_arch = "x86_64", not(loom))))]
    portable()
}

#[cfg(any(test, loom, not(target_arch = "x86_64")))]
fn portable() -> usize {
    #[cfg(loom)]
    loom::thread_local!(static MARK: Box<u8> = Box::new(0));
    #[cfg(not(loom))]
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref::<u8>(mark).addr())
}

#[cfg(all(test, not(loom)))]
mod tests {
    #[test]
    fn both_forms_tell_threads_apart() {
        for id in [super::thread_id, super::portable] {
            assert_eq!(id(), id());
            assert_ne!(id(), std::thread::spawn(id).join().unwrap());
        }
    }
}
