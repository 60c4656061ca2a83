//! What a rank needs of its launcher, whichever protocol that speaks.

use std::os::fd::BorrowedFd;

use crate::LaunchError;
use crate::pmi::mapping::Mapping;

/// What a rank learns when it connects.
#[derive(Default)]
pub(super) struct Welcome {
    pub(super) rank: u32,
    /// The host of each rank.
    pub(super) hosts: Mapping,
    /// The launcher's name for the job.
    pub(super) name: String,
    pub(super) appnum: u32,
    /// The process from which the ranks of this host descend.
    pub(super) launcher_pid: Option<u32>,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    /// Headway's `mpiexec`.
    Own,
    /// The launcher to which that has handed the job, reached through a supervisor of Headway's.
    Relayed,
    #[default]
    Other,
}

pub(super) trait Launcher: Send + Sync {
    /// Publishes a value for after the next barrier.
    fn put(&self, key: &str, value: &[u8]) -> Result<(), LaunchError>;
    /// Publishes a value at once.
    fn post(&self, key: &str, value: &[u8]) -> Result<(), LaunchError>;
    /// What was put before the last barrier, by the rank `from` if that is known.
    fn get(&self, from: Option<u32>, key: &str) -> Result<Option<Vec<u8>>, LaunchError>;
    /// The same, or what has been posted so far.
    fn find(&self, from: Option<u32>, key: &str) -> Result<Option<Vec<u8>>, LaunchError>;
    fn barrier(&self) -> Result<(), LaunchError>;
    fn finalize(&self) -> Result<(), LaunchError>;
    /// Asks the launcher to end the job. Headway's own also takes the reason, to put in its one line.
    fn abort(&self, code: i32, reason: Option<&str>) -> Result<(), LaunchError>;
    fn universe_size(&self) -> Option<u32>;

    /// What the spawning rank handed over, if this is a spawned one.
    fn parent(&self) -> Result<Option<Vec<u8>>, LaunchError> {
        Ok(None)
    }

    /// Passes the launcher the standard output and error of a spawned rank, and says whether it took them.
    fn carry_output(&self, _rank: usize, _pipes: [BorrowedFd; 2]) -> bool {
        false
    }
}
