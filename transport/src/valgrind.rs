//! Telling memcheck about bytes that another process or io_uring wrote, which it cannot see.

/// Marks `len` bytes from `start` as initialised. Outside valgrind it does nothing.
pub fn mark_defined(start: *const u8, len: usize) {
    /// Memcheck's `MAKE_MEM_DEFINED`.
    const REQUEST: usize = (b'M' as usize) << 24 | (b'C' as usize) << 16 | 2;
    let arguments = [REQUEST, start.addr(), len, 0, 0, 0];
    #[cfg(target_arch = "x86_64")]
    // SAFETY: valgrind's marker: rotations that add up to nothing, and an exchange of a register with itself.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") 0_usize => _, options(nostack),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = arguments;
}
