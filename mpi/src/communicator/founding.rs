//! The one way a communicator comes to be.
//!
//! Each rank reserves a context id of its own choosing and tells the others in a [`Record`]. Senders use
//! the receiver's id, so nothing is agreed on, and any number of foundings may be under way at once.

use std::sync::Arc;

use headway_engine::{Contexts, Member, Peer, Reservation};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::{Communicator, Remote, Shared};
use crate::Group;
use crate::algorithms::{Meeting, Team};
use crate::error::{Result, error};
use crate::process::Process;
use crate::topology::Placed;

/// What a rank asks of a split or a merge.
#[derive(Clone, Copy, Default)]
pub(super) struct Wish {
    pub color: Option<u32>,
    pub key: i64,
}

/// What a rank tells the others.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Record {
    pub key: i64,
    color: u32,
    has_color: u16,
    /// A rank that could not reserve still sends its record, so that the others fail instead of hanging.
    failed: u16,
    context: u32,
    /// For the local group's part in the collectives of an intercommunicator.
    local_context: u32,
}

/// A group, and the record of each of its ranks.
#[derive(Clone)]
pub(super) struct Side {
    pub group: Group,
    pub records: Vec<Record>,
}

impl Side {
    pub fn read(group: Group, records: &[u8]) -> Self {
        Self { group, records: crate::decoded(records).collect() }
    }

    /// The ranks that wished for `color`, by key and then by rank.
    pub fn select(&self, color: u32) -> Self {
        let wished = |&rank: &usize| self.records[rank].has_color != 0 && self.records[rank].color == color;
        let mut ranks: Vec<_> = (0..self.records.len()).filter(wished).collect();
        ranks.sort_by_key(|&rank| self.records[rank].key);
        let peers = ranks.iter().map(|&rank| self.group.peers()[rank]);
        let records = ranks.iter().map(|&rank| self.records[rank]).collect();
        Self { group: Group::new(peers, self.group.own_peer()), records }
    }

    pub fn followed_by(&self, other: &Self) -> Self {
        Self { group: self.group.union(&other.group), records: [&self.records[..], &other.records].concat() }
    }

    fn members(&self, context: fn(&Record) -> u32) -> Result<Arc<[Member]>> {
        if let Some(rank) = self.records.iter().position(|record| record.failed != 0) {
            return Err(error!(
                NoMemory,
                "rank {rank} of the new communicator has no room for it; free some"
            ));
        }
        let member = |(&peer, record)| Member { peer, context: context(record) };
        Ok(self.group.peers().iter().zip(&self.records).map(member).collect())
    }
}

/// A communicator to be, once the local ranks have shown their records.
pub(super) struct Founding {
    process: Arc<Process>,
    reserved: Result<[Reservation; 2]>,
    /// The local ranks. Whoever changes it keeps this process in it.
    pub near: Side,
}

impl Founding {
    /// Collects the records of `group`, in a `meeting` of it. They count only if that has a good outcome.
    pub async fn begin(process: &Arc<Process>, group: &Group, meeting: &Meeting, wish: Wish) -> Self {
        let reserve = || process.engine.reserve_context();
        let reserved = reserve().and_then(|first| Ok([first, reserve()?])).map_err(Into::into);
        let [context, local_context] =
            reserved.as_ref().map_or([0; 2], |both| both.each_ref().map(Reservation::id));
        let record = Record {
            key: wish.key,
            color: wish.color.unwrap_or(0),
            has_color: wish.color.is_some().into(),
            failed: reserved.is_err().into(),
            context,
            local_context,
        };
        let near = Side::read(group.clone(), &meeting.allgather_bytes(record.as_bytes()).await);
        Self { process: process.clone(), reserved, near }
    }

    /// Collects the records of all of `parent`, with those of its remote group if it has one, and ends the `meeting`.
    pub async fn among(parent: &Communicator, meeting: &Meeting, wish: Wish) -> Result<(Self, Option<Side>)> {
        let founding = Self::begin(&parent.0.process, parent.group(), meeting, wish).await;
        let mut far = None;
        if let Some(remote) = parent.remote_group() {
            let mut records = vec![0; remote.size() * size_of::<Record>()];
            meeting.swap_bytes(founding.near.records.as_bytes(), &mut records).await;
            far = Some(Side::read(remote.clone(), &records));
        }
        meeting.outcome().map(|()| (founding, far))
    }

    pub fn into_intra(self, topology: Option<Arc<Placed>>) -> Result<Communicator> {
        let [reserved, _] = self.reserved?;
        let contexts = reserved.bind(own_rank(&self.near.group), self.near.members(|record| record.context)?);
        Ok(Communicator::intra(self.process, contexts, self.near.group, topology))
    }

    pub fn into_inter(self, far: Side, goes_first: bool) -> Result<Communicator> {
        let ([between, within], rank) = (self.reserved?, own_rank(&self.near.group));
        let (remote, local) =
            (far.members(|record| record.context)?, self.near.members(|record| record.local_context)?);
        let (between, within) = (between.bind(rank, remote), within.bind(rank, local));
        let peers = self.near.group.peers().iter().copied();
        let local_team = Team::new(self.process.engine.clone(), within.internal, rank, peers);
        let team = Team::between(local_team, between.internal, far.group.size());
        let remote = Some(Remote { group: far.group, goes_first });
        Ok(Communicator(Arc::new(Shared {
            remote,
            ..Shared::new(self.process, between.user, team, self.near.group)
        })))
    }
}

fn own_rank(group: &Group) -> u32 {
    group.rank().expect("a process founds only communicators that it belongs to") as u32
}

impl Shared {
    fn new(process: Arc<Process>, context: headway_engine::Context, team: Arc<Team>, group: Group) -> Self {
        let (attributes, pool, turns, serials) = Default::default();
        let rank = own_rank(&group) as usize;
        Self {
            context,
            process,
            team,
            rank,
            group,
            remote: None,
            topology: None,
            attributes,
            pool,
            turns,
            serials,
        }
    }
}

impl Communicator {
    /// The intercommunicator between this group and the processes `far`, once each rank of both has told
    /// the ids of the two contexts that it has `reserved`.
    pub(crate) fn joined_to(
        &self,
        reserved: [Reservation; 2],
        near: &[[u32; 2]],
        far: &[(Peer, [u32; 2])],
        goes_first: bool,
    ) -> Result<Self> {
        let record =
            |&[context, local_context]: &[u32; 2]| Record { context, local_context, ..Record::new_zeroed() };
        let near = Side { group: self.group().clone(), records: near.iter().map(record).collect() };
        let group = Group::new(far.iter().map(|rank| rank.0), Some(self.own_peer()));
        let far = Side { group, records: far.iter().map(|rank| record(&rank.1)).collect() };
        Founding { process: self.0.process.clone(), reserved: Ok(reserved), near }.into_inter(far, goes_first)
    }

    /// The intracommunicator of `group`, to which `contexts` are bound.
    pub(crate) fn intra(
        process: Arc<Process>,
        contexts: Contexts,
        group: Group,
        topology: Option<Arc<Placed>>,
    ) -> Self {
        let peers = group.peers().iter().copied();
        let team = Team::new(process.engine.clone(), contexts.internal, own_rank(&group), peers);
        Self(Arc::new(Shared { topology, ..Shared::new(process, contexts.user, team, group) }))
    }
}
