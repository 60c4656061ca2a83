//! What is measured, in which order, and for how long.

use std::fmt;
use std::time::Duration;

const PROGRESS_MODES: [&str; 3] = ["interrupt", "dedicated", "manual"];
const WAIT_POLICIES: [&str; 3] = ["adaptive", "poll", "sleep"];

/// Microseconds of computing, a message that takes a fraction of that to move, and the step's weight.
const OVERLAPS: [(u64, usize, f64); 3] = [(50, 64 << 10, 1.5), (500, 1 << 20, 4.0), (5000, 4 << 20, 10.0)];

const OPERATIONS: [(&str, usize); 4] = [("put", 8), ("get", 8), ("fetch_add", 8), ("accumulate", 64 << 10)];

/// A family of measurements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Benchmark {
    /// Ping-pong over sizes.
    Latency,
    /// Small messages a second.
    Rate,
    /// Bytes a second, over sizes.
    Bandwidth,
    /// One-sided operations.
    Window,
    /// The share of a transfer that computing hides.
    Overlap,
    /// CPU use while waiting.
    Waiting,
}

/// What to measure. All but `dedicated` must be the same on every rank.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Which families.
    pub benchmarks: Vec<Benchmark>,
    /// The sizes for latency and bandwidth, in bytes.
    pub sizes: Vec<usize>,
    /// How long all steps together should take.
    pub time: Duration,
    /// The value of the setting `progress` that gives this rank a dedicated core.
    pub dedicated: String,
}

/// One measurement.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each is one case of the `Benchmark` of its name")]
pub enum Step {
    Latency(usize),
    Rate,
    Bandwidth(usize),
    Window { memory: &'static str, operation: &'static str, bytes: usize },
    Overlap { progress: &'static str, compute: Duration, bytes: usize },
    Waiting { progress: &'static str, wait: &'static str },
}

impl Plan {
    /// Each step with its share of the time. Those that change settings come last.
    pub(crate) fn steps(&self) -> Vec<(Step, f64)> {
        let mut steps = Vec::new();
        let wants = |benchmark| self.benchmarks.contains(&benchmark);
        if wants(Benchmark::Latency) {
            steps.extend(self.sizes.iter().map(|&bytes| (Step::Latency(bytes), 1.0)));
        }
        if wants(Benchmark::Rate) {
            steps.push((Step::Rate, 6.0));
        }
        if wants(Benchmark::Bandwidth) {
            steps.extend(self.sizes.iter().map(|&bytes| (Step::Bandwidth(bytes), 1.0)));
        }
        for memory in ["allocated", "given"].into_iter().filter(|_| wants(Benchmark::Window)) {
            steps.extend(
                OPERATIONS.map(|(operation, bytes)| (Step::Window { memory, operation, bytes }, 1.0)),
            );
        }
        for progress in PROGRESS_MODES.into_iter().filter(|_| wants(Benchmark::Overlap)) {
            steps.extend(OVERLAPS.map(|(microseconds, bytes, weight)| {
                (Step::Overlap { progress, compute: Duration::from_micros(microseconds), bytes }, weight)
            }));
        }
        for progress in PROGRESS_MODES.into_iter().filter(|_| wants(Benchmark::Waiting)) {
            steps.extend(WAIT_POLICIES.map(|wait| (Step::Waiting { progress, wait }, 2.5)));
        }
        let whole: f64 = steps.iter().map(|(_, weight)| weight).sum();
        steps.into_iter().map(|(step, weight)| (step, weight / whole)).collect()
    }

    pub(crate) fn setting_for<'a>(&'a self, progress: &'a str) -> &'a str {
        if progress == "dedicated" { &self.dedicated } else { progress }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Latency(bytes) => write!(out, "latency, {bytes} bytes"),
            Self::Rate => write!(out, "message rate"),
            Self::Bandwidth(bytes) => write!(out, "bandwidth, {bytes} bytes"),
            Self::Window { memory, operation, .. } => write!(out, "window, {memory}, {operation}"),
            Self::Overlap { progress, compute, .. } => write!(out, "overlap, {progress}, {compute:?}"),
            Self::Waiting { progress, wait } => write!(out, "waiting, {progress}, {wait}"),
        }
    }
}
