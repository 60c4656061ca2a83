//! How an engine starts, and what can be set while it runs.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex, PoisonError};

use crossbeam_utils::CachePadded;
use headway_launch::Job;
use headway_settings::{Row, Settings};
use headway_sync::{BiasedLock, Inbox, Watch};
use headway_transport::{Assembly, Network, Region, Roster, Simulation};

use crate::core::{Budget, Core, Driver, LARGEST_FETCH, LaneId, Peers, Setup, Table};
use crate::engine::{Engine, Lanes};
use crate::error::{Error, ErrorKind, Result};
use crate::lane::Lane;
use crate::progress::{Callbacks, Clock, Entries, Helpers, Pacing, Tasks, Visits};
use crate::protocols::Protocols;
use crate::status::Status;

struct JobRoster(Job);

fn transport_error(why: headway_launch::LaunchError) -> headway_transport::Error {
    headway_transport::Error(why.to_string())
}

impl Roster for JobRoster {
    fn job(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(self.0.name())
    }

    fn is_crowded(&self) -> bool {
        self.0.crowded()
    }

    fn progress_cores(&self, named: &[usize]) -> Result<Vec<usize>, headway_transport::Error> {
        self.0.progress_cores(named).map_err(transport_error)
    }

    fn rank(&self) -> u32 {
        self.0.rank()
    }

    fn size(&self) -> u32 {
        self.0.size()
    }

    fn host_of(&self, rank: u32) -> u32 {
        self.0.host_of(rank)
    }

    fn ranks_here(&self) -> Vec<u32> {
        self.0.ranks_here()
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<(), headway_transport::Error> {
        self.0.put(key, value).map_err(transport_error)
    }

    fn post(&self, key: &str, value: &[u8]) -> Result<(), headway_transport::Error> {
        self.0.post(key, value).map_err(transport_error)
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

fn join_job() -> Result<Job> {
    let job = Job::join().map_err(cannot_start)?;
    if let Some(launcher) = job.launcher_pid().and_then(|pid| rustix::process::Pid::from_raw(pid as i32)) {
        // Under Yama this lets the launcher's other children copy to and from here. It fails without Yama.
        let _ = rustix::process::set_ptracer(rustix::process::PTracer::ProcessID(launcher));
    }
    Ok(job)
}

#[inline(never)]
fn start_lane(
    mut network: Network,
    setup: &Setup<'_>,
    (budget, requests, own): (Budget, Arc<Table>, LaneId),
    is_crowded: bool,
) -> Result<Box<Lane>> {
    network.tune(setup.settings.single_copy, is_crowded);
    let mut core = Core::new(Peers::new(setup.size, budget), network.directory().clone(), requests, own);
    let mut protocols = Protocols::default();
    protocols.all().try_for_each(|protocol| protocol.start(&mut core, setup))?;
    Ok(Box::new(Lane { network, core, protocols, unpolled: 0, entries: Entries::default() }))
}

impl Engine {
    /// Joins the job that this process was started in. All its ranks call this together.
    pub fn start(settings: Settings) -> Result<Arc<Self>> {
        let job = join_job()?;
        let network = Network::join(Arc::new(JobRoster(job.clone())), &settings).map_err(cannot_start)?;
        Self::on(network, job.size(), Some(job), settings)
    }

    /// Starts with no help from the job's other ranks, which may never start. Before it reaches any,
    /// it must [`attend`](Self::attend) the assembly, or post its [notice](Assembly::notice).
    pub fn start_alone(settings: Settings) -> Result<(Arc<Self>, Assembly)> {
        let job = join_job()?;
        let (network, assembly) =
            Network::open(Arc::new(JobRoster(job.clone())), &settings).map_err(cannot_start)?;
        Ok((Self::on(network, job.size(), Some(job), settings)?, assembly))
    }

    /// Waits until all ranks of the job have started, and makes progress meanwhile.
    pub fn attend(self: &Arc<Self>, assembly: Assembly) -> Result<()> {
        let (engine, id) = (self.clone(), self.start_external()?);
        let attend = move || {
            let outcome =
                assembly.attend(|step| engine.with_lane(Driver::Starter, |lane| step(&mut lane.network)));
            let status = outcome.map_or_else(|why| Status::failed(cannot_start(why)), |()| Status::empty());
            let _ = engine.complete_external(id, status);
        };
        headway_sync::spawn_thread("headway-attend", attend).map_err(cannot_start)?;
        self.wait(id)?.into_result().map(drop)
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
        let engine = Self::assemble(network, size, job, &settings, None)?;
        engine.follow_meters();
        engine.set_progress(&settings.progress)?;
        Ok(engine)
    }

    /// An engine with no threads: a rank's first, or else another `beside` that.
    // A thread may have only 32 KiB of stack. So this is done in two steps, whose large frames lie neither under
    // each other nor under the transports' start-up.
    pub(crate) fn assemble(
        network: Network,
        size: u32,
        job: Option<Job>,
        settings: &Settings,
        beside: Option<(&Arc<Self>, LaneId)>,
    ) -> Result<Arc<Self>> {
        let (requests, roll, own, budget) = match beside {
            Some((first, own)) => {
                let budget = first.with_lane(Driver::Starter, |lane| lane.core.peers.budget.for_lane(size));
                (Arc::clone(&first.requests), first.lanes.roll.clone(), own, budget)
            }
            None => {
                let budget = Budget::new(settings.unmatched_limit, size, LARGEST_FETCH);
                (Table::new(), Arc::default(), LaneId::FIRST, budget)
            }
        };
        // The ranks of a job inside this process are taken to share a CPU.
        let ranks_per_cpu = job.as_ref().map_or(2, Job::ranks_per_cpu);
        let core = (budget, requests, own);
        let lane =
            start_lane(network, &Setup { settings, size, job: job.as_ref() }, core, ranks_per_cpu > 1)?;
        let engine = Self::around(lane, Lanes::new(own, roll), (size, job, ranks_per_cpu), settings);
        engine.lanes.first.get_or_init(|| Arc::downgrade(beside.map_or(&engine, |(first, _)| first)));
        Ok(engine)
    }

    #[inline(never)]
    fn around(
        lane: Box<Lane>,
        lanes: Lanes,
        (size, job, ranks_per_cpu): (u32, Option<Job>, usize),
        settings: &Settings,
    ) -> Arc<Self> {
        let (doorbell, directory) = (lane.network.doorbell().clone(), lane.network.directory().clone());
        let (requests, pacing) = (lane.core.requests.clone(), Pacing::new(settings.wait, ranks_per_cpu));
        let mut engine = Arc::new_uninit();
        Arc::get_mut(&mut engine).expect("it is new").write(Self {
            lane: BiasedLock::new(*lane),
            requests: requests.into(),
            lanes: lanes.into(),
            visits: Visits::default(),
            doorbell,
            polls: CachePadded::default(),
            deferred: Inbox::default(),
            tasks: Tasks::default(),
            callbacks: Callbacks::default(),
            pacing,
            watch: Watch::default(),
            helpers: Helpers::default(),
            clock: Clock::new(settings, ranks_per_cpu),
            job,
            directory,
            size,
            has_stopped: Default::default(),
            settings: Mutex::new(settings.clone()),
        });
        // SAFETY: it has just been written.
        unsafe { engine.assume_init() }
    }

    /// Changes `wait` or `progress`, from any thread. On an error the old value stays.
    pub fn set(self: &Arc<Self>, name: &str, value: &str) -> Result<()> {
        let refuse = |why: &dyn std::fmt::Display| Error::new(ErrorKind::Setting, why);
        let mut changed = self.settings();
        let row = Row::named(name).ok().filter(|row| row.can_change_while_running());
        let row = row.ok_or_else(|| {
            refuse(&format_args!("{name:?} cannot be set while running: only wait and progress can"))
        })?;
        changed.set(row.name, value).map_err(|why| refuse(&why))?;
        self.with_lane(Driver::Starter, |lane| lane.core.check_running())?;
        if row.name == "wait" {
            self.settings.lock().unwrap_or_else(PoisonError::into_inner).wait = changed.wait;
            self.align_lanes(self.lanes.lock());
        } else {
            self.set_progress(&changed.progress)?;
            self.settings.lock().unwrap_or_else(PoisonError::into_inner).progress = changed.progress;
        }
        Ok(())
    }

    /// Starts or stops feeding the [meters](headway_meters), as they now want, and brings their levels up to date.
    pub fn follow_meters(&self) {
        for engine in self.and_further() {
            engine.with_lane(Driver::Starter, |lane| {
                lane.protocols.tagged.follow_meters(&mut lane.core, &mut lane.network);
                lane.serve(Driver::Starter);
            });
        }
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
