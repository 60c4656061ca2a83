//! A communicator as its collectives see it.

use std::sync::Arc;

use headway_engine::{Context, Engine, Peer};

use super::hosts::Hosts;
use super::label::{Label, Root};
use super::ledger::{Ledger, Prepared, Turn};
use super::report::Reporter;
use crate::error::{Result, error};

/// The ranks of a communicator, where they run, and the order of their collectives.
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
    pub(super) ledger: Arc<Ledger>,
}

impl Team {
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
    pub(crate) fn placed(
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
            ledger: Arc::default(),
        }
    }

    /// The team of an intercommunicator. It takes over the context of `local`, which nobody else may use.
    pub(crate) fn between(local: Arc<Self>, remote: Context, remote_size: usize) -> Arc<Self> {
        Arc::new(Self {
            engine: local.engine.clone(),
            context: local.context.clone(),
            remote: Some((remote, remote_size)),
            hosts: local.hosts.clone(),
            ledger: Arc::default(),
            ..*local
        })
    }

    /// What tells how far this rank has come in the order of the collectives.
    pub fn reporter(&self) -> Reporter {
        let remote = self.remote.as_ref().map(|remote| remote.0.members().clone());
        Reporter {
            ledger: self.ledger.clone(),
            rank: self.rank,
            local: self.context.members().clone(),
            remote,
        }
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

    /// Takes the next place in the order of the collectives.
    pub(crate) fn next_turn(&self, label: Label) -> Turn {
        self.ledger.next_turn(label)
    }

    /// Takes the next place in the order of the persistent collectives.
    pub(crate) fn next_prepared(&self) -> Prepared {
        self.ledger.prepare()
    }

    /// Enters an accept, a connect or a spawn, which have an order of their own.
    pub(crate) fn turn_to_agree(&self, tag: u32, label: Label) -> Turn {
        self.ledger.turn(tag, label, None)
    }
}
