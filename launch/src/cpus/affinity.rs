//! The kernel's masks of CPUs.
//!
//! The C library's and rustix's hold 1,024. A kernel with more possible CPUs than that refuses to fill them.

use std::ffi::c_ulong;
use std::io;

use headway_settings::CORE_LIMIT;

const BITS: usize = c_ulong::BITS as usize;

pub(crate) struct Affinity(Box<[c_ulong]>);

impl Affinity {
    pub fn new(cpus: impl IntoIterator<Item = usize>) -> Self {
        let mut words = vec![0; CORE_LIMIT / BITS];
        cpus.into_iter()
            .filter(|&cpu| cpu < CORE_LIMIT)
            .for_each(|cpu| words[cpu / BITS] |= 1 << (cpu % BITS));
        Self(words.into())
    }

    /// That of a thread, or for 0 of the calling one.
    pub fn of(thread: libc::pid_t) -> Option<Self> {
        let Self(mut words) = Self::new([]);
        // SAFETY: the call writes no more bytes than it is told.
        let status =
            unsafe { libc::sched_getaffinity(thread, size_of_val(&*words), words.as_mut_ptr().cast()) };
        (status == 0).then_some(Self(words))
    }

    /// Gives it to the calling thread. That allocates nothing.
    pub fn apply(&self) -> io::Result<()> {
        // SAFETY: the call reads no more bytes than it is told.
        let status = unsafe { libc::sched_setaffinity(0, size_of_val(&*self.0), self.0.as_ptr().cast()) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    pub fn cpus(&self) -> Vec<usize> {
        let words = self.0.iter().enumerate().filter(|&(_, &word)| word != 0);
        words
            .flat_map(|(at, word)| {
                (0..BITS).filter(move |bit| word >> bit & 1 != 0).map(move |bit| at * BITS + bit)
            })
            .collect()
    }
}

#[cfg(test)]
#[test]
fn it_holds_every_cpu_that_a_kernel_can_have() {
    let cpus = [0, 63, 64, 1023, 1024, 1919, CORE_LIMIT - 1];
    assert_eq!(Affinity::new(cpus).cpus(), cpus);
}
