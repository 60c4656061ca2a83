//! The engine of one lane: what it is made of.
//!
//! A rank starts with one, which has all transports and speaks for the rank. That one may open more, each with shared
//! memory of its own, so that threads need not meet. Any of them takes a request of any other.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use crossbeam_utils::CachePadded;
use headway_launch::Job;
use headway_settings::Settings;
use headway_sync::atomic::{AtomicBool, AtomicU64};
use headway_sync::{BiasedLock, Inbox, Watch};
use headway_transport::{Directory, Doorbell, Peer};

use crate::core::{LANES, LaneId, RequestId, Table};
use crate::lane::{Deferred, Lane};
use crate::progress::{Callbacks, Clock, Helpers, Pacing, Roll, Tasks, Visits};

/// One lane's requests, protocols and progress.
pub struct Engine {
    pub(crate) lane: BiasedLock<Lane>,
    /// Threads of all lanes read these two of the first, so they lie apart from all that is written.
    pub(crate) requests: CachePadded<Arc<Table>>,
    pub(crate) lanes: CachePadded<Lanes>,
    pub(crate) visits: Visits,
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

/// An engine's place among those of its rank.
pub struct Lanes {
    pub own: LaneId,
    /// It is set as soon as the engine has its place in memory.
    pub first: OnceLock<Weak<Engine>>,
    /// By number. Only the first engine has any.
    pub further: Box<CachePadded<[OnceLock<Arc<Engine>>; LANES]>>,
    pub roll: Arc<Roll>,
    pub expects_threads: AtomicBool,
    pub most_further: OnceLock<usize>,
    /// Held to open one, and to pass a change of settings on to them.
    pub changing: Mutex<()>,
}

impl Lanes {
    #[inline(never)]
    pub fn new(own: LaneId, roll: Arc<Roll>) -> Self {
        let (first, expects_threads, most_further, changing) = Default::default();
        let further = Box::new(CachePadded::new([const { OnceLock::new() }; LANES]));
        Self { own, first, further, roll, expects_threads, most_further, changing }
    }

    pub fn first(&self) -> Option<Arc<Engine>> {
        self.first.get()?.upgrade()
    }

    pub fn lock(&self) -> MutexGuard<'_, ()> {
        self.changing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An engine of this rank.
pub(crate) enum Held<'a> {
    Near(&'a Engine),
    Far(Arc<Engine>),
}

impl Deref for Held<'_> {
    type Target = Engine;

    #[inline(always)]
    fn deref(&self) -> &Engine {
        match self {
            Self::Near(engine) => engine,
            Self::Far(engine) => engine,
        }
    }
}

impl Engine {
    /// The engine of `lane`, if it is this one or this one has opened it.
    #[inline(always)]
    pub(crate) fn near(&self, lane: LaneId) -> Option<&Self> {
        if lane == self.lanes.own { Some(self) } else { Some(self.lanes.further.get(lane.number())?.get()?) }
    }

    /// The engine whose request `id` is. If there is none, this one finds that `id` is no request.
    #[inline(always)]
    pub(crate) fn keeper(&self, id: RequestId) -> Held<'_> {
        self.near(id.lane()).map_or_else(|| self.far(id.lane()), Held::Near)
    }

    #[cold]
    fn far(&self, lane: LaneId) -> Held<'_> {
        let far = self.lanes.first().and_then(|first| match lane {
            LaneId::FIRST => Some(first),
            _ => first.lanes.further.get(lane.number())?.get().cloned(),
        });
        far.map_or(Held::Near(self), Held::Far)
    }

    /// The rank's first engine. Each context of another lane keeps one of that, and so keeps it alive.
    pub(crate) fn first(&self) -> Held<'_> {
        self.near(LaneId::FIRST).map_or_else(|| self.far(LaneId::FIRST), Held::Near)
    }

    /// This engine, and then those that it has opened.
    pub(crate) fn and_further(&self) -> impl Iterator<Item = &Self> + Clone {
        let further = self.lanes.roll.further().filter_map(|number| self.lanes.further[number].get());
        std::iter::once(self).chain(further.map(|engine| &**engine))
    }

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
