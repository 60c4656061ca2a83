//! Which ranks of a host are alive. Finding that out costs a rank the same for any number of them.
//!
//! Each rank that looks for the dead notes when it did, and tests the ranks after it up to the first that has
//! lately done the same. It marks those that it finds dead, and counts them. So the others have one word to read.

use crossbeam_utils::CachePadded;
use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};
use headway_sync::atomic::{AtomicU32, AtomicU64};
use rustix::time::{ClockId, clock_gettime};

use super::layout::{Layout, STATUS};
use super::waiters::Waiters;

/// For how many milliseconds after a look a rank is trusted to look again, at least and at most. In between it
/// goes by the time since its last look, since the ranks of a crowded host look less often.
const TRUST: (u64, u64) = (1000, 2400);

/// How far a rank has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    /// Its home has no memory yet, and must not be touched.
    Starting,
    /// It holds its byte's lock.
    Running,
    Closed,
    /// It left without closing.
    Abandoned,
}

/// What is known of a rank even before it starts. Zeroed memory is a valid status.
#[repr(C)]
pub struct Status {
    /// The writers that wait for its start, or for room.
    pub waiters: Waiters,
    /// A [`Life`]. The owner's start publishes its header, and `process`.
    life: AtomicU32,
    /// A number that the owner shares only with endpoints in its own process.
    pub process: AtomicU64,
    /// When it last looked for the dead, by [`now`].
    looked: AtomicU64,
    /// For how long after that it is trusted.
    trust: AtomicU64,
}

/// What comes before the statuses.
#[repr(C)]
pub struct Preamble {
    layout: Layout,
    /// Counts the ranks that have closed or left, and the guests that have been refused.
    endings: CachePadded<AtomicU32>,
}

const _: () = assert!(size_of::<Status>() <= STATUS && size_of::<Preamble>() <= STATUS);

/// Milliseconds, by a clock that the processes of a host share.
pub fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

impl Preamble {
    /// It changes after each ending.
    pub fn endings(&self) -> u32 {
        self.endings.load(Acquire)
    }

    pub fn note_ending(&self) {
        self.endings.fetch_add(1, Release);
    }

    /// Moves a rank that is running on to `life`.
    pub fn end(&self, status: &Status, life: Life) {
        if status.life.compare_exchange(Life::Running as u32, life as u32, Release, Relaxed).is_ok() {
            self.note_ending();
        }
    }

    /// Tests `wards` in turn, until one is alive and can be trusted with the rest.
    pub fn look_after<'a>(
        &self,
        wards: impl Iterator<Item = (usize, &'a Status)>,
        now: u64,
        mut is_alive: impl FnMut(usize) -> bool,
    ) {
        for (index, status) in wards.filter(|(_, status)| status.life() == Life::Running) {
            if !is_alive(index) {
                self.end(status, Life::Abandoned);
            } else if now.abs_diff(status.looked.load(Relaxed)) < status.trust.load(Relaxed) {
                break;
            }
        }
    }
}

impl Status {
    pub fn life(&self) -> Life {
        [Life::Starting, Life::Running, Life::Closed, Life::Abandoned][self.life.load(Acquire) as usize % 4]
    }

    /// The owner must then wake its [`waiters`](Self::waiters).
    pub fn start(&self, process: u64) {
        self.process.store(process, Relaxed);
        self.note_look(now());
        self.life.store(Life::Running as u32, Release);
    }

    pub fn note_look(&self, now: u64) {
        let interval = now.abs_diff(self.looked.swap(now, Relaxed));
        self.trust.store((interval + interval / 2).clamp(TRUST.0, TRUST.1), Relaxed);
    }
}

#[cfg(all(test, not(loom)))]
#[test]
fn a_rank_tests_its_wards_up_to_the_first_that_looks_itself() {
    // SAFETY: zeroed memory is valid for both.
    let (preamble, all): (Preamble, [Status; 7]) = unsafe { std::mem::zeroed() };
    all[1..].iter().for_each(|status| status.start(0));
    preamble.end(&all[1], Life::Closed);
    let later = now() + TRUST.1;
    [3, 6].into_iter().for_each(|index| all[index].note_look(later));
    // As on a crowded host.
    [later - 3100, later - 1500].into_iter().for_each(|time| all[5].note_look(time));
    let (endings, mut tested) = (preamble.endings(), Vec::new());
    preamble.look_after(all.iter().enumerate(), later, |index| {
        tested.push(index);
        index != 3
    });
    assert_eq!((tested, all[3].life(), preamble.endings()), (vec![2, 3, 4, 5], Life::Abandoned, endings + 1));
}
