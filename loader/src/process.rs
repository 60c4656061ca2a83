//! This process as the kernel started it, and the few system calls that are needed.

use std::ffi::{c_char, c_long};
use std::ptr::null_mut;

use crate::text::{self, Text};

/// The lists on the first stack: arguments, then environment, then the auxiliary vector. They are to be
/// read only before the program runs, apart from its name.
#[derive(Clone, Copy)]
pub struct Process {
    arguments: *mut *mut c_char,
    environment: *mut *mut c_char,
    variables: usize,
}

impl Process {
    pub const UNKNOWN: Self = Self { arguments: null_mut(), environment: null_mut(), variables: 0 };

    /// # Safety
    /// The lists must be those that the kernel made.
    pub unsafe fn new(arguments: *mut *mut c_char, environment: *mut *mut c_char) -> Self {
        // SAFETY: the list ends with a null.
        let variables = (0..).take_while(|&index| !unsafe { *environment.add(index) }.is_null()).count();
        Self { arguments, environment, variables }
    }

    pub fn name(&self) -> &'static [u8] {
        // SAFETY: the list has at least its null, and its strings last as long as the process.
        unsafe {
            self.arguments
                .as_ref()
                .filter(|first| !first.is_null())
                .map_or(&[], |&first| text::of_c_string(first))
        }
    }

    /// The value of each variable that starts with `name`, which ends with `=`.
    pub fn values(&self, name: &[u8]) -> impl Iterator<Item = &[u8]> {
        // SAFETY: the list has this many C strings.
        let all = (0..self.variables).map(|index| unsafe { text::of_c_string(*self.environment.add(index)) });
        all.filter_map(move |variable| text::after(variable, name))
    }

    /// Overwrites the start of the last variable with `start`, if it ends with `end`.
    pub fn rename_last_variable(&self, end: &[u8], start: &[u8]) {
        let Some(index) = self.variables.checked_sub(1) else { return };
        // SAFETY: the list has this string, which is writable, and no byte past its end is written.
        unsafe {
            let last = *self.environment.add(index);
            let length = text::before(text::of_c_string(last), end).map_or(0, <[u8]>::len);
            start.iter().take(length).enumerate().for_each(|(at, &byte)| *last.add(at) = byte as c_char);
        }
    }

    /// Whether the kernel ran the program, and not `ld.so PROGRAM`, which `ldd` does too.
    pub fn was_run_directly(&self) -> bool {
        // SAFETY: pairs of words follow the environment's null, up to one of the type `AT_NULL`.
        let pair = |index| unsafe {
            *self.environment.add(self.variables + 1).cast::<[libc::c_ulong; 2]>().add(index)
        };
        let mut pairs = (0..).map(pair).take_while(|&[kind, _]| kind != libc::AT_NULL);
        pairs.any(|[kind, value]| kind == libc::AT_BASE && value != 0)
    }

    /// Starts the program again with one more variable. Returns only if that fails.
    pub fn restart_with(&self, variable: &Text) {
        static mut FILE: [u8; 4096] = [0; _];
        let (file, link) =
            ((&raw mut FILE).expose_provenance(), c"/proc/self/exe".as_ptr().expose_provenance());
        // SAFETY: the buffer keeps its last zero. The longer list takes the first word of the auxiliary vector
        // for its null, and gives it back before anything else runs.
        unsafe {
            system_call(libc::SYS_readlinkat, [libc::AT_FDCWD as usize, link, file, 4095]);
            let end = self.environment.add(self.variables).cast::<[*const c_char; 2]>();
            let before = end.replace([variable.as_ptr(), std::ptr::null()]);
            let [arguments, environment] =
                [self.arguments, self.environment].map(|list| list.expose_provenance());
            system_call(libc::SYS_execve, [file, arguments, environment, 0]);
            end.write(before);
        }
    }
}

/// Whether something is mapped at `page`.
pub fn is_mapped(page: usize) -> bool {
    // SAFETY: with `MS_ASYNC` the call only checks the range.
    unsafe { system_call(libc::SYS_msync, [page, 1, libc::MS_ASYNC as usize, 0]) == 0 }
}

/// Prints `line` on standard error and ends the process.
pub fn fail(line: &[u8], status: usize) -> ! {
    // SAFETY: the kernel only reads the line.
    unsafe { system_call(libc::SYS_write, [2, line.as_ptr().expose_provenance(), line.len(), 0]) };
    loop {
        // SAFETY: this has no preconditions.
        unsafe { system_call(libc::SYS_exit_group, [status, 0, 0, 0]) };
    }
}

/// # Safety
/// As the call requires.
unsafe fn system_call(number: c_long, [a, b, c, d]: [usize; 4]) -> c_long {
    let result;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise; the registers are those of syscall(2).
    unsafe {
        std::arch::asm!("syscall", inout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, out("rcx") _, out("r11") _, options(nostack));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("svc 0", in("x8") number, inout("x0") a => result, in("x1") b, in("x2") c, in("x3") d,
            options(nostack));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    // SAFETY: the caller's promise.
    unsafe {
        result = libc::syscall(number, a, b, c, d);
    }
    result
}
