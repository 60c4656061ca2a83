//! Starts and ends jobs, and is a rank's side of PMI 1.1 and PMIx, the protocols by which ranks find each other.
//!
//! This crate knows nothing of messages or transports.
//!
//! Read `pmi` (the protocol's text), then `rank` ([`Job`], which every rank holds), then [`cpus`].
//! `plan` says what a job is to be, and `supervisor` ([`run`]) sees it through. Across hosts, each
//! rank has a supervisor of its own for its `part`.
//! [`Job::spawn`] has a rank do the same for ranks that it adds.

pub mod cpus;
mod descriptors;
mod error;
mod loader;
mod part;
mod pattern;
mod plan;
mod pmi;
mod rank;
mod supervisor;
mod system;

pub use error::LaunchError;
pub use loader::Loader;
pub use part::{Cluster, Layout, slurm_counts};
pub use pattern::Pattern;
pub use plan::{BindTo, Input, Level, Placement, Plan, Program, Streams, Tool};
pub use rank::Job;
pub use supervisor::{Children, SpawnState, hand_over, run, run_part};

/// The variables through which a launcher speaks to its ranks. Those of Headway's own `mpiexec` stay
/// clear of the prefix `HEADWAY_`, which belongs to settings.
mod variables {
    pub const FD: &str = "PMI_FD";
    pub const RANK: &str = "PMI_RANK";
    pub const SIZE: &str = "PMI_SIZE";
    /// The CPUs that `mpiexec` was given.
    pub const CPUS: &str = "MPIEXEC_CPUS";
    /// The cores that `mpiexec` set aside for this rank's progress threads.
    pub const PROGRESS_CORES: &str = "MPIEXEC_PROGRESS_CORES";
    /// How many ranks of the jobs that spawned this one share its host.
    pub const OTHER_RANKS: &str = "MPIEXEC_OTHER_RANKS";
    /// Where to ask for a new PMI socket, and how to know the inherited one: `NAME:SECRET:DESCRIPTOR:INODE`.
    pub const LISTENER: &str = "MPIEXEC_LISTENER";
    /// `SUPERVISOR:ANCESTOR`: the process that passes a rank's PMI on, and that from which the host's ranks descend.
    pub const ANCESTOR: &str = "MPIEXEC_ANCESTOR";
    /// A rank's place among those of its host, and their number: as Hydra and as Open MPI name them.
    pub const LOCAL_RANK: [&str; 2] = ["MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"];
    pub const LOCAL_SIZE: [&str; 2] = ["MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"];
}

/// The exit status that stands for an abort code: its low byte, but never success for a failure.
fn abort_status(code: i32) -> u8 {
    match code as u8 {
        0 if code != 0 => 1,
        status => status,
    }
}

/// How an abort reads after "rank N".
fn aborted(code: i32, reason: &str) -> String {
    let separator = if reason.is_empty() { "" } else { ": " };
    format!("aborted the job with code {code}{separator}{reason}")
}

/// Property tests take the same cases on every run, and write no file.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
