//! Asymmetric fences: the frequent side pays nothing, and the rare side pays a system call.
//!
//! A [`light`] fence paired with a [`heavy`] one orders as two sequentially consistent fences do.

#[cfg(not(loom))]
use rustix::thread::{MembarrierCommand, membarrier};

use crate::atomic::Ordering::SeqCst;

/// Whose light fences a heavy fence pairs with.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    /// The threads of this process.
    Process,
    /// The threads of every process on this host that has enabled this reach.
    Host,
}

/// Prepares this process for `reach`. Without a `true` here, both sides need real fences.
///
/// It takes microseconds while the process has one thread, and milliseconds later.
pub fn enable(reach: Reach) -> bool {
    #[cfg(loom)]
    return matches!(reach, Reach::Process | Reach::Host);
    #[cfg(not(loom))]
    membarrier(match reach {
        Reach::Process => MembarrierCommand::RegisterPrivateExpedited,
        Reach::Host => MembarrierCommand::RegisterGlobalExpedited,
    })
    .is_ok()
}

/// The frequent side's fence.
#[inline(always)]
pub fn light() {
    #[cfg(loom)]
    crate::atomic::fence(SeqCst);
    #[cfg(not(loom))]
    crate::atomic::compiler_fence(SeqCst);
}

/// The rare side's fence. `reach` must have been enabled.
pub fn heavy(reach: Reach) {
    crate::atomic::fence(SeqCst);
    #[cfg(loom)]
    let _ = reach;
    #[cfg(not(loom))]
    {
        let command = match reach {
            Reach::Process => MembarrierCommand::PrivateExpedited,
            Reach::Host => MembarrierCommand::GlobalExpedited,
        };
        if membarrier(command).is_err() {
            // The program has sandboxed itself since `enable`. A store buffer drains in microseconds.
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
}
