//! Starting and stopping MPI in a process.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use headway_engine::{Contexts, Engine, Peer, Series, Settings};

use crate::error::{Result, error};
use crate::process::Process;
use crate::{Buffering, Communicator, Group};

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
    parent: Option<Communicator>,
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
        let mut settings = Settings::from_env().map_err(|cause| error!(Argument, "{cause}"))?;
        for (name, value) in &self.settings {
            settings.set(name, value).map_err(|cause| error!(Argument, "{cause}"))?;
        }
        if RUNNING.swap(true, Ordering::Acquire) {
            return Err(error!(Other, "MPI is already running in this process; share it, or stop it first"));
        }
        let engine = Engine::start(settings).inspect_err(|_| RUNNING.store(false, Ordering::Release))?;
        let mut mpi = Mpi::over(engine);
        mpi.parent = mpi.world.meet_parent().inspect_err(|_| mpi.abandon())?;
        Ok(mpi)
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
            parent: None,
            stopped: AtomicBool::new(false),
        }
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
        self.parent.as_ref()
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

    /// Stops for good, as `MPI_Finalize` does.
    pub(crate) fn finalize(&self) -> Result {
        let _entered = self.world.team().last_turn();
        self.end(Engine::finalize)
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
