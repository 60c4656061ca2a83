//! How much of a transfer is hidden behind computing.
//!
//! In a step, rank 0 posts a receive, tells its peer to send, computes with no call to the library, and
//! waits. The computing is a fixed amount of work, not of time, so a helper that takes the core shows.

use std::hint::black_box;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::pair::Pair;
use crate::times::Times;
use crate::{Result, payload};

/// After this many steps the transfer and the computing are each timed alone, so that all three medians
/// see the same drift of clock speed and placement.
const STEPS_IN_A_ROUND: u64 = 4;

/// A transfer behind computing. Times are medians unless named otherwise, in microseconds.
#[derive(Debug, Serialize)]
pub struct Overlap {
    /// The progress mode.
    pub progress: &'static str,
    /// How long the computing is meant to take.
    pub compute_us: u64,
    /// The size of the message.
    pub bytes: usize,
    /// How long the computing took alone.
    pub compute_alone_us: f64,
    /// How long the transfer took alone.
    pub transfer_alone_us: f64,
    /// How long a step with both took.
    pub step_us: f64,
    /// The 99.9th percentile of that; with under a thousand samples, the longest.
    pub step_p999_us: f64,
    /// The share of the transfer that the step saved, from 0 to 100.
    pub overlap_percent: f64,
    /// How many steps were timed.
    pub samples: u64,
}

pub(crate) fn measure(
    pair: &Pair,
    progress: &'static str,
    compute: Duration,
    bytes: usize,
) -> Result<Overlap> {
    let work = work_for(compute);
    let mut message = payload::buffer(bytes)?;
    let [mut steps, mut transfers, mut computations] = [(); 3].map(|()| Times::new());
    let mut iteration = 0;
    pair.batches(|batch| {
        if !pair.leads {
            payload::fill(&mut message, batch.number);
        }
        pair.meet()?;
        for _ in 0..batch.iterations {
            let record = |times: &mut Times, time| _ = batch.counts.then(|| times.record(time));
            for _ in 0..STEPS_IN_A_ROUND {
                record(&mut steps, step(pair, &mut message, &mut iteration, work)?);
            }
            record(&mut transfers, step(pair, &mut message, &mut iteration, 0)?);
            if pair.leads {
                record(&mut computations, time_of(work));
            }
            // A peer that has gone to sleep meanwhile would make the next step pay for its waking.
            pair.meet()?;
        }
        if pair.leads { payload::check_body(&message, batch.number) } else { Ok(()) }
    })?;
    let [step_us, transfer_alone_us, compute_alone_us] =
        [&steps, &transfers, &computations].map(|times| times.microseconds(0.5));
    Ok(Overlap {
        progress,
        compute_us: compute.as_micros() as u64,
        bytes,
        compute_alone_us,
        transfer_alone_us,
        step_us,
        step_p999_us: steps.microseconds(0.999),
        overlap_percent: hidden_percent(transfer_alone_us, compute_alone_us, step_us),
        samples: steps.count(),
    })
}

fn step(pair: &Pair, message: &mut [u8], iteration: &mut u64, work: u64) -> Result<Duration> {
    *iteration += 1;
    let start = Instant::now();
    if !pair.leads {
        payload::stamp(message, *iteration);
        pair.await_signal()?;
        pair.world.send(&*message, pair.peer, 0)?;
        return Ok(start.elapsed());
    }
    pair.world.scope(|scope| {
        scope.receive(&mut *message, pair.peer, 0)?;
        pair.signal()?;
        compute(work);
        Ok(())
    })?;
    let time = start.elapsed();
    payload::check_stamp(message, *iteration).map(|()| time)
}

/// A chain of dependent operations in registers, which leaves the memory system to the transfer.
#[inline(never)]
fn compute(work: u64) {
    black_box((0..work).fold(black_box(1u64), |value, _| (value ^ value >> 7).wrapping_mul(0x9e37_79b9)));
}

fn time_of(work: u64) -> Duration {
    let start = Instant::now();
    compute(work);
    start.elapsed()
}

fn work_for(time: Duration) -> u64 {
    const TRIAL: u64 = 50_000;
    let fastest = (0..9).map(|_| time_of(TRIAL)).min().unwrap_or_default().max(Duration::from_nanos(1));
    (TRIAL as f64 * time.div_duration_f64(fastest)) as u64
}

fn hidden_percent(transfer: f64, compute: f64, step: f64) -> f64 {
    (((transfer + compute - step) / transfer).clamp(0.0, 1.0) * 1000.0).round() / 10.0
}

#[test]
fn overlap_is_the_share_of_the_transfer_that_is_saved() {
    let percents = [600.0, 500.0, 525.0, 700.0, 490.0].map(|step| hidden_percent(100.0, 500.0, step));
    assert_eq!(percents, [0.0, 100.0, 75.0, 0.0, 100.0]);
}
