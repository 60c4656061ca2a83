//! The calls into the C library that a rank needs.

unsafe extern "C" {
    #[link_name = "stdout"]
    static mut C_STDOUT: *mut libc::FILE;
}

/// Makes C's standard output write each line as it ends, as it does on a terminal. A launcher reads it
/// through a pipe, and what waited in the buffer would be lost when the job is killed.
pub(super) fn buffer_by_line() {
    if rustix::fs::fstat(rustix::stdio::stdout())
        .is_ok_and(|file| file.st_mode & libc::S_IFMT == libc::S_IFIFO)
    {
        // SAFETY: `stdout` is the C library's own stream, and with a null buffer only its mode changes.
        unsafe { libc::setvbuf(C_STDOUT, std::ptr::null_mut(), libc::_IOLBF, 0) };
    }
}

/// Writes out what C's standard output holds.
pub(super) fn flush() {
    // SAFETY: `stdout` is the C library's own stream.
    unsafe { libc::fflush(C_STDOUT) };
}

pub(super) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a plain function, and the C library runs it before unloading its code.
    unsafe { libc::atexit(handler) };
}
