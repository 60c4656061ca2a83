//! Communicators made from the ranks of another.

use std::sync::Arc;

use super::founding::{Founding, Wish};
use super::{Assertions, Communicator};
use crate::algorithms::{Meeting, Name, boxed, finish};
use crate::error::{Result, error};
use crate::topology::Placed;
use crate::{Group, Request};

impl Communicator {
    /// A communicator with the same ranks and topology, whose messages never meet this one's. It starts
    /// with no [`Assertions`]. *Collective.*
    pub fn duplicate(&self) -> Result<Self> {
        self.duplicate_with(Assertions::new())
    }

    /// A [duplicate](Self::duplicate) on which this rank makes `assertions`. *Collective.*
    pub fn duplicate_with(&self, assertions: Assertions) -> Result<Self> {
        finish(self.duplication(self.team().blocking_meeting(Name::CommDup), assertions))
    }

    /// Starts [`duplicate_with`](Self::duplicate_with), which finishes while the program computes.
    /// *Collective.*
    pub fn start_duplicate(&self, assertions: Assertions) -> Result<Request<Self>> {
        Request::spawn(self.engine(), self.unattended_duplication(assertions))
    }

    /// The work of [`start_duplicate`](Self::start_duplicate), for the engine to advance.
    pub(crate) fn unattended_duplication(
        &self,
        assertions: Assertions,
    ) -> impl Future<Output = Result<Self>> + Send + use<> {
        boxed(|| self.duplication(self.team().meeting(Name::CommIdup), assertions))
    }

    /// An intracommunicator of the same ranks that inherits nothing, for the call `name` to keep. *Collective.*
    pub(crate) fn private_duplicate(&self, name: Name) -> Result<Self> {
        let meeting = self.team().blocking_meeting(name);
        let founded = finish(self.found_on_first_lane(&meeting, self.group(), self.group(), None))?;
        Ok(member(founded.map(|(communicator, _)| communicator)))
    }

    fn duplication(
        &self,
        meeting: Meeting,
        assertions: Assertions,
    ) -> impl Future<Output = Result<Self>> + Send + use<> {
        let (parent, attributes) = (self.clone(), self.0.attributes.inherited());
        async move {
            let duplicate = if let Some(remote) = &parent.0.remote {
                let (founding, far) = Founding::among(&parent, &meeting, Wish::default()).await?;
                founding
                    .into_inter(far.expect("an intercommunicator has a remote group"), remote.goes_first)?
            } else {
                member(
                    parent.found(&meeting, parent.group(), parent.group(), parent.placed().cloned()).await?,
                )
            };
            duplicate.0.attributes.replace_all(attributes);
            if assertions != Assertions::new() {
                duplicate.set_assertions(assertions);
            }
            Ok(duplicate)
        }
    }

    /// Makes a communicator for each color, its ranks ordered by `key` and then by their rank here.
    /// *Collective.*
    ///
    /// A rank with no color gets none. An intercommunicator splits into intercommunicators, and a color
    /// that only one side chose gets none.
    ///
    /// ```
    /// # let mpi = headway_mpi::init()?;
    /// # let world = mpi.world();
    /// let half = world.split(Some(world.rank() as u32 % 2), 0)?.expect("this rank has a color");
    /// assert_eq!(half.rank(), world.rank() / 2);
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn split(&self, color: Option<u32>, key: i64) -> Result<Option<Self>> {
        self.split_as(Name::CommSplit, color, key)
    }

    /// A split on behalf of the call `name`.
    pub(crate) fn split_as(&self, name: Name, color: Option<u32>, key: i64) -> Result<Option<Self>> {
        let meeting = self.team().blocking_meeting(name);
        let (mut founding, far) = finish(Founding::among(self, &meeting, Wish { color, key }))?;
        let Some(color) = color else { return Ok(None) };
        founding.near = founding.near.select(color);
        match far.map(|far| far.select(color)).zip(self.0.remote.as_ref()) {
            None => {
                let to_lane = founding.to_lane;
                finish(founding.into_intra()?.moved(to_lane, &meeting)).map(Some)
            }
            Some((far, _)) if far.records.is_empty() => Ok(None),
            Some((far, remote)) => founding.into_inter(far, remote.goes_first).map(Some),
        }
    }

    /// The communicator of `ranks`, with `topology`, as the last steps of `meeting`. Those in it all name the same.
    pub(crate) fn select(
        &self,
        meeting: &Meeting,
        ranks: impl Iterator<Item = usize>,
        topology: Option<Arc<Placed>>,
    ) -> Result<Option<Self>> {
        let group = Group::new(ranks.map(|rank| self.group().peer_at(rank)), Some(self.own_peer()));
        finish(self.found(meeting, self.group(), &group, topology))
    }

    /// The color with which [`split`](Self::split) makes one communicator for each host, whose ranks can
    /// share memory.
    pub fn host_color(&self) -> u32 {
        let mut sides = [Some(self.group()), self.remote_group()];
        if self.0.remote.as_ref().is_some_and(|remote| !remote.goes_first) {
            sides.reverse();
        }
        // Host numbers mean nothing to another job, but the place of a host's first rank does.
        let peers = sides.into_iter().flatten().flat_map(Group::peers);
        peers.take_while(|&peer| !self.engine().is_neighbour(peer)).count() as u32
    }

    /// Whether the ranks of the local group run on more than one host.
    pub fn spans_hosts(&self) -> bool {
        let host = |peer| self.engine().host_of(peer);
        self.group().peers().any(|peer| host(peer) != host(self.own_peer()))
    }

    /// The communicator of `group`, for the ranks in it. *Collective.*
    ///
    /// Ranks may pass different groups, if those do not overlap. On an intercommunicator each side passes
    /// a part of its own group.
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        self.ranks_of(group)?;
        if self.is_inter() {
            return self.split_as(
                Name::CommCreate,
                group.rank().map(|_| 0),
                group.rank().unwrap_or(0) as i64,
            );
        }
        finish(self.found(&self.team().blocking_meeting(Name::CommCreate), self.group(), group, None))
    }

    /// Like [`create`](Self::create), but only the ranks in `group` need call it. `tag` tells apart calls
    /// that threads make at the same time, and has nothing to do with the tags of messages.
    pub fn create_among(&self, group: &Group, tag: u32) -> Result<Option<Self>> {
        self.require_intra("make a communicator for a part of its group")?;
        let (ranks, tag) = (self.ranks_of(group)?, crate::messages::checked_tag(tag)?);
        if group.rank().is_none() {
            return Ok(None);
        }
        let meeting = self.team().meeting_among(Name::CommCreateGroup, &ranks, tag);
        finish(self.found(&meeting, group, group, None))
    }

    pub(crate) fn ranks_of(&self, group: &Group) -> Result<Vec<u32>> {
        let rank = |(place, peer)| match self.group().rank_of(peer) {
            Some(rank) => Ok(rank as u32),
            None => Err(error!(Group, "rank {place} of the group is not in the communicator")),
        };
        group.peers().enumerate().map(rank).collect()
    }
}

fn member(founded: Option<Communicator>) -> Communicator {
    founded.expect("a rank is in its communicator's group")
}
