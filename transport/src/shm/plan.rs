//! Choosing how a large message moves.
//!
//! Between two waiting ranks on one host the fastest way differs by machine, by size and even by where
//! the two cores lie. So the receiver times a stream against single copies, uses the better, and now and then tries
//! the other.

use std::time::{Duration, Instant};

use headway_settings::SingleCopy;

use crate::bulk::Trial;
use crate::{Bulk, Effort, Plan, Presence};

/// Below this, a system call costs more than two frames.
const SMALL: usize = 8 << 10;
/// From here on, it is worth waking a sleeping sender to do the copy.
const WORTH_A_WAKE_UP: usize = 1 << 20;
/// Below this, a program that has many messages under way is likely to use each as it comes.
const BEYOND_THE_CACHE: usize = 2 << 20;
/// The fewest messages in one measurement, and the most. Transfers that overlap may end in a bunch, so a
/// measurement ends when none is under way, if that happens in time.
const BLOCK: (u32, u32) = (4, 128);
/// A measurement of fewer than the most messages covers this many bytes, so that it goes round a program's buffers.
const BLOCK_BYTES: f32 = (2 << 20) as f32;
/// By how much one measurement may raise a way's cost: it may have met a page fault or an interrupt.
const RISE: f32 = 1.25;
/// A way that was slower than this many times the best is tried again as soon as one that was just so slow.
const SLOWEST: f32 = 4.0;
/// A way that is twice as slow as the best is tried again after four blocks, in case it was only unlucky.
/// While it keeps losing, that interval is multiplied by four this many times.
const BACK_OFFS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    /// The receiver reads it all.
    Read,
    /// The receiver reads one half while the sender writes the other.
    Split,
    /// It goes through the transport's frames, both sides copying at once.
    Stream,
    /// The sender writes it all.
    Write,
}

/// The ways that are timed: a stream, and single copies.
const WAYS: usize = 2;
/// By what the time of a [`Method::Split`] is multiplied. It ends with half of the bytes in the sender's cache, and
/// the program pays for fetching them.
const FETCHING: f32 = 1.5;

/// How long to wait for a sender's help with `len` bytes: a tenth or so of the time that reading takes.
pub fn patience(len: usize) -> Duration {
    Duration::from_nanos((len / 64).min(20_000) as u64)
}

/// What is known about messages of one power of two in size, in exchanges or outside them.
#[derive(Default)]
struct Class {
    /// Each way's nanoseconds a byte in its last block; 0 before the first.
    costs: [f32; WAYS],
    best: usize,
    /// Blocks since the other was last chosen.
    rested: u32,
    /// How often that has been tried since it was last the best.
    losses: u32,
    current: usize,
    /// Whether this is the first block since the way changed. It does not count: each way leaves the
    /// buffers in other caches, and this block pays for moving them.
    is_settling: bool,
    /// How many blocks have ended.
    blocks: u32,
    block: Block,
}

/// The transfers that make up one measurement of one way.
#[derive(Default)]
struct Block {
    begun: u32,
    ended: u32,
    nanoseconds: f32,
    bytes: f32,
}

impl Class {
    /// The way of the next transfer.
    fn choose(&mut self) -> usize {
        if self.block.begun == 0 && !std::mem::take(&mut self.is_settling) {
            let [stream, copies] = self.costs;
            let best = usize::from(copies > 0.0 && copies < stream);
            let ratio = SLOWEST.min(self.costs[1 - best] / self.costs[best]);
            // The ratio is 0 until single copies have been tried.
            let is_due = stream > 0.0 && self.rested as f32 > (2 << (2 * self.losses)) as f32 * ratio;
            let way = if is_due { 1 - best } else { best };
            (self.rested, self.losses) = match (is_due, std::mem::replace(&mut self.best, best) == best) {
                (_, false) => (0, 0),
                (true, true) => (0, BACK_OFFS.min(self.losses + 1)),
                (false, true) => (self.rested + 1, self.losses),
            };
            self.is_settling = std::mem::replace(&mut self.current, way) != way;
        }
        self.block.begun += 1;
        self.current
    }

    /// Notes the end of a transfer that began when `blocks` had ended.
    fn record(&mut self, blocks: u32, nanoseconds: f32, bytes: f32) {
        if blocks != self.blocks {
            return;
        }
        let block = &mut self.block;
        block.ended += 1;
        block.nanoseconds += nanoseconds;
        block.bytes += bytes;
        if block.ended >= BLOCK.1 || (block.ended >= block.begun.max(BLOCK.0) && block.bytes >= BLOCK_BYTES) {
            let (cost, measured) = (&mut self.costs[self.current], block.nanoseconds / block.bytes);
            if !self.is_settling {
                *cost = if *cost > 0.0 { measured.min(RISE * *cost) } else { measured };
            }
            (self.block, self.blocks) = (Block::default(), blocks.wrapping_add(1));
        }
    }
}

pub struct Planner {
    pub setting: SingleCopy,
    /// Whether ranks share cores. A sender's help then costs a turn on one, and timing says nothing.
    pub is_crowded: bool,
    /// Two for each power of two.
    classes: Vec<Class>,
    /// Transfers overlap, so each is timed from the end of the one before.
    last_end: Option<Instant>,
}

impl Planner {
    pub fn new(setting: SingleCopy, is_crowded: bool) -> Self {
        Self { setting, is_crowded, classes: Vec::new(), last_end: None }
    }

    /// Chooses between a stream and `copies`, for a move that will be timed.
    fn try_out(&mut self, bulk: &Bulk, copies: Method) -> (Method, Trial) {
        let class = 2 * (bulk.len / SMALL).ilog2() as usize + usize::from(bulk.is_exchange);
        self.classes.resize_with(self.classes.len().max(class + 1), Class::default);
        let method = [Method::Stream, copies][self.classes[class].choose()];
        (method, Trial { class, block: self.classes[class].blocks, began: Instant::now() })
    }

    /// The way for `bulk`, from a sender whose program is as `sender` says.
    pub fn choose(&mut self, bulk: &Bulk, sender: Presence) -> Plan {
        let (len, mut trial) = (bulk.len, None);
        let sender_is_idle =
            sender == Presence::Free || (sender == Presence::Asleep && len >= WORTH_A_WAKE_UP);
        let method = match bulk.effort {
            _ if !bulk.is_readable || self.setting == SingleCopy::Never => Method::Stream,
            // The program computes, and the sender has a core with nothing to do.
            Effort::Borrowed if sender_is_idle && len >= SMALL => Method::Write,
            _ if self.is_crowded => Method::Read,
            Effort::Waiting if sender_is_idle && len < SMALL => Method::Stream,
            Effort::Waiting if sender_is_idle => {
                // In an exchange the sender has bytes of its own to read.
                let copies = if bulk.is_exchange { Method::Read } else { Method::Split };
                match self.setting {
                    SingleCopy::Always => copies,
                    _ => {
                        let (method, timed) = self.try_out(bulk, copies);
                        trial = Some(timed);
                        method
                    }
                }
            }
            _ => Method::Read,
        };
        let read = match method {
            Method::Read => len,
            Method::Split => (len / 2).next_multiple_of(4096).min(len),
            Method::Write | Method::Stream => 0,
        };
        Plan {
            read,
            writes: matches!(method, Method::Write | Method::Split),
            backwards: len < BEYOND_THE_CACHE,
            spares_cache: len >= BEYOND_THE_CACHE,
            trial,
        }
    }

    /// Notes that a transfer of `len` bytes has just ended.
    pub fn record(&mut self, plan: Plan, len: usize) {
        let now = Instant::now();
        let last_end = self.last_end.replace(now);
        if let Some(Trial { class, block, began }) = plan.trial {
            let time = (now - last_end.map_or(began, |last| last.max(began))).as_nanos().max(1) as f32;
            self.classes[class].record(block, if plan.writes { FETCHING * time } else { time }, len as f32);
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_cheapest_way_is_used_and_a_change_is_noticed() {
        let mut class = Class::default();
        for (costs, cheapest) in [([3.0, 1.0], 1), ([3.0, 9.0], 0), ([3.0, 2.0], 1)] {
            let mut uses = [0; 2];
            for message in 0..20_000 {
                let candidate = class.choose();
                class.record(class.blocks, costs[candidate], BLOCK_BYTES);
                uses[candidate] += usize::from(message >= 10_000);
            }
            assert!(uses[cheapest] > 9_700, "{uses:?}");
        }
    }

    #[test]
    fn a_way_is_not_charged_for_the_change_to_it() {
        let (mut class, mut uses) = (Class::default(), [0; 2]);
        // The way that each of the program's buffers took last.
        let mut buffers = [1; 64];
        for message in 0..100_000 {
            let candidate = class.choose();
            let has_changed = std::mem::replace(&mut buffers[message % 64], candidate) != candidate;
            class.record(class.blocks, [if has_changed { 3.0 } else { 1.0 }, 1.5][candidate], 32768.0);
            uses[candidate] += 1;
        }
        assert!(uses[0] > 97_000, "{uses:?}");
    }

    #[test]
    fn a_way_whose_transfers_end_in_a_bunch_is_charged_for_all_of_them() {
        let (mut class, mut uses) = (Class::default(), [0; 2]);
        for _ in 0..1000 {
            let window = [(); 8].map(|()| (class.choose(), class.blocks));
            for (at, (candidate, block)) in window.into_iter().enumerate() {
                class.record(block, [if at == 0 { 16.0 } else { 0.01 }, 1.0][candidate], BLOCK_BYTES);
                uses[candidate] += 1;
            }
        }
        assert!(uses[1] > 7_700, "{uses:?}");
    }
}
