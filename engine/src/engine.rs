//! The engine of one rank: what it is made of.

use std::sync::{Arc, Mutex, PoisonError};

use crossbeam_utils::CachePadded;
use headway_launch::Job;
use headway_settings::Settings;
use headway_sync::atomic::{AtomicBool, AtomicU64};
use headway_sync::{BiasedLock, Inbox, Watch};
use headway_transport::{Directory, Doorbell, Peer};

use crate::core::Table;
use crate::lane::{Deferred, Lane};
use crate::progress::{Callbacks, Clock, Helpers, Pacing, Tasks};

/// One rank's requests, protocols and progress.
pub struct Engine {
    pub(crate) lane: BiasedLock<Lane>,
    pub(crate) requests: Arc<Table>,
    pub(crate) doorbell: Arc<Doorbell>,
    /// How often the program has polled in a wait or a test. Written in the lane.
    pub(crate) polls: CachePadded<AtomicU64>,
    pub(crate) deferred: Inbox<Deferred>,
    pub(crate) tasks: Tasks,
    pub(crate) callbacks: Callbacks,
    pub(crate) pacing: Pacing,
    pub(crate) watch: Watch,
    pub(crate) helpers: Helpers,
    pub(crate) clock: Clock,
    /// `None` for a rank of a job inside this process.
    pub(crate) job: Option<Job>,
    pub(crate) directory: Arc<Directory>,
    pub(crate) size: u32,
    /// For those who do not take the lane.
    pub(crate) has_stopped: AtomicBool,
    pub(crate) settings: Mutex<Settings>,
}

impl Engine {
    /// This process's rank in its job, which is also its number as a [`Peer`].
    pub fn rank(&self) -> u32 {
        self.directory.me().rank
    }

    /// The number of ranks in the job.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The launcher's job, unless this rank is simulated.
    pub fn job(&self) -> Option<&Job> {
        self.job.as_ref()
    }

    /// Which of the job's programs this process runs.
    pub fn appnum(&self) -> u32 {
        self.job.as_ref().map_or(0, Job::appnum)
    }

    /// The launcher's `MPI_UNIVERSE_SIZE`, if it gives one.
    pub fn universe_size(&self) -> Option<u32> {
        self.job.as_ref()?.universe_size()
    }

    /// A number that the peers of one host share.
    pub fn host_of(&self, peer: Peer) -> u32 {
        self.directory.host_of(peer)
    }

    /// Whether the job is on one host, and outnumbers its cores. All ranks get the same answer.
    pub fn crowded(&self) -> bool {
        self.directory.is_crowded()
    }

    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Ends the whole job with `code`. One line on standard error gives the rank, the code and `reason`.
    pub fn abort(&self, code: i32, reason: &str) -> ! {
        match &self.job {
            Some(job) => job.abort(code, reason),
            None => panic!("rank {} aborted the job with code {code}: {reason}", self.rank()),
        }
    }
}
