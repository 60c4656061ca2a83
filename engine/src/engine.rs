//! The engine of one rank: what it is made of, and how it starts.

use std::sync::{Arc, Mutex, PoisonError};

use crossbeam_utils::CachePadded;
use headway_launch::Job;
use headway_settings::{Row, Settings};
use headway_sync::atomic::AtomicU64;
use headway_sync::{BiasedLock, Inbox};
use headway_transport::{Directory, Doorbell, Network, Peer, Region, Roster, Simulation};

use crate::lane::{Deferred, Lane};
use crate::progress::{Callbacks, Clock, Driver, Helpers, Pacing, Tasks, Watch};
use crate::request::Table;
use crate::trace::Tracer;
use crate::{Contexts, Error, ErrorKind, Member, Result};

/// The ids of the contexts that every rank has from the start, in the order in which they are made.
const WORLD: u32 = 0;
const ALONE: u32 = 2;
pub(crate) const SHUTDOWN: u32 = 4;

/// Where rank 0 publishes [`Engine::crowded`].
const CROWDED: &str = "crowded";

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
    /// Whether receives may be posted without the lane.
    pub(crate) is_plain: bool,
    pub(crate) ignores_assertions: bool,
    pub(crate) reports_placement: bool,
    /// `None` for a rank of a job inside this process.
    pub(crate) job: Option<Job>,
    pub(crate) directory: Arc<Directory>,
    size: u32,
    crowded: bool,
    settings: Mutex<Settings>,
}

struct JobRoster(Job);

fn transport_error(why: headway_launch::LaunchError) -> headway_transport::Error {
    headway_transport::Error(why.to_string())
}

impl Roster for JobRoster {
    fn rank(&self) -> u32 {
        self.0.rank()
    }

    fn size(&self) -> u32 {
        self.0.size()
    }

    fn host_of(&self, rank: u32) -> u32 {
        self.0.host_of(rank)
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<(), headway_transport::Error> {
        self.0.put(key, value).map_err(transport_error)
    }

    fn barrier(&self) -> Result<(), headway_transport::Error> {
        self.0.barrier().map_err(transport_error)
    }

    fn get(&self, key: &str) -> Result<Vec<u8>, headway_transport::Error> {
        self.0.get(key).map_err(transport_error)
    }
}

fn cannot_start(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Start, why)
}

impl Engine {
    /// Joins the job that this process was started in. All its ranks call this together.
    pub fn start(settings: Settings) -> Result<Arc<Self>> {
        let job = Job::join().map_err(cannot_start)?;
        if let Some(launcher) = job.launcher_pid().and_then(|pid| rustix::process::Pid::from_raw(pid as i32))
        {
            // Under Yama this lets the launcher's other children copy to and from here. It fails without Yama.
            let _ = rustix::process::set_ptracer(rustix::process::PTracer::ProcessID(launcher));
        }
        if job.size() > 1 && job.rank() == 0 {
            job.put(CROWDED, &[job.crowded().into()]).map_err(cannot_start)?;
        }
        let network = Network::join(Arc::new(JobRoster(job.clone())), &settings).map_err(cannot_start)?;
        Self::on(network, job.size(), Some(job), settings)
    }

    /// The engines of a simulated job inside this process. With manual progress, one thread can drive
    /// them all, and the run then depends only on the seed.
    pub fn simulated(simulation: &Simulation, settings: &Settings) -> Result<Vec<Arc<Self>>> {
        Self::on_networks(simulation.networks().map_err(cannot_start)?, settings)
    }

    /// The engines of a job whose ranks are all inside this process.
    pub fn on_networks(networks: Vec<Network>, settings: &Settings) -> Result<Vec<Arc<Self>>> {
        let size = networks.len() as u32;
        networks.into_iter().map(|network| Self::on(network, size, None, settings.clone())).collect()
    }

    fn on(network: Network, size: u32, job: Option<Job>, settings: Settings) -> Result<Arc<Self>> {
        let (doorbell, directory) = (network.doorbell().clone(), network.directory().clone());
        let requests = Arc::new(Table::new());
        let first_host = job.as_ref().filter(|_| size > 1).map(|job| job.get(CROWDED));
        let crowded = first_host.transpose().map_err(cannot_start)?.is_some_and(|said| said == [1]);
        let tracer = Tracer::start(&settings, &directory, size, job.as_ref())?;
        let mut lane = Lane::new(network, requests.clone(), size, &settings, tracer);
        let pacing = Pacing::new(settings.wait, job.as_ref().is_none_or(Job::crowded));
        lane.core.planner.is_crowded = pacing.is_crowded;
        for id in [WORLD, ALONE, SHUTDOWN] {
            assert_eq!(lane.core.spaces.add_pair()?, id);
        }
        let engine = Arc::new(Self {
            is_plain: lane.core.is_plain,
            lane: BiasedLock::new(lane),
            requests,
            doorbell,
            polls: CachePadded::default(),
            deferred: Inbox::default(),
            tasks: Tasks::default(),
            callbacks: Callbacks::default(),
            pacing,
            watch: Watch::default(),
            helpers: Helpers::default(),
            clock: Clock::new(&settings),
            ignores_assertions: settings.assertions == headway_settings::Assertions::Ignore,
            reports_placement: settings.report_placement,
            job,
            directory,
            size,
            crowded,
            settings: Mutex::new(settings.clone()),
        });
        engine.set_progress(&settings.progress)?;
        Ok(engine)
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

    /// A number that the peers of one host share.
    pub fn host_of(&self, peer: Peer) -> u32 {
        self.directory.host_of(peer)
    }

    /// Whether the ranks on the job's first host outnumber its cores. All ranks get the same answer.
    pub fn crowded(&self) -> bool {
        self.crowded
    }

    /// The contexts of all the job's ranks. It must be called only once.
    pub fn world(self: &Arc<Self>) -> Contexts {
        self.everybody(WORLD)
    }

    /// The contexts of this rank alone. It must be called only once.
    pub fn alone(self: &Arc<Self>) -> Contexts {
        self.reservation(ALONE).bind(0, Arc::new([Member { peer: Peer(self.rank()), context: ALONE }]))
    }

    pub(crate) fn everybody(self: &Arc<Self>, context: u32) -> Contexts {
        let members = (0..self.size).map(|rank| Member { peer: Peer(rank), context }).collect();
        self.reservation(context).bind(self.rank(), members)
    }

    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Changes `wait` or `progress`, from any thread. On an error the old value stays.
    pub fn set(self: &Arc<Self>, name: &str, value: &str) -> Result<()> {
        let refuse = |why: &dyn std::fmt::Display| Error::new(ErrorKind::Setting, why);
        let mut changed = self.settings();
        let row = Row::named(name).ok().filter(|row| ["wait", "progress"].contains(&row.name));
        let row = row.ok_or_else(|| {
            refuse(&format_args!("{name:?} cannot be set while running: only wait and progress can"))
        })?;
        changed.set(row.name, value).map_err(|why| refuse(&why))?;
        self.with_lane(Driver::Starter, |lane| lane.core.check_running())?;
        if row.name == "wait" {
            self.pacing.set(changed.wait);
            self.settings.lock().unwrap_or_else(PoisonError::into_inner).wait = changed.wait;
            self.attract_attention();
            self.watch.rouse(true);
        } else {
            self.set_progress(&changed.progress)?;
            self.settings.lock().unwrap_or_else(PoisonError::into_inner).progress = changed.progress;
        }
        Ok(())
    }

    /// Lets the transports keep `len` bytes from `start` registered, until [`unpin`](Self::unpin).
    ///
    /// # Safety
    /// The memory must stay mapped until then.
    pub unsafe fn pin(&self, start: *mut u8, len: usize) {
        if len > 0 {
            // SAFETY: the caller's promise.
            self.with_lane(Driver::Starter, |lane| unsafe { lane.network.pin(Region { start, len }) });
        }
    }

    /// Ends a [`pin`](Self::pin).
    pub fn unpin(&self, start: *mut u8, len: usize) {
        if len > 0 {
            self.with_lane(Driver::Starter, |lane| lane.network.unpin(Region { start, len }));
        }
    }
}
