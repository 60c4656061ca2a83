//! Choosing how a large message moves.
//!
//! Between two waiting ranks on one host the fastest way differs by machine, by size and even by where
//! the two cores lie. So the receiver times each way, uses the best, and now and then tries the others.

use std::time::{Duration, Instant};

use headway_settings::SingleCopy;

use super::stores::copy_past_cache;
use crate::bulk::Trial;
use crate::{Bulk, Effort, Plan, Presence};

/// Below this, a system call costs more than two frames.
const SMALL: usize = 8 << 10;
/// From here on, it is worth waking a sleeping sender to do the copy.
const WORTH_A_WAKE_UP: usize = 1 << 20;
/// Below this, the program is likely to find a message still in the cache, which timing it cannot tell.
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
    /// The same, and the receiver's stores pass by its cache.
    StreamPastCache,
    /// The sender writes it all.
    Write,
}

const CANDIDATES: [Method; 4] = [Method::Read, Method::Split, Method::Stream, Method::StreamPastCache];

/// How long to wait for a sender's help with `len` bytes: a tenth or so of the time that reading takes.
pub fn patience(len: usize) -> Duration {
    Duration::from_nanos((len / 64).min(20_000) as u64)
}

#[derive(Default)]
struct Record {
    /// Nanoseconds a byte in the last block; 0 before the first.
    cost: f32,
    /// Blocks since it was last chosen.
    rested: u32,
    /// How often it has been tried since it was last the best.
    losses: u32,
}

/// What is known about messages of one power of two in size.
#[derive(Default)]
struct Class {
    records: [Record; CANDIDATES.len()],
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
    fn choose(&mut self, candidates: usize) -> usize {
        if self.block.begun == 0 && !std::mem::take(&mut self.is_settling) {
            let records = &mut self.records[..candidates];
            let known = |at: &usize| records[*at].cost > 0.0;
            let best =
                (0..candidates).filter(known).min_by(|&a, &b| records[a].cost.total_cmp(&records[b].cost));
            let is_due = |record: &Record| match best {
                Some(best) if record.cost > 0.0 => {
                    record.rested as f32
                        > (2 << (2 * record.losses)) as f32 * SLOWEST.min(record.cost / records[best].cost)
                }
                _ => record.rested >= candidates as u32 - 1,
            };
            let next = (self.current + 1) % candidates;
            let way = records.iter().position(is_due).or(best).unwrap_or(next);
            self.is_settling = std::mem::replace(&mut self.current, way) != way;
            records.iter_mut().for_each(|record| record.rested += 1);
            let chosen = &mut records[self.current];
            chosen.losses = if best.is_none_or(|best| best == self.current) || chosen.cost == 0.0 {
                0
            } else {
                BACK_OFFS.min(chosen.losses + 1)
            };
            chosen.rested = 0;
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
            let (cost, measured) = (&mut self.records[self.current].cost, block.nanoseconds / block.bytes);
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
    /// By the logarithm of the size.
    classes: Vec<Class>,
    /// Transfers overlap, so each is timed from the end of the one before.
    last_end: Option<Instant>,
}

impl Planner {
    pub fn new(setting: SingleCopy, is_crowded: bool) -> Self {
        Self { setting, is_crowded, classes: Vec::new(), last_end: None }
    }

    fn class(&mut self, len: usize) -> &mut Class {
        let class = (len / SMALL).max(1).ilog2() as usize;
        self.classes.resize_with(self.classes.len().max(class + 1), Class::default);
        &mut self.classes[class]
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
                let candidates = match self.setting {
                    SingleCopy::Always => 2,
                    _ => 3 + usize::from(len >= BEYOND_THE_CACHE),
                };
                let class = self.class(len);
                trial = Some(Trial { block: class.blocks, began: Instant::now() });
                CANDIDATES[class.choose(candidates)]
            }
            _ => Method::Read,
        };
        let read = match method {
            Method::Read => len,
            Method::Split => (len / 2).next_multiple_of(4096).min(len),
            Method::Write | Method::Stream | Method::StreamPastCache => 0,
        };
        let store = (method == Method::StreamPastCache).then_some(copy_past_cache as _);
        Plan { read, writes: matches!(method, Method::Write | Method::Split), store, trial }
    }

    /// Notes that a transfer of `len` bytes has just ended.
    pub fn record(&mut self, trial: Option<Trial>, len: usize) {
        let now = Instant::now();
        let last_end = self.last_end.replace(now);
        if let Some(Trial { block, began }) = trial {
            let time = now - last_end.map_or(began, |last| last.max(began));
            self.class(len).record(block, time.as_nanos().max(1) as f32, len as f32);
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_cheapest_way_is_used_and_a_change_is_noticed() {
        let mut class = Class::default();
        for (costs, cheapest) in [([3.0, 2.0, 1.0], 2), ([3.0, 2.0, 9.0], 1), ([1.0, 2.0, 9.0], 0)] {
            let mut uses = [0; 3];
            for message in 0..20_000 {
                let candidate = class.choose(3);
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
            let candidate = class.choose(2);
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
            let window = [(); 8].map(|()| (class.choose(2), class.blocks));
            for (at, (candidate, block)) in window.into_iter().enumerate() {
                class.record(block, [if at == 0 { 16.0 } else { 0.01 }, 1.0][candidate], BLOCK_BYTES);
                uses[candidate] += 1;
            }
        }
        assert!(uses[1] > 7_700, "{uses:?}");
    }
}
