//! Turns a description into a process, as `posix_spawn` does but with what that cannot set.
//!
//! `std::process::Command` would fork, and a fork copies page tables. That slows the start of every rank, and
//! may not be possible at all when a rank that fills the host's memory spawns.

use std::convert::Infallible;
use std::ffi::{CString, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use rustix::process::{Pid, Resource, Rlimit, Signal, WaitOptions, getpid, getppid};

use super::failure::CANNOT_RUN;
use super::signals::{self, Mask};
use crate::cpus::affinity::Affinity;

/// The child's stack, in words, beside the copy of its arguments that `execvpe` makes there for a script.
const STACK: usize = 16 << 10;

/// A process to be. It dies with the thread that starts it.
pub(super) struct Process<'a> {
    pub(super) file: CString,
    pub(super) arguments: Vec<CString>,
    pub(super) environment: Vec<CString>,
    pub(super) directory: Option<CString>,
    /// Descriptors, and the numbers that they take, in this order.
    pub(super) descriptors: Vec<(BorrowedFd<'a>, RawFd)>,
    pub(super) cpus: Option<Affinity>,
    pub(super) descriptor_limit: Rlimit,
    pub(super) mask: Mask,
}

/// What the child reads and writes in its parent's memory.
struct Birth<'a> {
    process: &'a Process<'a>,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    parent: Pid,
    error: Option<io::Error>,
}

impl Process<'_> {
    pub(super) fn start(&self) -> io::Result<Pid> {
        let list =
            |words: &[CString]| words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
        let (arguments, environment) = (list(&self.arguments), list(&self.environment));
        let mut birth = Birth { process: self, arguments, environment, parent: getpid(), error: None };
        let mut stack = Box::<[usize]>::new_uninit_slice(STACK + self.arguments.len());
        let top: *mut MaybeUninit<usize> = stack.as_mut_ptr_range().end.map_addr(|address| address & !15);
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        let before = Mask::of_all().apply();
        // SAFETY: this thread sleeps until the child has exec'd or exited, so the stack and `birth` are the
        // child's alone meanwhile. It makes only system calls, and no signal handler runs in it.
        let pid = unsafe { libc::clone(child, top.cast(), flags, (&raw mut birth).cast()) };
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error);
        before.apply();
        let pid = pid?;
        let Some(error) = birth.error else { return Ok(pid) };
        let _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
        Err(error)
    }
}

extern "C" fn child(birth: *mut c_void) -> c_int {
    // SAFETY: `start` passes its `Birth`, and does not touch it until this process has left its memory.
    let birth = unsafe { &mut *birth.cast::<Birth>() };
    let Err(error) = birth.exec();
    birth.error = Some(error);
    CANNOT_RUN.into()
}

impl Birth<'_> {
    /// Runs in the parent's memory beside its other threads, so it neither allocates nor locks.
    fn exec(&self) -> io::Result<Infallible> {
        let Process { file, directory, descriptors, cpus, descriptor_limit, mask, .. } = self.process;
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if getppid() != Some(self.parent) {
            return Err(rustix::io::Errno::SRCH.into());
        }
        for &(fd, number) in descriptors {
            // SAFETY: the table of descriptors is this process's own copy, and none is used after the exec.
            if unsafe { libc::dup2(fd.as_raw_fd(), number) < 0 || libc::fcntl(number, libc::F_SETFD, 0) < 0 }
            {
                return Err(io::Error::last_os_error());
            }
        }
        directory.as_deref().map_or(Ok(()), rustix::process::chdir)?;
        // Neither is worth failing for: a sandbox may forbid them, and the job is right without.
        let _ = cpus.as_ref().map(Affinity::apply);
        let _ = rustix::process::setrlimit(Resource::Nofile, *descriptor_limit);
        signals::drop_handlers();
        mask.apply();
        // SAFETY: both lists end with a null, and their strings outlive the call.
        unsafe { libc::execvpe(file.as_ptr(), self.arguments.as_ptr(), self.environment.as_ptr()) };
        Err(io::Error::last_os_error())
    }
}
