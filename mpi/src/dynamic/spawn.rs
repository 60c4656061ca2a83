//! Starting a new job: its ranks connect, as they start MPI, to a port that is opened for them.

use std::ffi::{OsStr, OsString};
use std::future::poll_fn;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use futures_lite::future::or;
use headway_launch::{Children, SpawnState};

use super::agreement::Goal;
use super::handshake::{self, Card};
use super::work::{Deadline, Stop, Work};
use crate::error::{Result, error};
use crate::startup::Process;
use crate::{Communicator, Request};

/// A program to [spawn](Communicator::spawn), and how many ranks run it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Program(headway_launch::Program);

impl Program {
    /// `command` is a path, or a name to look for in `PATH` and then in the working directory.
    pub fn new(command: impl Into<OsString>, ranks: u32) -> Self {
        Self(headway_launch::Program { ranks, command: command.into(), ..Default::default() })
    }

    /// Adds arguments.
    pub fn arguments(mut self, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.0.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Sets a variable in its environment, which is otherwise the root's.
    pub fn variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.0.environment.push((name.into(), value.into()));
        self
    }

    /// Sets its working directory.
    pub fn directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.0.directory = Some(directory.into());
        self
    }

    /// Looks for the command first in `path`, a list of directories in the form of `PATH`.
    pub fn search(mut self, path: impl AsRef<OsStr>) -> Self {
        let places = std::env::split_paths(&path).map(|folder| folder.join(&self.0.command));
        let found = places.filter_map(|file| std::path::absolute(file).ok()).find(|file| Path::is_file(file));
        self.0.command = found.map_or(self.0.command, Into::into);
        self
    }
}

pub(super) fn processes(programs: &[Program]) -> usize {
    programs.iter().map(|program| program.0.ranks as usize).sum()
}

impl Communicator {
    /// Starts `programs` on the host of `root` as one new job, and returns the intercommunicator with it.
    /// *Collective.* `programs` and `timeout` count only at `root`.
    ///
    /// The new ranks find the other end in [`Mpi::parent`](crate::Mpi::parent).
    pub fn spawn(&self, programs: &[Program], root: usize, timeout: Option<Duration>) -> Result<Self> {
        self.start_spawn(programs, root, timeout)?.wait()
    }

    /// Starts [`spawn`](Self::spawn). Any rank may cancel it, and dropping the request does. A cancelled
    /// spawn leaves no process.
    pub fn start_spawn(
        &self,
        programs: &[Program],
        root: usize,
        timeout: Option<Duration>,
    ) -> Result<Request<Self>> {
        self.spawning(root, || Ok((programs.to_vec(), timeout)), |_| ())?.start()
    }

    /// The work of a spawn. Only the root calls `arguments`, and their error is every rank's. Ranks are
    /// `told` how many processes it asks for.
    pub(crate) fn spawning(
        &self,
        root: usize,
        arguments: impl FnOnce() -> Result<(Vec<Program>, Option<Duration>)>,
        told: impl FnOnce(usize) + Send + 'static,
    ) -> Result<Work<Self>> {
        let goal = || {
            let (programs, timeout) = arguments()?;
            if processes(&programs) == 0 {
                return Err(error!(Argument, "a spawn must start at least one process"));
            }
            Ok(Goal::Spawn(programs, Deadline::after(timeout)))
        };
        let late = error!(Spawn, "the new processes had not started MPI before the time-out");
        Ok(self.agreement(root, goal, told)?.timing_out_with(late))
    }

    /// For the world of a job that has just started: the intercommunicator with the ranks that spawned it.
    pub(crate) fn meet_parent(&self) -> Result<Option<Self>> {
        // The parent accepts once, however often MPI starts here.
        static HAS_ASKED: AtomicBool = AtomicBool::new(false);
        let Some(job) = self.engine().job().filter(|_| !HAS_ASKED.swap(true, Ordering::Relaxed)) else {
            return Ok(None);
        };
        let Some(port) = job.parent().map_err(|why| error!(Other, "{why}"))? else { return Ok(None) };
        let parent = self.connect(&String::from_utf8_lossy(&port), 0, None)?;
        parent.set_name("MPI_COMM_PARENT");
        Ok(Some(parent))
    }
}

/// The root's part: starts the programs, and trades `cards` with them unless `stop` comes first.
pub(super) async fn start(
    process: &Process,
    programs: Vec<Program>,
    cards: &[Card],
    stop: impl Future<Output = Stop>,
) -> Result<Vec<Card>, Stop> {
    let job = process.engine.job().ok_or_else(|| error!(Spawn, "a simulated rank cannot spawn"))?;
    // It stays open until the children are gone: one that found it closed would end the whole job.
    let port = process.ports.open(&process.engine)?;
    let children = job.spawn(programs.into_iter().map(|program| program.0).collect(), port.name.as_bytes());
    let met = handshake::accept(&port.port, cards, or(stop, ended(&children))).await;
    if met.is_ok() {
        children.keep();
    } else {
        children.cancel();
        ended(&children).await;
    }
    met
}

/// Ready when no process is left, with what that means for a spawn that still waits.
async fn ended(children: &Children) -> Stop {
    let cause = poll_fn(|task| match children.state(task.waker()) {
        SpawnState::Starting | SpawnState::Running => Poll::Pending,
        SpawnState::Failed(cause) => Poll::Ready(cause),
        SpawnState::Ended => Poll::Ready("the new processes ended before they had started MPI".to_owned()),
    });
    error!(Spawn, "{}", cause.await).into()
}
