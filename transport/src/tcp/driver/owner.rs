//! Which thread may enter a ring.

use headway_sync::thread_id;
use rustix::thread::{Pid, gettid};

/// How many polls in a row make a thread the owner if the ring's maker has not polled: more than a
/// helper thread makes in passing.
const CLAIM: u32 = 2000;

pub(super) enum Owner {
    Unclaimed {
        maker: usize,
        last: usize,
        streak: u32,
    },
    Thread {
        id: usize,
        tid: Pid,
    },
    /// The kernel's thread of a polling ring, which works for every thread of the process.
    Kernel,
}

impl Owner {
    /// Nobody yet. The thread `maker`, if any, becomes the owner as soon as it asks.
    pub(super) fn unclaimed(maker: Option<usize>) -> Self {
        Self::Unclaimed { maker: maker.unwrap_or(0), last: 0, streak: 0 }
    }

    /// Whether the calling thread may use the ring. If that makes it the owner, it calls `enable`.
    #[inline]
    pub(super) fn admits_caller(&mut self, enable: impl FnOnce()) -> bool {
        match self {
            Self::Thread { id, .. } => *id == thread_id(),
            Self::Kernel => true,
            Self::Unclaimed { maker, last, streak } => {
                let id = thread_id();
                *streak = if std::mem::replace(last, id) == id { streak.saturating_add(1) } else { 0 };
                let claims = id == *maker || *streak >= CLAIM;
                if claims {
                    enable();
                    *self = Self::Thread { id, tid: gettid() };
                }
                claims
            }
        }
    }

    /// Whether the owner has exited, so that nobody can enter the ring again.
    pub(super) fn has_exited(&self) -> bool {
        let Self::Thread { tid, .. } = self else { return false };
        // SAFETY: signal 0 only asks whether the thread exists.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), tid.as_raw_pid(), 0) != 0 }
    }
}
