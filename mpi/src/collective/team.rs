//! A communicator as its collectives see it, and the three ways to run one.

use std::borrow::Borrow;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::{self, Poll, Waker};

use headway_engine::{Context, Engine, Peer, RequestId, Runs, Status};

use super::call::{Call, Waits};
use super::hosts::Hosts;
use crate::error::{Result, error};

/// One collective operation with its arguments: what a rank sends, receives and combines.
pub trait Schedule: Send + Sync + 'static {
    /// Does this rank's part. Messages that fail are noted in `call` and do not end it early, so
    /// an error from here always leaves nothing in flight.
    fn run(&self, call: &Call<'_>) -> impl Future<Output = Result> + Send;

    /// Whether it calls one of the program's functions.
    fn calls_program(&self) -> bool {
        false
    }
}

/// The root of a collective. A rank converts into it, and only an intercommunicator needs more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// This rank, for the remote group of an intercommunicator.
    Here,
    /// The given rank; in an intercommunicator, one of the remote group.
    At(usize),
    /// Another rank of the local group of an intercommunicator, so this one takes no part.
    Beside,
}

impl From<usize> for Root {
    fn from(rank: usize) -> Self {
        Self::At(rank)
    }
}

/// The ranks of a communicator, where they run, and the tags that keep their collectives apart.
pub struct Team {
    pub(super) engine: Arc<Engine>,
    /// The internal context of the local group.
    pub(super) context: Arc<Context>,
    pub(super) rank: usize,
    pub(super) size: usize,
    /// The internal context and the size of an intercommunicator's remote group.
    pub(super) remote: Option<(Context, usize)>,
    pub(super) hosts: Option<Arc<Hosts>>,
    /// Whether ranks outnumber cores. Algorithms are chosen by it, so all ranks hold the same value.
    pub(super) crowded: bool,
    started: AtomicU32,
    prepared: AtomicU32,
}

// A tag's low bits count collectives; its high bits say which count it is.
const COUNTED: u32 = (1 << 28) - 1;
const PERSISTENT: u32 = 1 << 28;
/// An intercommunicator shares its local group's context with that group's own collectives.
const BETWEEN: u32 = 1 << 29;
/// The rest of the tag is the program's, for a call that only some ranks make.
pub(super) const AMONG: u32 = 1 << 30;

impl Team {
    /// The bit of the tags that no collective of an intracommunicator uses. The 28 bits from 0 are free.
    pub(crate) const SPARE_TAGS: u32 = BETWEEN;

    /// The internal context of the local group.
    pub(crate) fn internal(&self) -> &Context {
        &self.context
    }

    /// The team of an intracommunicator whose ranks are `peers`.
    pub(crate) fn new(
        engine: Arc<Engine>,
        internal: Context,
        rank: u32,
        peers: impl Iterator<Item = Peer>,
    ) -> Arc<Self> {
        let peers: Vec<Peer> = peers.collect();
        // Ranks of different jobs share no view of hosts and cores, so they assume nothing.
        let one_job = peers.iter().all(|peer| peer.0 < engine.size());
        let host = |(rank, &peer)| if one_job { engine.host_of(peer) } else { rank };
        let hosts: Vec<u32> = (0..).zip(&peers).map(host).collect();
        let crowded = one_job && engine.crowded();
        Arc::new(Self::placed(engine, internal, rank as usize, &hosts, crowded))
    }

    /// A team with a rank on each of `hosts`.
    pub(super) fn placed(
        engine: Arc<Engine>,
        context: Context,
        rank: usize,
        hosts: &[u32],
        crowded: bool,
    ) -> Self {
        Self {
            engine,
            context: Arc::new(context),
            rank,
            size: hosts.len(),
            remote: None,
            hosts: Hosts::new(hosts).map(Arc::new),
            crowded,
            started: AtomicU32::new(0),
            prepared: AtomicU32::new(0),
        }
    }

    /// The team of an intercommunicator. No other intercommunicator may share `local`.
    pub(crate) fn between(local: Arc<Self>, remote: Context, remote_size: usize) -> Arc<Self> {
        Arc::new(Self {
            engine: local.engine.clone(),
            context: local.context.clone(),
            remote: Some((remote, remote_size)),
            hosts: local.hosts.clone(),
            started: AtomicU32::new(0),
            prepared: AtomicU32::new(0),
            ..*local
        })
    }

    /// The number of ranks that this one exchanges blocks with: the remote group's, if there is one.
    #[inline]
    pub fn partners(&self) -> usize {
        self.remote.as_ref().map_or(self.size, |remote| remote.1)
    }

    /// Checks the root that a program named, and makes it [`Root::Here`] if it is this rank.
    #[inline]
    pub fn root(&self, root: Root) -> Result<Root> {
        match root {
            Root::At(rank) if rank >= self.partners() => {
                Err(error!(Root, "root {rank} is not one of the {} ranks", self.partners()))
            }
            _ if self.remote.is_some() => Ok(root),
            Root::At(rank) => Ok(if rank == self.rank { Root::Here } else { root }),
            _ => Err(error!(Root, "the root must be a rank, since this is not an intercommunicator")),
        }
    }

    /// Whether this rank has a block or a vector of its own to contribute or to get, given the root.
    #[inline]
    pub fn takes_part(&self, root: Root) -> bool {
        self.remote.is_none() || matches!(root, Root::At(_))
    }

    /// Refuses an intercommunicator, for which the standard does not define `what`.
    #[inline]
    pub fn require_one_group(&self, what: &str) -> Result {
        match self.remote {
            Some(_) => Err(error!(Communicator, "{what} is not defined on an intercommunicator")),
            None => Ok(()),
        }
    }

    /// The tag of the collective that is being called. It is taken in the call itself, never inside
    /// a future: ranks agree only on the order of their calls.
    #[inline]
    pub(super) fn next_tag(&self) -> u32 {
        self.count(&self.started)
    }

    /// A tag for all starts of a persistent collective: ranks may start theirs in different orders.
    pub(super) fn persistent_tag(&self) -> u32 {
        self.count(&self.prepared) | PERSISTENT
    }

    #[inline]
    fn count(&self, counter: &AtomicU32) -> u32 {
        // A program must order its collectives on a communicator, so no two calls race here.
        let number = counter.load(Ordering::Relaxed);
        counter.store(number.wrapping_add(1), Ordering::Relaxed);
        number & COUNTED | if self.remote.is_some() { BETWEEN } else { 0 }
    }

    /// Runs a collective to its end, on this thread's stack.
    ///
    /// # Safety
    /// The memory that `schedule` names must be valid, and nobody else's to write, until it ends.
    #[inline]
    pub unsafe fn run(&self, schedule: &impl Schedule) -> Result {
        let call = Call::new(self, self.next_tag(), Waits::Block);
        let result = finish(schedule.run(&call));
        call.outcome().and(result)
    }

    /// Starts a collective, which the engine advances. `functions` says where the program's may run.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn start(self: &Arc<Self>, schedule: impl Schedule, functions: Runs) -> Result<RequestId> {
        let runs = if schedule.calls_program() { functions } else { Runs::Anywhere };
        Ok(self.engine.spawn(self.clone().work(self.next_tag(), schedule), runs)?)
    }

    /// Prepares a collective that the returned function starts, any number of times.
    ///
    /// # Safety
    /// As for [`run`](Self::run), from each start. A start must follow the end of the one before.
    pub unsafe fn prepare<S: Schedule>(
        self: &Arc<Self>,
        schedule: S,
        functions: Runs,
    ) -> impl FnMut() -> Result<RequestId> + Send + use<S> {
        let runs = if schedule.calls_program() { functions } else { Runs::Anywhere };
        let (team, tag, schedule) = (self.clone(), self.persistent_tag(), Arc::new(schedule));
        move || Ok(team.engine.spawn(team.clone().work::<S>(tag, schedule.clone()), runs)?)
    }

    /// A collective as a task for the engine.
    pub(super) async fn work<S: Schedule>(
        self: Arc<Self>,
        tag: u32,
        schedule: impl Borrow<S> + Send,
    ) -> headway_engine::Result<Status> {
        let call = Call::new(&self, tag, Waits::Yield);
        let result = schedule.borrow().run(&call).await;
        // The context tells whose error handler a failure belongs to.
        let context = self.remote.as_ref().map_or(self.context.id(), |remote| remote.0.id());
        Ok(Status { context, error: call.outcome().and(result).err().map(Into::into), ..Status::empty() })
    }
}

/// Runs a future whose waits all block.
#[inline(always)]
pub(crate) fn finish<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut task::Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => unreachable!("a blocking collective never yields"),
    }
}
