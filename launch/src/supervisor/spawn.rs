//! Supervises spawned ranks from a thread of the rank that spawned them.
//!
//! No cluster's launcher can be relied on to spawn, and a lone program has none, so the rank does it
//! itself. As a guest in its process it takes over no signal and reaps only its own children.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::failure::Failure;
use super::family;
use super::prepare::Prepared;
use super::signals::{self, Mask};
use super::start::{Outputs, Source, Starter};
use super::world::{News, World};
use crate::{Plan, cpus};

/// The longest greeting, which must fit a PMI reply in hexadecimal.
const MAX_GREETING: usize = 2000;

/// How many spawns of this process have not ended.
static UNDER_WAY: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

/// What the supervising thread needs of the spawning rank.
pub(crate) trait Parent: Send + 'static {
    /// Where spawned ranks may run.
    fn cpus(&self) -> Vec<usize>;
    /// The standard output and error of a spawned rank.
    fn output(&self, rank: usize) -> io::Result<Outputs>;
    fn end_job(&self, status: u8, cause: &str) -> !;
}

/// How far a spawn has come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum SpawnState {
    /// Not every rank has come to its first barrier. A failure now is the spawn's alone.
    #[default]
    Starting,
    /// Every rank has. A failure now ends the whole job, as any rank's does.
    Running,
    /// The spawn failed while starting, for this reason, and no process of it is left.
    Failed(String),
    /// The ranks have finished or were cancelled, and no process of them is left.
    Ended,
}

/// The ranks of one spawn. Dropping it cancels them, unless they are [kept](Self::keep).
pub struct Children {
    shared: Arc<Mutex<Shared>>,
    kept: bool,
}

#[derive(Default)]
struct Shared {
    state: SpawnState,
    waker: Option<Waker>,
    /// Written to, and dropped, to cancel.
    leash: Option<PipeWriter>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Children {
    /// The state now. `waker` is woken when it next changes.
    pub fn state(&self, waker: &Waker) -> SpawnState {
        let mut shared = lock(&self.shared);
        shared.waker = Some(waker.clone());
        shared.state.clone()
    }

    /// Kills the ranks and what they have started. Whatever they do from now on does not fail the job.
    pub fn cancel(&self) {
        // A fork may hold a copy of the pipe, so closing it is not enough. The reader outlives this end.
        let _ = lock(&self.shared).leash.take().map(|leash| rustix::io::write(leash, &[0]));
    }

    /// Lets the ranks run to their own end.
    pub fn keep(mut self) {
        self.kept = true;
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        if !self.kept {
            self.cancel();
        }
    }
}

pub(crate) fn spawn(plan: Plan, greeting: Vec<u8>, parent: impl Parent) -> Children {
    let shared = Arc::new(Mutex::default());
    let start = |(cancelled, leash)| {
        let mut spawn = Spawn::new(shared.clone(), cancelled, leash);
        headway_sync::spawn_thread("headway-spawn", move || spawn.supervise(&plan, &greeting, &parent))
    };
    if let Err(error) = io::pipe().and_then(start) {
        lock(&shared).state = SpawnState::Failed(Failure::from(error).cause);
    }
    Children { shared, kept: false }
}

/// Sleeps until every spawn of this process has ended.
pub(crate) fn wait_for_spawned() {
    drop(UNDER_WAY.1.wait_while(lock(&UNDER_WAY.0), |count| *count > 0));
}

struct Spawn {
    shared: Arc<Mutex<Shared>>,
    cancelled: PipeReader,
    /// `None` until the plan has been checked.
    world: Option<World>,
    /// For each rank, a pipe that reaches its end when the rank has exited.
    exits: Vec<PipeReader>,
    /// The state to take when no process is left.
    outcome: SpawnState,
}

impl Spawn {
    fn new(shared: Arc<Mutex<Shared>>, cancelled: PipeReader, leash: PipeWriter) -> Self {
        *lock(&UNDER_WAY.0) += 1;
        lock(&shared).leash = Some(leash);
        let outcome = SpawnState::Failed("the thread that starts the ranks ended early".into());
        Self { shared, cancelled, world: None, exits: Vec::new(), outcome }
    }

    fn supervise(&mut self, plan: &Plan, greeting: &[u8], parent: &impl Parent) {
        let result = self.start(plan, greeting, parent).and_then(|()| self.event_loop());
        let running = lock(&self.shared).state == SpawnState::Running;
        self.outcome = match result {
            Err(_) if self.is_cancelled() => SpawnState::Ended,
            Err(failure) if running => {
                self.kill();
                parent.end_job(failure.status, &failure.cause)
            }
            Err(failure) => SpawnState::Failed(failure.cause),
            Ok(()) if running || self.is_cancelled() => SpawnState::Ended,
            Ok(()) => SpawnState::Failed("the spawned program exited without calling MPI_Init".into()),
        };
    }

    fn start(&mut self, plan: &Plan, greeting: &[u8], parent: &impl Parent) -> Result<(), Failure> {
        if greeting.len() > MAX_GREETING {
            return Err(Failure::new(1, format!("a spawn's greeting is limited to {MAX_GREETING} bytes")));
        }
        // The ranks inherit this thread's mask. If it cannot be widened they share the spawning rank's.
        let _ = cpus::bind_thread(&parent.cpus());
        let job = Prepared::new(plan, None)?;
        let world = self.world.insert(World::new(&job, Some(greeting))?);
        let starter = Starter::new(&job, Mask::of_none(), &world.listener)?;
        for rank in job.ranks.iter().take_while(|_| lock(&self.shared).leash.is_some()) {
            let streams = parent.output(rank.part.rank).map(|outputs| (Source::Null, outputs));
            let (pid, socket) = starter.start(&job, rank, streams)?;
            world.add(pid, socket);
            self.exits.push(exit_pipe(pid)?);
        }
        Ok(())
    }

    /// Returns when the ranks have ended, or one has failed, or they are cancelled.
    fn event_loop(&mut self) -> Result<(), Failure> {
        let Self { world: Some(world), shared, exits, cancelled, .. } = self else { return Ok(()) };
        while world.count_running() > 0 && lock(shared).leash.is_some() {
            for (rank, pid, exited) in wait(world, exits, cancelled)? {
                for news in world.serve(rank) {
                    match news {
                        News::Assembled => publish(shared, SpawnState::Running),
                        News::Failed(failure) => return Err(failure),
                        News::Pipes { .. } | News::Waits => {}
                    }
                }
                if exited {
                    // A program that ignores SIGCHLD, or reaps any child, leaves no status to judge.
                    let status = family::reap(Some(pid)).map(|(_, status)| status).unwrap_or_default();
                    world.exited(rank, status).map_or(Ok(()), Err)?;
                }
            }
            world.reconnect();
        }
        Ok(())
    }

    fn is_cancelled(&self) -> bool {
        lock(&self.shared).leash.is_none()
    }

    fn kill(&self) {
        let ranks = Vec::from_iter(self.world.iter().flat_map(World::running).map(|(_, pid)| pid));
        if !ranks.is_empty() {
            family::with_descendants(ranks.clone(), &[])
                .into_iter()
                .for_each(|pid| signals::send(pid, libc::SIGKILL));
        }
        for pid in ranks {
            let _ = waitid(WaitId::Pid(pid), WaitIdOptions::EXITED);
        }
    }
}

impl Drop for Spawn {
    fn drop(&mut self) {
        self.kill();
        lock(&self.shared).leash = None;
        publish(&self.shared, self.outcome.clone());
        *lock(&UNDER_WAY.0) -= 1;
        UNDER_WAY.1.notify_all();
    }
}

fn publish(shared: &Mutex<Shared>, state: SpawnState) {
    let mut shared = lock(shared);
    shared.state = state;
    let waker = shared.waker.take();
    drop(shared);
    waker.into_iter().for_each(Waker::wake);
}

/// Sleeps until something happens. Returns the ranks that it happened to, and whether each has exited.
fn wait(world: &World, exits: &[PipeReader], cancelled: &PipeReader) -> io::Result<Vec<(usize, Pid, bool)>> {
    let sources = world.running().flat_map(|(rank, _)| {
        let exit = exits[rank].as_fd();
        [exit, world.socket(rank).unwrap_or(exit)]
    });
    let sources = sources.chain([cancelled.as_fd(), world.listener.as_fd()]);
    let mut waits = Vec::from_iter(sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
    retry_on_intr(|| poll(&mut waits, None))?;
    let happened = world.running().zip(waits.chunks(2)).filter_map(|((rank, pid), pair)| {
        let [exited, asked] = [0, 1].map(|index| !pair[index].revents().is_empty());
        (exited || asked).then_some((rank, pid, exited))
    });
    Ok(happened.collect())
}

/// A pipe that reaches its end when a child has exited. A pidfd would do, but old kernels, containers and
/// valgrind have none.
fn exit_pipe(pid: Pid) -> io::Result<PipeReader> {
    let (exited, held) = io::pipe()?;
    std::thread::Builder::new().name("headway-reaper".into()).spawn(move || {
        let _ = retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
        // A fork may hold a copy of the pipe, so closing it is not enough. SIGPIPE is blocked here.
        let _ = rustix::io::write(held, &[0]);
    })?;
    Ok(exited)
}
