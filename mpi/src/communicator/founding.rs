//! How a communicator comes to be.
//!
//! Its ranks reserve context [`ids`]. Where each knows the new group beforehand, that is all. A split, a merge and an
//! intercommunicator also need a [`Record`] of every rank. Any number of foundings may be under way at once.

use std::sync::Arc;

use headway_engine::{Contexts, Members, Peer, Reservation};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::ids::{self, Agreement};
use super::lane::Move;
use super::{Communicator, Remote, Shared};
use crate::Group;
use crate::algorithms::{Meeting, Team};
use crate::error::{Error, Result, error};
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
        let peers = ranks.iter().map(|&rank| self.group.peer_at(rank));
        let records = ranks.iter().map(|&rank| self.records[rank]).collect();
        Self { group: Group::new(peers, self.group.own_peer()), records }
    }

    pub fn followed_by(&self, other: &Self) -> Self {
        Self { group: self.group.union(&other.group), records: [&self.records[..], &other.records].concat() }
    }

    fn members(&self, context: fn(&Record) -> u32) -> Result<Members> {
        if let Some(rank) = self.records.iter().position(|record| record.failed != 0) {
            return Err(no_room(rank));
        }
        Ok(Members::new(self.group.series().clone(), self.records.iter().map(context)))
    }
}

fn no_room(rank: usize) -> Error {
    error!(NoMemory, "rank {rank} of the new communicator has no room for it; free some")
}

/// A communicator to be, once the local ranks have shown their records.
pub(super) struct Founding {
    process: Arc<Process>,
    /// Only an intercommunicator has the second.
    reserved: Result<(Reservation, Option<Reservation>)>,
    /// The local ranks. Whoever changes it keeps this process in it.
    pub near: Side,
    /// For an intracommunicator.
    pub to_lane: Option<Move>,
}

impl Founding {
    /// Collects the records of the local group of `parent`, in a `meeting` of it. They count only if that has a good
    /// outcome.
    pub async fn begin(parent: &Communicator, meeting: &Meeting, wish: Wish, is_inter: bool) -> Self {
        let (process, group) = (&parent.0.process, parent.group());
        let Agreement { reserved: first, to_lane, .. } = ids::agree(&process.engine, meeting).await;
        let second = if is_inter { Some(ids::agree(&process.engine, meeting).await.reserved) } else { None };
        let reserved = first.and_then(|first| Ok((first, second.transpose()?)));
        let (context, local_context) = reserved
            .as_ref()
            .map_or((0, 0), |(first, second)| (first.id(), second.as_ref().map_or(0, Reservation::id)));
        let record = Record {
            key: wish.key,
            color: wish.color.unwrap_or(0),
            has_color: wish.color.is_some().into(),
            failed: reserved.is_err().into(),
            context,
            local_context,
        };
        let near = Side::read(group.clone(), &meeting.allgather_bytes(record.as_bytes()).await);
        Self { process: process.clone(), reserved, near, to_lane }
    }

    /// Collects the records of all of `parent`, with those of its remote group if it has one, and ends the `meeting`.
    pub async fn among(parent: &Communicator, meeting: &Meeting, wish: Wish) -> Result<(Self, Option<Side>)> {
        let founding = Self::begin(parent, meeting, wish, parent.is_inter()).await;
        let mut far = None;
        if let Some(remote) = parent.remote_group() {
            let mut records = vec![0; remote.size() * size_of::<Record>()];
            meeting.swap_bytes(founding.near.records.as_bytes(), &mut records).await;
            far = Some(Side::read(remote.clone(), &records));
        }
        meeting.outcome().map(|()| (founding, far))
    }

    pub fn into_intra(self) -> Result<Communicator> {
        let (reserved, _) = self.reserved?;
        let contexts = reserved.bind(own_rank(&self.near.group), self.near.members(|record| record.context)?);
        Ok(Communicator::intra(self.process, contexts, self.near.group, None))
    }

    pub fn into_inter(self, far: Side, goes_first: bool) -> Result<Communicator> {
        let ((between, within), rank) = (self.reserved?, own_rank(&self.near.group));
        let within = within.expect("it was begun for an intercommunicator");
        let (remote, local) =
            (far.members(|record| record.context)?, self.near.members(|record| record.local_context)?);
        let (between, within) = (between.bind(rank, remote), within.bind(rank, local));
        let local_team = Team::new(within.internal, rank);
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
    pub(super) fn new(
        process: Arc<Process>,
        context: headway_engine::Context,
        team: Arc<Team>,
        group: Group,
    ) -> Self {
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
            _founded_as: None,
        }
    }
}

impl Communicator {
    /// Ends a `meeting` of the ranks `attending`, and gives those in `group` its intracommunicator. Groups that
    /// overlap must be the same.
    pub(super) async fn found(
        &self,
        meeting: &Meeting,
        attending: &Group,
        group: &Group,
        topology: Option<Arc<Placed>>,
    ) -> Result<Option<Self>> {
        match self.found_on_first_lane(meeting, attending, group, topology).await? {
            Some((founded, to_lane)) => founded.moved(to_lane, meeting).await.map(Some),
            None => Ok(None),
        }
    }

    /// The same, with where it could move.
    pub(super) async fn found_on_first_lane(
        &self,
        meeting: &Meeting,
        attending: &Group,
        group: &Group,
        topology: Option<Arc<Placed>>,
    ) -> Result<Option<(Self, Option<Move>)>> {
        /// No context has an odd id.
        const NONE: u32 = 1;
        let process = self.0.process.clone();
        let Agreement { reserved, is_alike: is_agreed, to_lane } = ids::agree(&process.engine, meeting).await;
        let (id, mut all) = (reserved.as_ref().map_or(NONE, Reservation::id), Vec::new());
        if !is_agreed {
            all.extend(crate::decoded::<u32>(&meeting.perhaps().allgather_bytes(id.as_bytes()).await));
        }
        meeting.outcome()?;
        let Some(rank) = group.rank() else { return Ok(None) };
        let (reserved, peers) = (reserved?, group.series().clone());
        let ids = group.peers().map(|peer| attending.rank_of(peer).map_or(NONE, |rank| all[rank]));
        let members = if is_agreed {
            Members::alike(peers, id)
        } else if let Some(rank) = ids.clone().position(|id| id == NONE) {
            return Err(no_room(rank));
        } else {
            Members::new(peers, ids)
        };
        let contexts = reserved.bind(rank as u32, members);
        if group.series() != self.group().series() {
            return Ok(Some((Self::intra(process, contexts, group.clone(), topology), to_lane)));
        }
        let team = self.team().twin(contexts.internal);
        let shared = Shared::new(process, contexts.user, team, self.group().clone());
        Ok(Some((Self(Arc::new(Shared { topology, ..shared })), to_lane)))
    }

    /// The intercommunicator between this group and the processes `far`, once each rank of both has told
    /// the ids of the two contexts that it has `reserved`.
    pub(crate) fn joined_to(
        &self,
        [between, within]: [Reservation; 2],
        near: &[[u32; 2]],
        far: &[(Peer, [u32; 2])],
        goes_first: bool,
    ) -> Result<Self> {
        let record =
            |&[context, local_context]: &[u32; 2]| Record { context, local_context, ..Record::new_zeroed() };
        let near = Side { group: self.group().clone(), records: near.iter().map(record).collect() };
        let group = Group::new(far.iter().map(|rank| rank.0), Some(self.own_peer()));
        let far = Side { group, records: far.iter().map(|rank| record(&rank.1)).collect() };
        Founding {
            process: self.0.process.clone(),
            reserved: Ok((between, Some(within))),
            near,
            to_lane: None,
        }
        .into_inter(far, goes_first)
    }

    /// The intracommunicator of `group`, to which `contexts` are bound.
    pub(crate) fn intra(
        process: Arc<Process>,
        contexts: Contexts,
        group: Group,
        topology: Option<Arc<Placed>>,
    ) -> Self {
        let team = Team::new(contexts.internal, own_rank(&group));
        Self(Arc::new(Shared { topology, ..Shared::new(process, contexts.user, team, group) }))
    }
}
