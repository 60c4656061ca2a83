//! Communicators: what they hold, and what can be asked of them without communicating.

use std::any::Any;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use headway_engine::{Context, Contexts, Engine, Peer};

use crate::Group;

/// A group of processes with a private space for their messages.
///
/// An *intercommunicator* joins two groups: its messages go from one to the other.
///
/// A clone is another handle to the same communicator, which is freed when the last handle is
/// dropped and its last operation has ended.
#[derive(Clone)]
pub struct Communicator(Arc<Shared>);

struct Shared {
    contexts: Contexts,
    engine: Arc<Engine>,
    rank: usize,
    group: Group,
    inter: Option<Inter>,
    collectives_started: AtomicU32,
    host_layout: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// What only an intercommunicator has.
struct Inter {
    remote: Group,
    local: Communicator,
}

/// Collectives take their tags on the internal context from below this; the rest serve calls that
/// only some of the ranks make.
const COLLECTIVE_TAGS: u32 = 1 << 30;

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
        self.0.inter.as_ref().map(|inter| &inter.remote)
    }

    /// Whether this is an intercommunicator.
    #[inline]
    pub fn is_inter(&self) -> bool {
        self.0.inter.is_some()
    }

    /// The processes that destinations and sources name: the remote group, if there is one.
    #[inline]
    pub(crate) fn peers(&self) -> &[Peer] {
        self.remote_group().unwrap_or(self.group()).peers()
    }

    /// The local group of an intercommunicator, as an intracommunicator for Headway's own use.
    #[inline]
    pub(crate) fn local(&self) -> Option<&Communicator> {
        self.0.inter.as_ref().map(|inter| &inter.local)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    /// Where the program's messages match.
    #[doc(hidden)]
    #[inline(always)]
    pub fn context(&self) -> &Context {
        &self.0.contexts.user
    }

    /// Where the messages of collectives match.
    #[inline(always)]
    pub(crate) fn internal(&self) -> &Context {
        &self.0.contexts.internal
    }

    /// The tag of the collective that is being called. Take it in the call itself, never inside a
    /// future: ranks agree only on the order of their calls.
    #[inline]
    pub(crate) fn next_collective_tag(&self) -> u32 {
        self.0.collectives_started.fetch_add(1, Ordering::Relaxed) % COLLECTIVE_TAGS
    }

    /// What the collectives know about where the ranks run, made on first use.
    #[inline]
    pub(crate) fn host_layout<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> &T {
        let layout = self.0.host_layout.get_or_init(|| Box::new(make()));
        layout.downcast_ref().expect("one type describes host layouts")
    }
}
