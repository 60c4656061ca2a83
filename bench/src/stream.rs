//! Message rate and bandwidth: a window of nonblocking sends one way, then an empty answer.

use std::time::Instant;

use headway_mpi::{Assertions, Communicator};
use serde::Serialize;

use crate::pair::{Batch, Pair};
use crate::times::Times;
use crate::{Result, payload};

const WINDOW: usize = 64;
/// Windows that are timed together.
const RUN: u64 = 32;
/// Large messages get a smaller window, so that the receiver's buffers stay within this.
const WINDOW_BYTES: usize = 32 << 20;

/// How many small messages arrive in a second.
#[derive(Debug, Serialize)]
pub struct Rate {
    /// `ordered`, MPI's default, or `exact`, with wildcards and order waived.
    pub matching: &'static str,
    /// The size of each.
    pub bytes: usize,
    /// The median over runs of windows.
    pub messages_per_second: f64,
}

/// How many bytes arrive in a second.
#[derive(Debug, Serialize)]
pub struct Bandwidth {
    /// The size of each message.
    pub bytes: usize,
    /// The median over runs of windows.
    pub bytes_per_second: f64,
}

pub(crate) fn exact_and_unordered() -> Assertions {
    Assertions::new().no_any_source().no_any_tag().exact_length().allow_overtaking()
}

/// The rates of the ordered path and of that over `exact`. They take turns, so that both meet the same conditions.
pub(crate) fn rates(pair: &Pair, exact: &Communicator) -> Result<[Rate; 2]> {
    let (mut values, mut first) = ([0u64; WINDOW], 0);
    let mut paths = [("ordered", pair.world, Times::new()), ("exact", exact, Times::new())];
    pair.batches(|batch| {
        paths.iter_mut().try_for_each(|(_, over, times)| {
            time_windows(pair, batch, times, |_| {
                first += WINDOW as u64;
                if pair.leads {
                    values.iter_mut().zip(first..).for_each(|(value, number)| *value = number);
                    return send_window(pair, over, values.chunks(1));
                }
                receive_window(pair, over, values.chunks_mut(1))?;
                payload::verdict(
                    values.iter().zip(first..).all(|(&value, number)| value == number),
                    size_of::<u64>(),
                )
            })
        })
    })?;
    Ok(paths.map(|(matching, _, times)| Rate {
        matching,
        bytes: size_of::<u64>(),
        messages_per_second: per_second(WINDOW, &times),
    }))
}

pub(crate) fn bandwidth(pair: &Pair, bytes: usize) -> Result<Bandwidth> {
    let window = (WINDOW_BYTES / bytes.max(1)).clamp(1, WINDOW);
    let count = if pair.leads { 1 } else { window };
    let mut buffers = (0..count).map(|_| payload::buffer(bytes)).collect::<Result<Vec<_>>>()?;
    let mut times = Times::new();
    pair.batches(|batch| {
        if pair.leads {
            payload::fill(&mut buffers[0], batch.number);
        }
        time_windows(pair, batch, &mut times, |iteration| {
            if pair.leads {
                payload::stamp(&mut buffers[0], iteration);
                return send_window(pair, pair.world, std::iter::repeat_n(&buffers[0][..], window));
            }
            receive_window(pair, pair.world, buffers.iter_mut().map(|buffer| &mut buffer[..]))?;
            buffers.iter().try_for_each(|buffer| payload::check_stamp(buffer, iteration))
        })?;
        // Each buffer in turn: all of them would take as long as the batch.
        if pair.leads {
            Ok(())
        } else {
            payload::check_body(&buffers[batch.number as usize % window], batch.number)
        }
    })?;
    Ok(Bandwidth { bytes, bytes_per_second: per_second(window * bytes, &times) })
}

/// Records the mean time of a window in each short run of them, so that the median ignores interruptions.
fn time_windows(
    pair: &Pair,
    batch: Batch,
    times: &mut Times,
    mut window: impl FnMut(u64) -> Result,
) -> Result {
    pair.meet()?;
    // Stamps go on from batch to batch, so that a batch of one window cannot pass on the last one's.
    let end = batch.number + batch.iterations;
    for first in (batch.number..end).step_by(RUN as usize) {
        let (count, start) = (RUN.min(end - first), Instant::now());
        (first..first + count).try_for_each(&mut window)?;
        if batch.counts {
            times.record(start.elapsed() / count as u32);
        }
    }
    Ok(())
}

fn per_second(in_a_window: usize, times: &Times) -> f64 {
    (in_a_window as f64 / times.microseconds(0.5) * 1e6).round()
}

#[inline]
fn send_window<'a, T: headway_mpi::Element>(
    pair: &Pair,
    over: &'a Communicator,
    messages: impl Iterator<Item = &'a [T]>,
) -> Result {
    over.scope(|scope| {
        messages.zip(0..).try_for_each(|(message, tag)| scope.send(message, pair.peer, tag).map(drop))
    })?;
    Ok(pair.await_signal()?)
}

#[inline]
fn receive_window<'a, T: headway_mpi::Element>(
    pair: &Pair,
    over: &'a Communicator,
    buffers: impl Iterator<Item = &'a mut [T]>,
) -> Result {
    over.scope(|scope| {
        buffers.zip(0u32..).try_for_each(|(buffer, tag)| scope.receive(buffer, pair.peer, tag).map(drop))
    })?;
    Ok(pair.signal()?)
}
