//! Communicators: what they hold, and what can be asked of them without communicating.

mod assertions;
mod attributes;
mod derive;
mod founding;
mod ids;
mod inter;
mod lane;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use headway_engine::{Context, Engine, Peer};

pub use assertions::Assertions;
pub use attributes::Attribute;

use crate::algorithms::Team;
use crate::dynamic::Turns;
use crate::error::{Result, error};
use crate::messages::Pool;
use crate::process::Process;
use crate::topology::Placed;
use crate::{Group, Likeness};

/// A group of processes with a private space for their messages.
///
/// An *intercommunicator* joins two groups: its messages go from one to the other, so destinations and
/// sources are ranks of the remote group.
///
/// A clone is another handle to the same communicator, which is freed when the last handle is dropped
/// and its last operation has ended. Any number of threads may send and receive on it at once. All its
/// ranks must make the calls marked *collective*, in the same order.
#[derive(Clone)]
pub struct Communicator(Arc<Shared>);

/// Threads count their references to it, so it shares no cache line with another.
#[repr(align(128))]
struct Shared {
    context: Context,
    process: Arc<Process>,
    team: Arc<Team>,
    rank: usize,
    group: Group,
    remote: Option<Remote>,
    topology: Option<Arc<Placed>>,
    attributes: attributes::Store,
    pool: Pool,
    turns: Turns,
    serials: Mutex<Serials>,
    /// Keeps its ids taken on the first lane, once it has moved to another.
    _founded_as: Option<Communicator>,
}

type Serials = BTreeMap<(bool, u32, u32), u64>;

/// The other side of an intercommunicator.
struct Remote {
    group: Group,
    /// Breaks ties between the sides. It is true on exactly one of them.
    goes_first: bool,
}

impl Communicator {
    /// The rank of this process; in an intercommunicator, its rank in the local group.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The number of processes; in an intercommunicator, those of the local group.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.group.size()
    }

    /// The processes; in an intercommunicator, the local group.
    #[inline]
    pub fn group(&self) -> &Group {
        &self.0.group
    }

    /// The other group, if this is an intercommunicator.
    #[inline]
    pub fn remote_group(&self) -> Option<&Group> {
        self.0.remote.as_ref().map(|remote| &remote.group)
    }

    /// Whether this is an intercommunicator.
    #[inline]
    pub fn is_inter(&self) -> bool {
        self.0.remote.is_some()
    }

    /// Compares two communicators and their groups.
    pub fn compare(&self, other: &Self) -> Likeness {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Likeness::Identical;
        }
        let remote = match (self.remote_group(), other.remote_group()) {
            (None, None) => Likeness::Congruent,
            (Some(own), Some(other)) => own.compare(other).max(Likeness::Congruent),
            _ => Likeness::Unequal,
        };
        self.group().compare(other.group()).max(remote)
    }

    /// The name that [`set_name`](Self::set_name) gave it, else nothing. Duplicates do not inherit it.
    pub fn name(&self) -> String {
        self.context().name()
    }

    /// Names the communicator on this rank, for traces and reports of hangs.
    pub fn set_name(&self, name: &str) {
        self.context().set_name(name);
        self.team().set_name(name);
    }

    /// How many partitioned operations have been made: by whether they send, their rank and their tag.
    pub(crate) fn serials(&self) -> MutexGuard<'_, Serials> {
        crate::lock(&self.0.serials)
    }

    /// The engine that speaks for the rank.
    #[inline(always)]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.0.process.engine
    }

    /// The engine that carries its messages. Its own work starts there, apart from other threads'.
    #[inline(always)]
    pub(crate) fn lane(&self) -> &Arc<Engine> {
        self.0.context.engine()
    }

    /// Where the program's messages match.
    #[inline(always)]
    pub(crate) fn context(&self) -> &Context {
        &self.0.context
    }

    #[inline(always)]
    pub(crate) fn team(&self) -> &Arc<Team> {
        &self.0.team
    }

    /// The number of ranks that destinations and sources name.
    #[inline(always)]
    pub(crate) fn partners(&self) -> usize {
        self.context().members().len()
    }

    pub(crate) fn process(&self) -> &Arc<Process> {
        &self.0.process
    }

    pub(crate) fn turns(&self) -> &Turns {
        &self.0.turns
    }

    pub(crate) fn placed(&self) -> Option<&Arc<Placed>> {
        self.0.topology.as_ref()
    }

    /// The communicator's own room for buffered sends, and the process's.
    pub(crate) fn pools(&self) -> [&Pool; 2] {
        [&self.0.pool, &self.0.process.pool]
    }

    pub(crate) fn require_intra(&self, to: &str) -> Result {
        match self.is_inter() {
            false => Ok(()),
            true => Err(error!(Communicator, "an intercommunicator cannot {to}; merge it first")),
        }
    }

    fn own_peer(&self) -> Peer {
        self.group().peer_at(self.rank())
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Communicator")
            .field("name", &self.name())
            .field("rank", &self.rank())
            .field("size", &self.size())
            .field("remote_size", &self.remote_group().map(Group::size))
            .finish()
    }
}
