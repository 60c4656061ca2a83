//! The word by which writers learn that a rank sleeps.
//!
//! A writer publishes and then reads the bell; a sleeper sets the bell and then looks for frames. Each
//! needs a fence in between, but a fence per frame would cap a ring's rate. So a busy rank *relaxes* its
//! bell, ring writers skip their fence, and the rank pays with one heavy fence when it next sleeps. A
//! rank that sleeps often stays wary, and does not disturb the host's other cores.

use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use headway_sync::atomic::{self, AtomicU32};
use headway_sync::fence::{self, Reach};

/// Writers must fence. Only the owner changes it.
const WARY: u32 = 1;
/// The same, for good: some writer cannot be reached by heavy fences.
const EVER_WARY: u32 = 2;
const ASLEEP: u32 = Sleep::OnFutex as u32 | Sleep::OnSocket as u32;

/// How a sleeper is woken. The owner sets one of these bits, and whoever clears it owes the wake-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sleep {
    /// It sleeps on the bell itself.
    OnFutex = 4,
    /// It sleeps on descriptors, its socket among them.
    OnSocket = 8,
}

/// Zeroed memory is a relaxed bell.
#[derive(Default)]
#[repr(transparent)]
pub struct Bell(AtomicU32);

impl Bell {
    /// After a ring frame: whether the writer must go on to [`ring`](Self::ring).
    #[inline(always)]
    pub fn is_wary(&self) -> bool {
        fence::light();
        self.0.load(Relaxed) != 0
    }

    /// After any change that the owner may wait for. Wakes it if it sleeps on the futex, and returns
    /// `true` if the caller must wake it through its socket.
    pub fn ring(&self) -> bool {
        atomic::fence(SeqCst);
        if self.0.load(Relaxed) & ASLEEP == 0 {
            return false;
        }
        let before = self.0.fetch_and(!ASLEEP, Release);
        if before & Sleep::OnFutex as u32 != 0 {
            headway_sync::futex::wake(&self.0);
        }
        before & Sleep::OnSocket as u32 != 0
    }

    /// Makes ring writers fence for good.
    pub fn insist_on_fences(&self) {
        self.0.fetch_or(EVER_WARY, SeqCst);
    }

    /// Announces a sleep. The owner must then look once more for what it waits for.
    pub fn arm(&self, sleep: Sleep, has_rings: bool) {
        if self.0.fetch_or(WARY | sleep as u32, SeqCst) & WARY == 0 && has_rings {
            fence::heavy(Reach::Host);
        }
        atomic::fence(SeqCst);
    }

    /// Sleeps until the bell is rung, for `limit` at most. It may also return early.
    pub fn sleep(&self, limit: Option<std::time::Duration>) {
        let word = self.0.load(Acquire);
        if word & ASLEEP != 0 {
            headway_sync::futex::wait(&self.0, word, limit);
        }
    }

    pub fn disarm(&self) {
        self.0.fetch_and(!ASLEEP, Acquire);
    }

    /// Lets ring writers skip their fence. The owner must not be armed, and must have heavy fences.
    pub fn relax(&self) {
        self.0.fetch_and(!WARY, Relaxed);
    }
}
