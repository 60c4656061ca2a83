//! A communicator as its collectives see it.

use std::sync::Arc;

use headway_engine::{Context, Engine, Reporter};

use super::hall::state::Door;
use super::hosts::Hosts;
use super::label::{Form, Label, Name, Root};
use super::ledger::{FINALIZE, Ledger, Prepared, Turn};
use super::report::Witness;
use crate::error::{Result, error};
use crate::lock;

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
    witness: Arc<Witness>,
    pub(super) door: Door,
    #[cfg(test)]
    pub(crate) probe: super::probe::Probe,
}

/// A new ledger, and what tells the hang report of it.
fn open_ledger(rank: usize, local: &Context, remote: Option<&Context>) -> (Arc<Ledger>, Arc<Witness>) {
    let witness = Arc::new(Witness {
        ledger: Arc::default(),
        rank,
        local: local.members().clone(),
        remote: remote.map(|remote| remote.members().clone()),
        name: Default::default(),
    });
    let reporter: Arc<dyn Reporter> = witness.clone();
    let contexts =
        std::iter::once(local).chain(remote).inspect(|context| context.describe_tags(reporter.clone()));
    local.engine().register_reporter(&contexts.map(Context::id).collect::<Vec<_>>(), &reporter);
    (witness.ledger.clone(), witness)
}

impl Drop for Team {
    fn drop(&mut self) {
        let contexts = [self.context.id(), self.remote.as_ref().map_or(self.context.id(), |it| it.0.id())];
        self.engine.deregister_reporter(&contexts, &(self.witness.clone() as _));
    }
}

impl Team {
    /// The internal context of the local group.
    pub(crate) fn internal(&self) -> &Context {
        &self.context
    }

    /// The team of the intracommunicator whose internal context is `context`.
    pub(crate) fn new(context: Context, rank: u32) -> Arc<Self> {
        let (engine, members) = (context.engine(), context.members());
        // Ranks of different jobs share no view of hosts and cores, so they assume nothing.
        let one_job = members.iter().all(|member| member.peer.0 < engine.size());
        let host =
            |rank| members.get(rank).filter(|_| one_job).map_or(rank as u32, |it| engine.host_of(it.peer));
        let (hosts, crowded) = (Hosts::new(members.len(), host).map(Arc::new), one_job && engine.crowded());
        Arc::new(Self::placed(context, rank as usize, hosts, crowded))
    }

    /// The team of another communicator with this one's local group.
    pub(crate) fn twin(&self, context: Context) -> Arc<Self> {
        Arc::new(Self::placed(context, self.rank, self.hosts.clone(), self.crowded))
    }

    /// A team whose ranks are on `hosts`, or else on one.
    pub(crate) fn placed(context: Context, rank: usize, hosts: Option<Arc<Hosts>>, crowded: bool) -> Self {
        let (ledger, witness) = open_ledger(rank, &context, None);
        let (engine, size) = (context.engine().clone(), context.members().len());
        Self {
            engine,
            context: Arc::new(context),
            rank,
            size,
            remote: None,
            hosts,
            crowded,
            ledger,
            witness,
            door: Door::default(),
            #[cfg(test)]
            probe: Default::default(),
        }
    }

    /// The team of an intercommunicator. It takes over the context of `local`, which nobody else may use.
    pub(crate) fn between(local: Arc<Self>, remote: Context, remote_size: usize) -> Arc<Self> {
        let (ledger, witness) = open_ledger(local.rank, &local.context, Some(&remote));
        Arc::new(Self {
            engine: local.engine.clone(),
            context: local.context.clone(),
            remote: Some((remote, remote_size)),
            hosts: local.hosts.clone(),
            ledger,
            witness,
            door: Door::default(),
            #[cfg(test)]
            probe: Default::default(),
            ..*local
        })
    }

    /// Whether a test has every collective that can use a hall do so, from the first.
    pub(super) fn is_eager(&self) -> bool {
        #[cfg(test)]
        return self.probe.is_eager.load(std::sync::atomic::Ordering::Relaxed);
        #[cfg(not(test))]
        false
    }

    /// Sets the communicator's name in the hang report.
    pub(crate) fn set_name(&self, name: &str) {
        name.clone_into(&mut lock(&self.witness.name));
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

    /// Enters `MPI_Finalize`, so that the hang report can tell which ranks have not.
    pub(crate) fn last_turn(&self) -> Turn {
        self.ledger.turn(FINALIZE, Label { name: Name::Finalize, form: Form::Plain, root: None }, None)
    }

    /// Enters an accept, a connect or a spawn, which have an order of their own.
    pub(crate) fn turn_to_agree(&self, tag: u32, label: Label) -> Turn {
        self.ledger.turn(tag, label, None)
    }
}
