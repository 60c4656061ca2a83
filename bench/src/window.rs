//! One-sided operations, each of which is flushed before the next.

use std::time::Instant;

use headway_mpi::{Communicator, Epoch, Info, Op, WindowMemory};
use serde::Serialize;

use crate::pair::Pair;
use crate::times::Times;
use crate::{Error, Result};

/// So many operations are timed together, since one may take less than a look at the clock.
const RUN: u64 = 32;

/// The time of one operation and its flush.
#[derive(Debug, Serialize)]
pub struct Window {
    /// `allocated` by Headway, or `given` by the program.
    pub memory: &'static str,
    /// `put`, `get`, `fetch_add` or `accumulate`.
    pub operation: &'static str,
    /// How much it moves.
    pub bytes: usize,
    /// The median, in microseconds.
    pub median_us: f64,
    /// How many runs of operations were timed.
    pub samples: u64,
}

/// `both` has the ranks of `pair`.
pub(crate) fn measure(
    pair: &Pair,
    both: &Communicator,
    memory: &'static str,
    operation: &'static str,
    bytes: usize,
) -> Result<Window> {
    let len = bytes / size_of::<u64>();
    let source =
        if memory == "allocated" { WindowMemory::Allocated(len) } else { WindowMemory::Given(vec![0; len]) };
    let window = both.window::<u64>(source, &Info::new())?;
    let (mut times, mut values, mut expected) = (Times::new(), vec![1; len], 0);
    pair.batches(|batch| {
        if !pair.leads {
            return Ok(());
        }
        let is_right = window.lock_all(|epoch| {
            let (mut values, mut is_right) = (&mut values[..], true);
            if operation == "put" {
                expected = batch.number + 1;
                values.fill(expected);
            }
            let mut timed = |once: &mut dyn FnMut() -> headway_mpi::Result| {
                (0..batch.iterations).try_for_each(|_| {
                    let began = Instant::now();
                    (0..RUN).try_for_each(|_| once())?;
                    batch.counts.then(|| times.record(began.elapsed()));
                    Ok::<_, headway_mpi::Error>(())
                })
            };
            match operation {
                "get" => timed(&mut || {
                    values[len - 1] = 1;
                    values = epoch.get(std::mem::take(&mut values), 1, 0)?.wait()?;
                    is_right &= values[len - 1] == 0;
                    Ok(())
                }),
                "fetch_add" => timed(&mut || {
                    is_right &= epoch.fetch_and_op(1, &Op::SUM, 1, 0)? == expected;
                    expected += 1;
                    Ok(())
                }),
                _ => {
                    let values = &*values;
                    expected += if operation == "put" { 0 } else { batch.iterations * RUN };
                    timed(&mut || write(epoch, values, operation == "put"))
                }
            }?;
            Ok(is_right && epoch.load(1, len - 1)? == expected)
        })?;
        if is_right { Ok(()) } else { Err(Error::Payload(bytes)) }
    })
    // The other rank is not on its way to free the window.
    .inspect_err(|_| pair.mpi.abandon())?;
    window.free()?;
    Ok(Window {
        memory,
        operation,
        bytes,
        median_us: times.microseconds(0.5) / RUN as f64,
        samples: times.count(),
    })
}

fn write<'scope>(
    epoch: &'scope Epoch<'scope, '_, u64>,
    values: &'scope [u64],
    is_put: bool,
) -> headway_mpi::Result {
    if is_put { epoch.put(values, 1, 0) } else { epoch.accumulate(values, &Op::SUM, 1, 0) }?;
    epoch.flush(1)
}
