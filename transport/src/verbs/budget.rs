//! Divides the locked-memory limit among slots, the driver's queues and the program's memory.

use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};

use super::slots::SLOT;

/// What to do when memory cannot be locked.
pub const MORE_LOCKED_MEMORY: &str =
    "raise the locked-memory limit (ulimit -l unlimited; under Slurm, LimitMEMLOCK=infinity for slurmd)";

/// The fewest slots for sending that Headway starts with, and the most. There are twice as many for receiving.
pub const FEWEST_SLOTS: usize = 2;
const MOST_SLOTS: usize = 256;

/// The depths of a send queue that are asked for.
const SHALLOWEST: usize = 8;
const DEEPEST: usize = 128;

/// What mlx5, which takes the most, locks for each place in a send queue.
const REQUEST: usize = 512;

/// What it locks in the completion and receive queues for each slot for sending, at most.
const BESIDE_A_SLOT: usize = 2048;

/// How many bytes this process may lock, if there is a limit.
pub fn locked_memory_limit() -> Option<usize> {
    let exempt = capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::IPC_LOCK));
    getrlimit(Resource::Memlock).current.filter(|_| !exempt).map(|bytes| bytes as usize)
}

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The most slots for sending.
    pub slots: usize,
    /// The depth of each send queue.
    pub depth: usize,
    /// The most bytes of all registrations, the slots' among them. The rest stays free for connections to come.
    pub registrations: usize,
}

impl Budget {
    /// For a process that may come to have so many queue `pairs`.
    pub fn new(limit: Option<usize>, pairs: usize) -> Self {
        let Some(limit) = limit else {
            return Self { slots: MOST_SLOTS, depth: DEEPEST, registrations: usize::MAX };
        };
        let affordable = limit / 4 / pairs.max(1) / REQUEST;
        let depth = 1 << affordable.clamp(SHALLOWEST, DEEPEST).ilog2();
        let each = (depth * REQUEST).max(rustix::param::page_size());
        // Some stays even in a small job, for the peers of other jobs.
        let for_pairs = pairs.saturating_mul(each).clamp(limit / 8, limit / 2);
        let for_slots = (limit / 2).min((limit - for_pairs) / 3 * 2);
        let slots = (for_slots / (3 * SLOT + BESIDE_A_SLOT)).clamp(FEWEST_SLOTS, MOST_SLOTS);
        Self { slots, depth, registrations: (limit - for_pairs).saturating_sub(slots * BESIDE_A_SLOT) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registrations_leave_room_for_every_queue_pair() {
        let page = rustix::param::page_size();
        for (limit, pairs) in [(256 * page, 2), (256 * page, 64), (2048 * page, 64), (2048 * page, 1000)] {
            let Budget { slots, depth, registrations } = Budget::new(Some(limit), pairs);
            assert!(registrations + pairs * (depth * REQUEST).max(page) <= limit, "{limit} for {pairs}");
            assert!(slots * 3 * SLOT < registrations);
        }
        assert_eq!(Budget::new(Some(8 << 20), 2).depth, DEEPEST);
        assert_eq!(Budget::new(Some(0), 100_000).depth, SHALLOWEST);
    }
}
