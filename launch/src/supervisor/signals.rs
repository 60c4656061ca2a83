//! Signals as events to read, with no handler.

use std::fs::File;
use std::io::{self, Read};
use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, signalfd_siginfo, sigset_t};
use rustix::process::{Pid, Signal};

/// The signals that are blocked while it lives, and the descriptor on which they arrive instead.
pub(super) struct Signals {
    file: File,
    before: Mask,
}

/// A thread's set of blocked signals.
#[derive(Clone, Copy)]
pub(super) struct Mask(sigset_t);

pub(super) struct Arrival {
    pub(super) signal: i32,
    /// The sender, or for `SIGCHLD` the first child that has ended.
    pub(super) pid: Option<Pid>,
    /// Whether a key on the terminal sent it, and so to the whole process group.
    pub(super) from_keyboard: bool,
}

impl Signals {
    pub(super) fn take_over() -> io::Result<Self> {
        let (mut set, mut before) = (MaybeUninit::<sigset_t>::zeroed(), MaybeUninit::<sigset_t>::zeroed());
        let under_nohup = action(SIGHUP) == libc::SIG_IGN;
        // SAFETY: every pointer is to a local of the right type, for which zeroes are a valid value, and
        // the new descriptor gets exactly one owner.
        unsafe {
            for signal in [SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGHUP] {
                if signal != SIGHUP || !under_nohup {
                    libc::sigaddset(set.as_mut_ptr(), signal);
                }
            }
            let fd = libc::signalfd(-1, set.as_ptr(), libc::SFD_CLOEXEC);
            if fd < 0 {
                return Err(io::Error::last_os_error());
            }
            // If it was inherited as ignored, the kernel would throw exit statuses away.
            libc::signal(SIGCHLD, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), before.as_mut_ptr());
            Ok(Self { file: File::from_raw_fd(fd), before: Mask(before.assume_init()) })
        }
    }

    /// Sleeps until a signal has arrived. Of several, `SIGCHLD` comes last.
    pub(super) fn next(&self) -> io::Result<Arrival> {
        let mut bytes = [0; size_of::<signalfd_siginfo>()];
        (&self.file).read_exact(&mut bytes)?;
        let field = |at: usize| i32::from_ne_bytes(std::array::from_fn(|index| bytes[at + index]));
        let signal = field(offset_of!(signalfd_siginfo, ssi_signo));
        let from_kernel = field(offset_of!(signalfd_siginfo, ssi_code)) == libc::SI_KERNEL;
        Ok(Arrival {
            signal,
            pid: Pid::from_raw(field(offset_of!(signalfd_siginfo, ssi_pid)).max(0)),
            from_keyboard: from_kernel && [SIGINT, SIGQUIT].contains(&signal),
        })
    }

    /// The mask from before they were taken over, which ranks are to have.
    pub(super) fn original_mask(&self) -> Mask {
        self.before
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.before.apply();
    }
}

impl Mask {
    pub(super) fn of_none() -> Self {
        // SAFETY: zeroes are the empty set.
        Self(unsafe { std::mem::zeroed() })
    }

    pub(super) fn of_all() -> Self {
        let mut mask = Self::of_none();
        // SAFETY: the pointer is to a valid set.
        unsafe { libc::sigfillset(&mut mask.0) };
        mask
    }

    /// Makes this the calling thread's mask, and returns the old one.
    pub(super) fn apply(&self) -> Self {
        let mut before = Self::of_none();
        // SAFETY: both sets are valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, &mut before.0) };
        before
    }
}

/// Sends a signal to a process that may have ended already.
pub(super) fn send(pid: Pid, signal: i32) {
    let _ = Signal::from_named_raw(signal).map(|signal| rustix::process::kill_process(pid, signal));
}

pub(super) fn describe(signal: i32) -> String {
    // SAFETY: `strsignal` returns a string for any number, and it is copied at once.
    unsafe { std::ffi::CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}

/// Gives every signal that has a handler its default action, and also `SIGPIPE`, which Rust programs ignore.
/// It is safe in a child that shares its parent's memory.
pub(super) fn drop_handlers() {
    for signal in 1..=libc::SIGRTMAX() {
        if signal == libc::SIGPIPE || ![libc::SIG_DFL, libc::SIG_IGN].contains(&action(signal)) {
            // SAFETY: the default action runs no code of ours.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
    }
}

fn action(signal: i32) -> libc::sighandler_t {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: this only reads, into a structure for which zeroes are a valid value.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction
    }
}
