//! The receiving end, in the lane.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, PoisonError};

use headway_transport::Buffer;

use super::frame::{Frame, Pairing, Run, SendName};
use super::marks::Marks;
use crate::core::{Core, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::status::Status;

/// What the program's threads may ask without the lane.
pub struct Arrivals {
    pub marks: Marks,
    has_failed: AtomicBool,
    /// Why the partitions that are missing from this round will stay so.
    failure: Mutex<Option<Error>>,
}

impl Arrivals {
    pub fn new(partitions: u32) -> Result<Self> {
        Ok(Self { marks: Marks::new(partitions)?, has_failed: false.into(), failure: Mutex::new(None) })
    }

    pub fn failure(&self) -> Option<Error> {
        let locked = || self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone();
        self.has_failed.load(Acquire).then(locked).flatten()
    }

    fn set_failure(&self, failure: Option<Error>) {
        let has_failed = failure.is_some();
        if has_failed || self.has_failed.load(Acquire) {
            *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = failure;
            self.has_failed.store(has_failed, Release);
        }
    }
}

pub struct Receiver {
    pub pairing: Pairing,
    pub buffer: Buffer,
    /// For each partition, how much of it has arrived in this round.
    pub filled: Vec<usize>,
    pub arrivals: Arc<Arrivals>,
    pub round: Option<Round>,
    /// Whether the program has freed it, so that it goes when its round ends.
    pub is_freed: bool,
}

pub struct Round {
    request: Request,
    /// How many partitions the sender has and the bytes of each, once it has told.
    shape: Option<(u32, usize)>,
    /// How many of those have been heard of.
    heard: u32,
    /// The bulk moves under way.
    moves: usize,
    is_cut_off: bool,
    failure: Option<Error>,
}

impl Receiver {
    /// Starts a round of the end `id`.
    pub fn begin(&mut self, core: &mut Core, id: u64, request: Request) {
        self.filled.fill(0);
        self.arrivals.marks.clear();
        self.arrivals.set_failure(None);
        self.round =
            Some(Round { request, shape: None, heard: 0, moves: 0, is_cut_off: false, failure: None });
        let Pairing { peer, contexts: (_, context), tag, serial, .. } = self.pairing;
        core.post(peer, Frame::Clear(SendName { context, tag, serial }, id).encode());
    }

    /// Takes note of a `run`, and gives the bytes of the buffer that it is for. `None` if it cannot be true.
    pub fn hear(&mut self, run: &Run) -> Option<Range<usize>> {
        let round = self.round.as_mut()?;
        round.heard =
            round.heard.checked_add(run.partitions.len() as u32).filter(|&heard| heard <= run.all)?;
        let (Range { start, end }, room) = (run.bytes(), self.buffer.len());
        (*round.shape.get_or_insert((run.all, run.each)) == (run.all, run.each))
            .then(|| start.min(room)..end.min(room))
    }

    /// The bytes of `run` are in the buffer: marks each partition that is whole now.
    pub fn fill(&mut self, run: &Run) {
        let partitions = self.filled.len();
        // With no bytes to go by, a partition stands for its share of the whole.
        let (Range { start, end }, each) = match self.buffer.len() / partitions {
            0 => (Run { each: partitions, ..run.clone() }.bytes(), run.all as usize),
            each => (run.bytes(), each),
        };
        for partition in start / each..end.div_ceil(each).min(partitions) {
            let filled = &mut self.filled[partition];
            *filled += end.min((partition + 1) * each) - start.max(partition * each);
            if *filled == each {
                self.arrivals.marks.set(partition as u32..partition as u32 + 1, drop);
            }
        }
    }

    /// Notes that the round fails.
    pub fn fail(&mut self, why: Error) {
        if let Some(round) = self.round.as_mut().filter(|round| round.failure.is_none()) {
            self.arrivals.set_failure(Some(round.failure.insert(why).clone()));
        }
    }

    /// The sender cannot be reached, so the round ends as soon as its moves have.
    pub fn cut_off(&mut self, why: &Error) {
        self.fail(why.clone());
        self.round.iter_mut().for_each(|round| round.is_cut_off = true);
    }

    pub fn on_pull(&mut self) {
        self.round.iter_mut().for_each(|round| round.moves += 1);
    }

    pub fn on_moved(&mut self, run: &Run, outcome: Result<()>) {
        self.round.iter_mut().for_each(|round| round.moves -= 1);
        match outcome {
            Ok(()) => self.fill(run),
            Err(why) => self.fail(why),
        }
    }

    /// Ends the round if nothing more is to come.
    pub fn advance(&mut self, core: &mut Core) {
        let is_over = |round: &mut Round| {
            round.moves == 0 && (round.is_cut_off || round.shape.is_some_and(|(all, _)| round.heard == all))
        };
        let Some(Round { request, shape, failure, .. }) = self.round.take_if(is_over) else { return };
        let (len, room) = (shape.map_or(0, |(all, each)| all as usize * each), self.buffer.len());
        if failure.is_none() {
            // A shorter send leaves some unfilled.
            self.arrivals.marks.set(0..self.filled.len() as u32, drop);
        }
        let Pairing { rank, tag, .. } = self.pairing;
        let truncated = || {
            let message = format_args!(
                "the partitioned send of rank {rank} has {len} bytes, and its receive only {room}"
            );
            (len > room).then(|| Error::new(ErrorKind::Truncated, message))
        };
        let error = failure.or_else(truncated);
        request.set_status(Status { source: rank, tag, bytes: len.min(room), error, ..Status::empty() });
        core.complete(request);
    }

    /// Its line in the hang report.
    pub fn report(&self) -> Option<String> {
        let (round, all) = (self.round.as_ref()?, self.filled.len() as u32);
        let missing = (0..all).filter(|&partition| !self.arrivals.marks.is_set(partition)).count();
        let cause = if round.heard == 0 { ", and no partitioned send has marked any ready" } else { "" };
        let pairing = &self.pairing;
        Some(format!(
            "waits in a partitioned receive from {pairing}: {missing} of its {all} partitions have not arrived{cause}"
        ))
    }
}
