//! Ping-pong with blocking calls.

use std::time::Instant;

use serde::Serialize;

use crate::pair::Pair;
use crate::times::Times;
use crate::{Result, payload};

/// Half the time of a round trip.
#[derive(Debug, Serialize)]
pub struct Latency {
    /// The size of the message each way.
    pub bytes: usize,
    /// The median, in microseconds.
    pub median_us: f64,
    /// The 99th percentile, in microseconds.
    pub p99_us: f64,
    /// How many round trips were timed.
    pub samples: u64,
}

pub(crate) fn measure(pair: &Pair, bytes: usize) -> Result<Latency> {
    let (mut outgoing, mut incoming) = (payload::buffer(bytes)?, payload::buffer(bytes)?);
    let mut times = Times::new();
    pair.batches(|batch| {
        payload::fill(&mut outgoing, batch.number);
        pair.meet()?;
        let mut last_sent = None;
        // One more than are timed, since a round trip runs from one send to the next.
        for iteration in 0..=batch.iterations {
            payload::stamp(&mut outgoing, iteration);
            if pair.leads {
                pair.world.send(&outgoing[..], pair.peer, 0)?;
                // Here the clock is read while the message travels, so it adds nothing to the round trip.
                let now = Instant::now();
                if let Some(last) = last_sent.replace(now).filter(|_| batch.counts) {
                    times.record(now - last);
                }
            }
            pair.world.receive(&mut incoming[..], pair.peer, 0)?;
            if !pair.leads {
                pair.world.send(&outgoing[..], pair.peer, 0)?;
            }
            payload::check_stamp(&incoming, iteration)?;
        }
        payload::check_body(&incoming, batch.number)
    })?;
    let (median_us, p99_us) = (times.microseconds(0.5) / 2.0, times.microseconds(0.99) / 2.0);
    Ok(Latency { bytes, median_us, p99_us, samples: times.count() })
}
