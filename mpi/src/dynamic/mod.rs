//! Joining jobs that started apart, and starting new ones.
//!
//! Every operation is one future that the engine advances; the blocking form only waits for it.
//!
//! `work` makes such a future a request that can be cancelled, and `control` messages are how they talk.
//! `agreement` is what the ranks of one group do to reach one outcome, and `handshake` what the two groups' roots
//! do through a `port`, in whose `queue` they wait. `spawn` and `join` are built on those. `names` publishes port
//! names in a `store`.

mod address;
mod agreement;
mod condition;
mod control;
mod disconnect;
mod handshake;
mod join;
mod names;
mod port;
mod program;
mod queue;
mod spawn;
mod store;
#[cfg(test)]
mod tests;
mod turns;
mod work;

use std::time::Duration;

pub use address::MAX_PORT_NAME;
pub(crate) use port::Ports;
pub use program::Program;
pub(crate) use store::Published;
pub(crate) use turns::Turns;
pub use work::{Stop, Work};

use self::agreement::Goal;
use self::work::Deadline;
use crate::algorithms::Name;
use crate::error::{Result, error};
use crate::{Communicator, Info, Mpi, Request};

impl Info {
    /// The [hint](Self::hint) `timeout`, which is a number of seconds.
    pub fn timeout(&self) -> Result<Option<Duration>> {
        let parse = |value| {
            headway_settings::seconds(value).ok_or_else(|| {
                error!(InfoValue, "info key timeout has the value {value:?}; use seconds, such as 30 or 0.5")
            })
        };
        self.hint("timeout").map(parse).transpose()
    }
}

impl Communicator {
    /// Waits for a group to [`connect`](Self::connect) to `port`, and returns the intercommunicator with it,
    /// or `None` after `timeout`. *Collective.*
    ///
    /// `port` and `timeout` count only at `root`, which must have [opened](crate::Mpi::open_port) the port.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let mpi = headway_mpi::init()?;
    /// let port = mpi.open_port()?;
    /// assert!(mpi.world().accept(&port, 0, Some(Duration::from_millis(10)))?.is_none());
    /// assert!(mpi.world().start_accept(&port, 0, None)?.cancel());
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn accept(&self, port: &str, root: usize, timeout: Option<Duration>) -> Result<Option<Self>> {
        self.start_accept(port, root, timeout)?.wait()
    }

    /// Starts [`accept`](Self::accept). Any rank may cancel it, and dropping the request does.
    pub fn start_accept(
        &self,
        port: &str,
        root: usize,
        timeout: Option<Duration>,
    ) -> Result<Request<Option<Self>>> {
        self.accepting(root, || Ok((port.to_owned(), timeout)))?.start()
    }

    /// Waits for the group that owns `port` to [`accept`](Self::accept), and returns the intercommunicator
    /// with it. *Collective.* `port` and `timeout` count only at `root`.
    pub fn connect(&self, port: &str, root: usize, timeout: Option<Duration>) -> Result<Self> {
        self.start_connect(port, root, timeout)?.wait()
    }

    /// Starts [`connect`](Self::connect). Any rank may cancel it, and dropping the request does.
    pub fn start_connect(&self, port: &str, root: usize, timeout: Option<Duration>) -> Result<Request<Self>> {
        self.connecting(root, || Ok((port.to_owned(), timeout)))?.start()
    }

    /// The work of an accept. Only the root calls `arguments`, and their error is every rank's.
    pub(crate) fn accepting(
        &self,
        root: usize,
        arguments: impl FnOnce() -> Result<(String, Option<Duration>)>,
    ) -> Result<Work<Option<Self>>> {
        let goal = || {
            let (name, timeout) = arguments()?;
            Ok(Goal::Accept(self.process().ports.find(&name)?, Deadline::after(timeout)))
        };
        Ok(self.agreement(Name::CommAccept, root, goal, |_| ())?.map(|outcome| match outcome {
            Err(Stop::TimedOut) => Ok(None),
            other => other.map(Some),
        }))
    }

    /// The work of a connect, in the same way.
    pub(crate) fn connecting(
        &self,
        root: usize,
        arguments: impl FnOnce() -> Result<(String, Option<Duration>)>,
    ) -> Result<Work<Self>> {
        let goal = || {
            let (name, timeout) = arguments()?;
            Ok(Goal::Connect(name.parse()?, Deadline::after(timeout)))
        };
        let late = error!(Port, "nobody accepted on the port before the time-out");
        Ok(self.agreement(Name::CommConnect, root, goal, |_| ())?.timing_out_with(late))
    }
}

impl Mpi {
    /// Opens a port to [accept](crate::Communicator::accept) on, and returns its name. It never waits.
    ///
    /// The name is one word of ASCII. It holds a secret: whoever has it is trusted like a rank of this job.
    pub fn open_port(&self) -> Result<String> {
        Ok(self.world().process().ports.open(self.engine())?.keep())
    }

    /// Closes a port of this process. The accepts and clients that wait on it fail. It never waits.
    pub fn close_port(&self, port: &str) -> Result {
        self.world().process().ports.close(port)
    }
}
