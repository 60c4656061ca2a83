//! Internal to Headway: the measurements of `headway bench`.
//!
//! They use only the public Rust API, so a figure is what a user's program gets. This crate knows nothing
//! of Headway's internals, of how ranks are started, or of how figures are shown.
//!
//! Read `plan` (what is measured, and for how long), `pair` (how two ranks keep in step) and `payload`,
//! then any of `latency`, `stream`, `window`, `overlap` and `waiting`.

mod latency;
mod overlap;
mod pair;
mod payload;
mod plan;
mod stream;
mod times;
mod waiting;
mod window;

use headway_mpi::Mpi;
use serde::Serialize;

pub use latency::Latency;
pub use overlap::Overlap;
pub use plan::{Benchmark, Plan, Step};
pub use stream::{Bandwidth, Rate};
pub use waiting::Waiting;
pub use window::Window;

use pair::Pair;

/// Why a measurement failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An operation failed.
    #[error(transparent)]
    Mpi(#[from] headway_mpi::Error),
    /// A message of this many bytes arrived changed.
    #[error(
        "a message of {0} bytes arrived with the wrong contents; this is a fault in Headway or the hardware"
    )]
    Payload(usize),
    /// There is no memory for buffers of this many bytes.
    #[error("there is no memory for {0} bytes of buffers; choose smaller --sizes")]
    Memory(usize),
    /// The job has one rank.
    #[error("this job has one rank, and the benchmarks need two; ask the launcher for `-n 2`, or use none")]
    OneRank,
}

type Result<T = ()> = std::result::Result<T, Error>;

/// All that was measured.
#[derive(Debug, Default, Serialize)]
pub struct Figures {
    /// One for each size.
    pub latency: Vec<Latency>,
    /// One for each kind of matching.
    pub rate: Vec<Rate>,
    /// One for each size.
    pub bandwidth: Vec<Bandwidth>,
    /// One for each source of memory and operation.
    pub window: Vec<Window>,
    /// One for each progress mode and length of computing.
    pub overlap: Vec<Overlap>,
    /// One for each progress mode and wait policy.
    pub waiting: Vec<Waiting>,
}

/// Measures between the first and the last rank, and returns the figures on rank 0. Every rank calls it.
///
/// Before each step, `starting` is told the share of the whole that is done. The progress mode and the wait
/// policy are left as the last step set them.
pub fn run(mpi: &Mpi, plan: &Plan, mut starting: impl FnMut(&Step, f64)) -> Result<Option<Figures>> {
    let world = mpi.world();
    if world.size() < 2 {
        return Err(Error::OneRank);
    }
    let exact = world.duplicate_with(stream::exact_and_unordered())?;
    let both = world.split(Some(Pair::of(mpi, plan.time).is_some().into()), 0)?.expect("it has a color");
    let mut figures = Figures::default();
    let mut done = 0.0;
    for (step, share) in plan.steps() {
        let Some(pair) = Pair::of(mpi, plan.time.mul_f64(share)) else { break };
        starting(&step, done);
        match step {
            Step::Latency(bytes) => figures.latency.push(latency::measure(&pair, bytes)?),
            Step::Rate => figures.rate.extend(stream::rates(&pair, &exact)?),
            Step::Bandwidth(bytes) => figures.bandwidth.push(stream::bandwidth(&pair, bytes)?),
            Step::Window { memory, operation, bytes } => {
                figures.window.push(window::measure(&pair, &both, memory, operation, bytes)?);
            }
            Step::Overlap { progress, compute, bytes } => {
                mpi.set("progress", plan.setting_for(progress))?;
                figures.overlap.push(overlap::measure(&pair, progress, compute, bytes)?);
            }
            Step::Waiting { progress, wait } => {
                mpi.set("progress", plan.setting_for(progress))?;
                mpi.set("wait", wait)?;
                figures.waiting.push(waiting::measure(&pair, progress, wait)?);
            }
        }
        done += share;
    }
    Ok((world.rank() == 0).then_some(figures))
}
