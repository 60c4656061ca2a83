//! Joining two groups into an intercommunicator, and merging one back.

use headway_engine::{Identity, Peer};
use headway_transport::Place;
use zerocopy::IntoBytes;

use super::Communicator;
use super::founding::{Founding, Record, Side, Wish};
use crate::algorithms::{Meeting, Name, finish};
use crate::error::{Result, error};
use crate::{Group, decoded};

/// An [`Identity`] as it is sent. A peer's number would mean nothing to another job.
type Sent = [u64; 2];

/// What a leader tells of each of its ranks, in three lists: its identity, its place and its record.
const ENTRY: usize = size_of::<Sent>() + size_of::<Place>() + size_of::<Record>();

impl Communicator {
    /// Joins this communicator's group to another that it does not overlap. *Collective* over both.
    ///
    /// Each group has a `leader`. It alone passes a `bridge`: a communicator that holds both leaders, and
    /// the other leader's rank there. `tag` tells apart calls between the same leaders.
    pub fn bridge(&self, leader: usize, bridge: Option<(&Self, usize)>, tag: u32) -> Result<Self> {
        self.require_intra("be one side of another")?;
        if leader >= self.size() {
            return Err(error!(Rank, "the leader {leader} is not one of the {} local ranks", self.size()));
        }
        let meeting = self.team().blocking_meeting(Name::IntercommCreate);
        let founding = finish(Founding::begin(self, &meeting, Wish::default(), true));
        // Gives every rank the list for which the leader trades its own.
        let swap = |list: &[u8]| {
            let traded = if self.rank() == leader {
                trade(&meeting, self.group(), list, bridge, tag)
            } else {
                Ok(Vec::new())
            };
            let traded = traded.inspect_err(|error| meeting.fail(error)).unwrap_or_default();
            finish(meeting.broadcast_bytes(traded, leader))
        };

        let engine = self.engine();
        let near: Vec<Identity> = self.group().peers().map(|peer| engine.identity(peer)).collect();
        let names: Vec<Sent> = near.iter().map(|identity| [identity.job, identity.rank.into()]).collect();
        let here = engine.place();
        let mine = here.map_or([0; size_of::<Place>()], |place| zerocopy::transmute!(place));
        let places = finish(meeting.allgather_bytes(&mine));
        let list = swap(&[names.as_bytes(), &places, founding.near.records.as_bytes()].concat());
        let (names, rest) = list.split_at(list.len() / ENTRY * size_of::<Sent>());
        let (places, records) = rest.split_at(list.len() / ENTRY * size_of::<Place>());
        let far: Vec<_> =
            decoded(names).map(|[job, rank]: Sent| Identity { job, rank: rank as u32 }).collect();

        // Ranks of several jobs may never have heard of each other. A rank that has met a failure cannot tell
        // whether there are several, so all take these steps.
        let is_one_job = near.iter().chain(&far).all(|identity| identity.job == near[0].job);
        let introduces = !is_one_job && meeting.outcome().is_ok();
        // Only those that must listen for the others begin to.
        let audience = here.filter(|_| places.chunks(mine.len()).all(|place| place == mine));
        let own = introduces.then(|| engine.introduction(audience)).transpose();
        let own = own.inspect_err(|error| meeting.fail(&error.clone().into())).unwrap_or_default();
        let all = finish(meeting.deliver_bytes(own.map(|own| (leader, own)).into_iter().collect()));
        let all: Vec<_> = all.into_iter().map(|(_, introduction)| introduction).collect();
        let list = swap(&postcard::to_stdvec(&all).expect("a vector has room for any list"));
        meeting.outcome()?;

        let peers: Vec<Peer> = if is_one_job {
            far.iter().map(|identity| Peer(identity.rank)).collect()
        } else {
            let list: Vec<&[u8]> = postcard::from_bytes(&list)
                .map_err(|why| error!(Internal, "the remote leader's list is garbled: {why}"))?;
            list.into_iter().map(|introduction| engine.introduce(introduction)).collect::<Result<_, _>>()?
        };
        let side = Side::read(Group::new(peers, None), records);
        if side.group.intersection(self.group()).size() > 0 {
            return Err(error!(
                Communicator,
                "the two groups of an intercommunicator may not share a process"
            ));
        }
        founding.into_inter(side, near[0] < far[0])
    }

    /// The intracommunicator of both groups of this intercommunicator. *Collective.*
    ///
    /// If only one group passes `high`, its ranks come last.
    pub fn merge(&self, high: bool) -> Result<Self> {
        let Some(remote) = &self.0.remote else {
            return Err(error!(Communicator, "only an intercommunicator can be merged"));
        };
        let meeting = self.team().blocking_meeting(Name::IntercommMerge);
        let (mut founding, far) =
            finish(Founding::among(self, &meeting, Wish { color: None, key: high.into() }))?;
        let (near, far) = (&founding.near, &far.expect("an intercommunicator has a remote group"));
        let near_first = (near.records[0].key, !remote.goes_first) < (far.records[0].key, remote.goes_first);
        founding.near = if near_first { near.followed_by(far) } else { far.followed_by(near) };
        founding.into_intra()
    }
}

/// A leader's part: sends a `list` of its group `near` to the other leader, and returns that one's list.
fn trade(
    meeting: &Meeting,
    near: &Group,
    list: &[u8],
    bridge: Option<(&Communicator, usize)>,
    tag: u32,
) -> Result<Vec<u8>> {
    let (bridge, other) = bridge.ok_or_else(|| error!(Communicator, "the leader must pass a bridge"))?;
    let (tag, reach) = (crate::messages::checked_tag(tag)?, bridge.remote_group().unwrap_or(bridge.group()));
    match reach.translate(other, near)? {
        Some(_) => Err(error!(Rank, "the remote leader, rank {other} of the bridge, is in the local group")),
        None => Ok(meeting.trade_bytes(bridge.team(), other, tag, list)),
    }
}
