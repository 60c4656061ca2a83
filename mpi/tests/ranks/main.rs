//! The public API on any number of ranks. `cargo test` runs this as a job of one rank, and
//! `ci/suites/rust` under `mpiexec`. Arguments choose the cases whose names contain them.

mod collectives;
mod communicators;
mod endings;
mod files;
mod heap;
mod messages;
mod requests;
mod topologies;
mod windows;

use std::time::Duration;

use headway_mpi::{Communicator, ErrorClass, Mpi, Result};

type Case = (&'static str, fn(&Mpi) -> Result);

/// Lists functions with their names.
macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        pub const CASES: &[crate::Case] = &[$((stringify!($case), $case)),*];
    };
}
use cases;

const DEADLINE: Duration = Duration::from_secs(100);

fn main() -> Result {
    std::thread::spawn(|| {
        std::thread::sleep(DEADLINE);
        eprintln!("no result after {DEADLINE:?}");
        std::process::abort();
    });
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let Some(&(_, failure)) = endings::FAILURES.iter().find(|(name, _)| wanted == [*name]) {
        return headway_mpi::run(failure);
    }
    let chosen = |(name, _): &&Case| wanted.is_empty() || wanted.iter().any(|part| name.contains(part));
    let all = [
        messages::CASES,
        requests::CASES,
        communicators::CASES,
        topologies::CASES,
        collectives::CASES,
        windows::CASES,
        files::CASES,
        endings::CASES,
    ];
    // Each case has an MPI of its own, so stopping and starting again is tested throughout.
    for (name, case) in all.into_iter().flatten().filter(chosen) {
        headway_mpi::run(|mpi| {
            if mpi.world().rank() == 0 {
                println!("case {name}");
            }
            case(mpi)
        })?;
    }
    Ok(())
}

/// The ranks before and after this one, round a ring.
fn ring(communicator: &Communicator) -> (usize, usize) {
    let (rank, size) = (communicator.rank(), communicator.size());
    ((rank + size - 1) % size, (rank + 1) % size)
}

#[track_caller]
fn class<T>(result: Result<T>) -> ErrorClass {
    result.err().expect("this call should fail").class()
}

/// More than any transport sends eagerly.
const LARGE: usize = 1 << 20;

fn pattern(seed: usize, len: usize) -> Vec<u8> {
    (0..len).map(|place| ((place + seed) % 251) as u8).collect()
}
