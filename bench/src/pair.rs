//! The two ranks of a measurement, and how they agree on when to stop.

use std::time::{Duration, Instant};

use headway_mpi::{Communicator, Mpi};

use crate::Result;

/// Tags above those of a window of messages.
const ORDER: u32 = 1000;
const SIGNAL: u32 = 1001;

/// A measurement is cut into about this many batches, after each of which whole payloads are checked.
const BATCHES: u32 = 16;

/// One of the two ranks, with the time that it has for one measurement.
pub(crate) struct Pair<'a> {
    pub mpi: &'a Mpi,
    pub world: &'a Communicator,
    pub peer: usize,
    /// Whether this is rank 0, whose clock counts.
    pub leads: bool,
    pub time: Duration,
}

/// A run of iterations with no talk between them but the measured.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    /// Counts the batches of a measurement.
    pub number: u64,
    pub iterations: u64,
    /// False while caches, connections and the batch's length are settling.
    pub counts: bool,
}

impl<'a> Pair<'a> {
    /// The first and the last rank make the pair: under a cluster's launcher they lie on different hosts.
    pub fn of(mpi: &'a Mpi, time: Duration) -> Option<Self> {
        let world = mpi.world();
        let (rank, last) = (world.rank(), world.size() - 1);
        (rank == 0 || rank == last).then(|| Self { mpi, world, peer: last - rank, leads: rank == 0, time })
    }

    /// Runs the same batches on both ranks until the time is up. At least one of them counts.
    pub fn batches(&self, mut run: impl FnMut(Batch) -> Result) -> Result {
        let start = Instant::now();
        let (mut iterations, mut counts, mut counted) = (1, false, false);
        for number in 0.. {
            let mut order =
                [if counted && start.elapsed() >= self.time { 0 } else { iterations }, counts.into()];
            if self.leads {
                self.world.send(&order[..], self.peer, ORDER)?;
            } else {
                self.world.receive(&mut order[..], self.peer, ORDER)?;
            }
            if order[0] == 0 {
                break;
            }
            let began = Instant::now();
            run(Batch { number, iterations: order[0], counts: order[1] != 0 })?;
            counted = counts;
            let short = began.elapsed() < self.time / BATCHES / 2;
            iterations *= if short { 2 } else { 1 };
            counts |= !short && start.elapsed() > self.time / 8;
        }
        Ok(())
    }

    /// Sends the peer an empty message.
    #[inline]
    pub fn signal(&self) -> headway_mpi::Result {
        self.world.send(&[0u8; 0][..], self.peer, SIGNAL)
    }

    /// Waits for the peer's [`signal`](Self::signal).
    #[inline]
    pub fn await_signal(&self) -> headway_mpi::Result {
        self.world.receive(&mut [0u8; 0][..], self.peer, SIGNAL).map(drop)
    }

    /// Returns once both ranks are here, so that neither times the other's preparations.
    pub fn meet(&self) -> headway_mpi::Result {
        self.signal().and_then(|()| self.await_signal())
    }
}
