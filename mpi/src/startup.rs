//! Starting and stopping MPI in a process.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use headway_engine::{Assembly, Contexts, Engine, Notice, Peer, Series, Settings};

use crate::error::{Result, error};
use crate::process::Process;
use crate::{Buffering, Communicator, Group, lock};

/// Whether an [`Mpi`] is running. A process is one rank, so it has one engine at a time.
static RUNNING: AtomicBool = AtomicBool::new(false);

/// Starts MPI with the settings in the environment. All ranks of the job must call it.
///
/// A program that no launcher started is a job of one rank.
pub fn init() -> Result<Mpi> {
    Mpi::builder().start()
}

/// Runs `body` with MPI started as by [`init`]. See [`Builder::run`].
pub fn run<T, E: From<crate::Error>>(body: impl FnOnce(&Mpi) -> Result<T, E>) -> Result<T, E> {
    Mpi::builder().run(body)
}

/// MPI, running in this process. Dropping it [stops](Self::stop) it.
///
/// If it is dropped by a panic it is [abandoned](Self::abandon) instead, since the other ranks may be
/// waiting for this one.
#[must_use = "dropping this stops MPI"]
pub struct Mpi {
    world: Communicator,
    alone: Communicator,
    /// It is known once all ranks have assembled.
    parent: OnceLock<Option<Communicator>>,
    /// What is left of a start with no other rank.
    assembly: Mutex<Option<Assembly>>,
    notice: Mutex<Option<Notice>>,
    stopped: AtomicBool,
}

/// Chooses settings before MPI starts. They override the `HEADWAY_*` variables.
///
/// ```
/// use headway_mpi::Mpi;
///
/// for wait in ["sleep", "poll"] {
///     let mpi = Mpi::builder().set("wait", wait).set("unmatched_limit", "8M").start()?;
///     mpi.world().barrier()?;
///     mpi.stop()?;
/// }
/// # Ok::<(), headway_mpi::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    settings: Vec<(String, String)>,
}

impl Builder {
    /// Sets one of the settings that `headway info` lists, such as `progress` to `manual`.
    /// [`start`](Self::start) reports a bad name or value.
    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.settings.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Starts MPI. All ranks of the job must call it. It may start again after it has stopped.
    pub fn start(&self) -> Result<Mpi> {
        let mpi = self.start_with(|settings| Engine::start(settings).map(Mpi::over))?;
        mpi.assemble().inspect_err(|_| mpi.abandon())?;
        Ok(mpi)
    }

    /// Starts MPI for a session, whether or not other ranks ever do.
    pub(crate) fn start_alone(&self) -> Result<Mpi> {
        self.start_with(|settings| {
            let (engine, assembly) = Engine::start_alone(settings)?;
            let mpi = Mpi::over(engine);
            *lock(&mpi.notice) = Some(assembly.notice());
            *lock(&mpi.assembly) = Some(assembly);
            Ok(mpi)
        })
    }

    // Its large frame is not to lie under the meeting with the parent: a thread may have only 32 KiB of stack.
    #[inline(never)]
    fn start_with(&self, start: impl FnOnce(Settings) -> headway_engine::Result<Mpi>) -> Result<Mpi> {
        let mut settings = Settings::from_env().map_err(|cause| error!(Argument, "{cause}"))?;
        for (name, value) in &self.settings {
            settings.set(name, value).map_err(|cause| error!(Argument, "{cause}"))?;
        }
        if RUNNING.swap(true, Ordering::Acquire) {
            return Err(error!(Other, "MPI is already running in this process; share it, or stop it first"));
        }
        Ok(start(settings).inspect_err(|_| RUNNING.store(false, Ordering::Release))?)
    }

    /// Starts MPI, runs `body`, and stops MPI. If `body` fails, MPI is [abandoned](Mpi::abandon), so that a
    /// rank that returns early with an error does not wait for ranks that are waiting for it.
    pub fn run<T, E: From<crate::Error>>(&self, body: impl FnOnce(&Mpi) -> Result<T, E>) -> Result<T, E> {
        let mpi = self.start()?;
        let value = body(&mpi).inspect_err(|_| mpi.abandon())?;
        mpi.stop()?;
        Ok(value)
    }
}

impl Mpi {
    /// A builder with no settings of its own.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn over(engine: Arc<Engine>) -> Self {
        engine.expect_threads(true);
        let own = Peer(engine.rank());
        let (pool, ports, published) = Default::default();
        let process = Arc::new(Process { engine: engine.clone(), pool, ports, published });
        let predefined = |name, contexts: Contexts, peers: Series| {
            let communicator =
                Communicator::intra(process.clone(), contexts, Group::of(peers, Some(own)), None);
            communicator.set_name(name);
            communicator
        };
        Self {
            world: predefined("MPI_COMM_WORLD", engine.world(), Series::even(0, 1, engine.size())),
            alone: predefined("MPI_COMM_SELF", engine.alone(), Series::even(own.0, 1, 1)),
            parent: OnceLock::new(),
            assembly: Mutex::default(),
            notice: Mutex::default(),
            stopped: AtomicBool::new(false),
        }
    }

    /// Waits until all ranks of the job have started, if that is not known yet.
    pub(crate) fn attend_assembly(&self) -> Result {
        let mut held = lock(&self.assembly);
        if let Some(assembly) = held.take() {
            self.engine().attend(assembly)?;
            *lock(&self.notice) = None;
        }
        Ok(())
    }

    /// Lets the ranks that have started reach this one, without waiting for the others.
    pub(crate) fn post_notice(&self) -> Result {
        lock(&self.notice).take().map_or(Ok(()), Notice::post).map_err(|why| error!(Other, "{why}"))
    }

    /// Makes the world ready for use, and meets the parent.
    pub(crate) fn assemble(&self) -> Result {
        self.attend_assembly()?;
        if self.parent.get().is_none() {
            let parent = self.world.meet_parent()?;
            self.parent.get_or_init(|| parent);
        }
        Ok(())
    }

    /// All ranks of the job.
    #[inline]
    pub fn world(&self) -> &Communicator {
        &self.world
    }

    /// This process by itself (`MPI_COMM_SELF`).
    #[inline]
    pub fn alone(&self) -> &Communicator {
        &self.alone
    }

    /// The intercommunicator with the ranks that [spawned](Communicator::spawn) this job, if any did.
    pub fn parent(&self) -> Option<&Communicator> {
        self.parent.get()?.as_ref()
    }

    /// Changes `wait` or `progress` while running, from any thread. After an error the old value stays.
    pub fn set(&self, name: &str, value: &str) -> Result {
        Ok(self.engine().set(name, value)?)
    }

    /// The room for the buffered sends of communicators that have none of their own.
    pub fn buffering(&self) -> Buffering<'_> {
        Buffering { pool: self.world.pools()[1], engine: self.engine() }
    }

    /// Stops MPI once all ranks have called this, and ends Headway's threads.
    ///
    /// Operations that are still unfinished then fail, as does every later use of a communicator. Stopping
    /// again does nothing.
    pub fn stop(&self) -> Result {
        let _entered = self.world.team().last_turn();
        self.end(Engine::stop)
    }

    /// Stops as `MPI_Finalize` does, unless the engine `is_needed` on any rank, and tells whether it goes on.
    /// Some launchers answer a rank no more once it has finalized, so one that `may_start_again` puts that off.
    pub(crate) fn finalize(&self, is_needed: bool, may_start_again: bool) -> Result<bool> {
        let _entered = self.world.team().last_turn();
        let goes_on = self.engine().stop_unless(is_needed);
        if goes_on.as_ref().is_ok_and(|&goes_on| goes_on) {
            return Ok(true);
        }
        let told = self.end(if may_start_again { |_| Ok(()) } else { Engine::finalize });
        goes_on.map_err(Into::into).and(told).map(|()| false)
    }

    /// Stops in order, but waits for no rank that has nothing to do with this one.
    pub(crate) fn stop_alone(&self) {
        let _ = self.end(|engine| {
            engine.stop_alone();
            Ok(())
        });
    }

    /// Stops MPI at once, with no word to the other ranks. The launcher ends the job when this process exits.
    pub fn abandon(&self) {
        let _ = self.end(|engine| {
            engine.abandon();
            Ok(())
        });
    }

    /// Ends every process of the job, this one included, with `code`. One line gives the rank and `reason`.
    pub fn abort(&self, code: i32, reason: &str) -> ! {
        self.engine().abort(code, reason)
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        self.world.engine()
    }

    fn end(&self, how: fn(&Arc<Engine>) -> headway_engine::Result<()>) -> Result {
        if self.stopped.swap(true, Ordering::AcqRel) {
            return Ok(());
        }
        let outcome = how(self.engine());
        self.world.process().published.withdraw_all();
        RUNNING.store(false, Ordering::Release);
        Ok(outcome?)
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.abandon();
        }
        // Whoever wants the error calls `stop`.
        let _ = self.stop();
    }
}

impl fmt::Debug for Mpi {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Mpi").field("world", &self.world).field("stopped", &self.stopped).finish()
    }
}
