//! CPU use while a receive waits for a late sender.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use crate::Result;
use crate::pair::Pair;

/// What one long wait costs.
#[derive(Debug, Serialize)]
pub struct Waiting {
    /// The progress mode.
    pub progress: &'static str,
    /// The wait policy.
    pub wait: &'static str,
    /// How long the receive waited, in microseconds.
    pub waited_us: u64,
    /// The CPU time of all the rank's threads meanwhile, where 100 is one whole core.
    pub cpu_percent: f64,
}

pub(crate) fn measure(pair: &Pair, progress: &'static str, wait: &'static str) -> Result<Waiting> {
    pair.meet()?;
    let (start, cpu_before) = (Instant::now(), cpu_time());
    if pair.leads {
        pair.await_signal()?;
    } else {
        std::thread::sleep(pair.time);
        pair.signal()?;
    }
    let (cpu, waited) = (cpu_time() - cpu_before, start.elapsed());
    let cpu_percent = (cpu.div_duration_f64(waited) * 10_000.0).round() / 100.0;
    Ok(Waiting { progress, wait, waited_us: waited.as_micros() as u64, cpu_percent })
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("CPU time is not negative")
}
