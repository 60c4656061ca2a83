//! What is particular to verbs, on a real device. `ci/suites/verbs` runs these where there is one.
//!
//! One thread drives all the ranks of a test, so each test decides who stands still.

mod allocations;
mod frames;
mod links;
mod memory;
mod one_sided;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use headway_settings::Settings;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::*;
use crate::{Card, Flow, LocalRoster};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Seen {
    frames: VecDeque<Vec<u8>>,
    transferred: Vec<u64>,
    completed: Vec<u64>,
    lost: Vec<(Peer, Error)>,
}

impl Sink for Seen {
    fn frame(&mut self, _: Peer, frame: &[u8]) -> Flow {
        self.frames.push_back(frame.to_vec());
        Flow::More
    }

    fn transferred(&mut self, token: u64) {
        self.transferred.push(token);
    }

    fn completed(&mut self, token: u64) {
        self.completed.push(token);
    }

    fn landed(&mut self, _: u64, _: usize) {
        panic!("nothing is ever written");
    }

    fn lost(&mut self, peer: Peer, why: Error) {
        self.lost.push((peer, why));
    }
}

struct Job {
    ranks: Vec<Verbs>,
    seen: Vec<Seen>,
}

impl Job {
    /// A job in which rank 0 is connected to all others.
    fn new(size: usize, given: &[(&str, &str)]) -> Self {
        let mut job = Self::unconnected(size, given);
        (1..size).for_each(|rank| job.connect(rank));
        job.ranks.iter_mut().for_each(|rank| rank.outbox.counts = Default::default());
        job
    }

    fn unconnected(size: usize, given: &[(&str, &str)]) -> Self {
        let mut settings = Settings::from_env().unwrap();
        given.iter().for_each(|(name, value)| settings.set(name, value).unwrap());
        let ranks = LocalRoster::job(vec![0; size]).into_iter().map(|roster| {
            let verbs =
                Verbs::new(Arc::new(Directory::new(roster.clone(), 1, [7; 32])), &settings, true).unwrap();
            Card { secret: [7; 32], verbs: verbs.address(), ..Card::default() }.publish(&*roster).unwrap();
            verbs
        });
        Self { ranks: ranks.collect(), seen: (0..size).map(|_| Seen::default()).collect() }
    }

    fn connect(&mut self, rank: usize) {
        self.ranks[0].monitor(Peer(rank as u32));
        self.until(|job| {
            job.ranks[0]
                .open_endpoint(Peer(rank as u32))
                .and(job.ranks[rank].open_endpoint(Peer(0)))
                .is_some()
        });
    }

    /// Polls all ranks until `done`. It sleeps when nothing moves, so a lost wake-up fails the test.
    fn until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            let polls = self.ranks.iter_mut().zip(&mut self.seen).map(|(rank, seen)| rank.poll(seen));
            if polls.filter(|&moved| moved).count() == 0 {
                let limits = self.ranks.iter_mut().map(|rank| match rank.arm() {
                    Arm::Busy => Duration::ZERO,
                    Arm::Armed(limit) => limit.unwrap_or(PATIENCE),
                });
                let limit = Timespec::try_from(limits.min().unwrap()).unwrap();
                let descriptors = self.ranks.iter().filter_map(Verbs::descriptor);
                let mut asked: Vec<_> =
                    descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
                let _ = poll(&mut asked, Some(&limit));
                self.ranks.iter_mut().for_each(Verbs::disarm);
            }
            assert!(
                start.elapsed() < PATIENCE,
                "stuck; lost: {:?}",
                self.seen.iter().map(|s| &s.lost).collect::<Vec<_>>()
            );
        }
    }

    /// Writes a frame from rank 0.
    fn try_write(&mut self, to: usize, frame: &[u8]) -> Result<Committed, NoRoom> {
        self.ranks[0].reserve(Peer(to as u32), frame.len())?.write_copy_of_slice(frame);
        // SAFETY: it was just reserved and filled.
        Ok(unsafe { self.ranks[0].commit(Peer(to as u32), frame.len()) })
    }

    /// Sends a frame from rank 0 as a blocking send does: with a flush after it.
    fn send(&mut self, to: usize, frame: &[u8]) {
        self.until(|job| job.try_write(to, frame).is_ok());
        self.ranks[0].flush();
    }

    fn receive(&mut self, at: usize) -> Vec<u8> {
        self.until(|job| !job.seen[at].frames.is_empty());
        self.seen[at].frames.pop_front().unwrap()
    }
}
