//! Starting a new job: its ranks connect, as they start MPI, to a port that is opened for them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::address::Address;
use super::agreement::Goal;
use super::program::{Program, processes};
use super::work::{Deadline, Work};
use crate::algorithms::Name;
use crate::error::{Error, Result, error};
use crate::{Communicator, Request};

/// The cure for a child that its parents do not listen for.
const ELSEWHERE: &str = "this process has another user, namespace or HEADWAY_TRANSPORT than its parents, so they \
    must listen for it: have each open a port before the spawn, or set HEADWAY_TRANSPORT=tcp for both sides";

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
        Ok(self.agreement(Name::CommSpawn, root, goal, told)?.timing_out_with(late))
    }

    /// For the world of a job that has just started: the intercommunicator with the ranks that spawned it.
    pub(crate) fn meet_parent(&self) -> Result<Option<Self>> {
        // The parent accepts once, however often MPI starts here.
        static HAS_ASKED: AtomicBool = AtomicBool::new(false);
        let Some(job) = self.engine().job().filter(|_| !HAS_ASKED.swap(true, Ordering::Relaxed)) else {
            return Ok(None);
        };
        let Some(port) = job.parent().map_err(|why| error!(Other, "{why}"))? else { return Ok(None) };
        let port = String::from_utf8_lossy(&port);
        // The connect would open the listeners under its own frames, and a thread may have only 32 KiB of stack.
        // It reports a failure when it tries again.
        let _ = port.parse().map(|to: Address| self.engine().introduction(to.place));
        let is_elsewhere =
            || port.parse().is_ok_and(|to: Address| to.place.is_some() && to.place != self.engine().place());
        let explain = |why: Error| match is_elsewhere() {
            true => Error::new(why.class(), format_args!("{why}; {ELSEWHERE}")),
            false => why,
        };
        let parent = self.connect(&port, 0, None).map_err(explain)?;
        parent.set_name("MPI_COMM_PARENT");
        Ok(Some(parent))
    }
}
