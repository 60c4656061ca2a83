//! Bursts: the frames between two flushes. This decides whether a peer's first frame in one waits for the flush.
//!
//! Frames for many peers can leave in one system call if they all wait. But a program that starts sends and then
//! computes needs them to leave at once. So they wait only where the last bursts were *rounds*: they went to several
//! peers, and their flush followed with no pause.

use std::time::{Duration, Instant};

/// The fewest peers of a round.
const WIDE: u32 = 4;
/// How many narrower bursts may come between two rounds, as those of a reduction do.
const MEMORY: u32 = 32;
/// The trust at which frames wait. Each round earns one.
const TRUSTED: i32 = 2;
/// The most trust, and what a pause costs if frames waited through it. So that happens once in this many rounds at most.
const STAKE: i32 = 32;
/// The time that is no pause: for a burst, and besides for each frame and for each of its KiB.
const SLACK: Duration = Duration::from_micros(30);
const PER_FRAME: Duration = Duration::from_micros(2);
const PER_KIB: Duration = Duration::from_micros(1);

pub(super) struct Burst {
    pub(super) number: u64,
    /// How many peers it has gone to.
    width: u32,
    /// The token of its first endpoint, and of the last round's.
    opener: u64,
    usual_opener: u64,
    /// Whether a first frame waits, and whether the program has paused.
    holds: bool,
    has_paused: bool,
    /// After which time it has, while that is worth a look at the clock.
    deadline: Option<Instant>,
    trust: i32,
    /// What is left of [`MEMORY`].
    memory: u32,
}

impl Burst {
    pub(super) fn new() -> Self {
        let (holds, has_paused, deadline) = (false, false, None);
        Self {
            number: 1,
            width: 0,
            opener: 0,
            usual_opener: 0,
            holds,
            has_paused,
            deadline,
            trust: 0,
            memory: 0,
        }
    }

    /// Notes a frame of `len` bytes, which took its time to write.
    #[inline]
    pub(super) fn add_frame(&mut self, len: usize) {
        if let Some(deadline) = &mut self.deadline {
            *deadline += PER_FRAME + PER_KIB * (len >> 10) as u32;
        }
    }

    /// Notes the first frame for the endpoint of `token`, and tells whether it waits. That needs a way to send in batches.
    #[inline]
    pub(super) fn add_peer(&mut self, token: u64, can_batch: impl FnOnce() -> bool) -> bool {
        self.width += 1;
        if self.width == 1 {
            self.opener = token;
        }
        // A frame that opens a burst with another peer than the last round did may be a lone message.
        let holds = self.trust >= TRUSTED && (self.width > 1 || token == self.usual_opener) && can_batch();
        self.holds |= holds;
        holds
    }

    /// Stops the clock, as for a system call, which is no pause of the program's.
    #[inline]
    pub(super) fn stop_clock(&mut self, now: impl FnOnce() -> Instant) {
        self.has_paused |= self.deadline.take().is_some_and(|deadline| now() > deadline);
    }

    /// Starts the clock, unless it runs or there has been no round lately.
    #[inline]
    pub(super) fn start_clock(&mut self, now: impl FnOnce() -> Instant) {
        if self.memory > 0 && self.deadline.is_none() {
            self.deadline = Some(now() + SLACK);
        }
    }

    /// Ends the burst, if it has begun.
    #[inline]
    pub(super) fn end(&mut self, now: impl FnOnce() -> Instant) {
        if self.width == 0 {
            return;
        }
        self.stop_clock(now);
        let is_wide = self.width >= WIDE;
        self.trust = match (self.has_paused, self.holds) {
            (true, true) => self.trust - STAKE,
            (false, _) if self.memory > 0 => STAKE.min(self.trust + i32::from(is_wide)),
            _ => self.trust.min(0),
        };
        if is_wide {
            (self.memory, self.usual_opener) = (MEMORY, self.opener);
        } else {
            self.memory = self.memory.saturating_sub(1);
        }
        (self.number, self.width, self.holds, self.has_paused) = (self.number + 1, 0, false, false);
    }
}
