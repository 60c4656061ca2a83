//! Joining two groups into an intercommunicator, and merging one back.

use headway_engine::{Identity, Peer};
use headway_transport::Place;
use zerocopy::IntoBytes;

use super::Communicator;
use super::founding::{Card, Founding, Side, Wish};
use crate::collective::{Meeting, finish};
use crate::error::{Error, ErrorClass, Result, error};
use crate::{Group, records};

/// An [`Identity`] as it is sent. A peer's number would mean nothing to another job.
type Name = [u64; 2];

/// What a leader tells of each of its ranks: its name, then, in a second list, its card.
const ENTRY: usize = size_of::<Name>() + size_of::<Card>();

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
        let link = self.team().blocking_link();
        let founding = finish(Founding::begin(&self.0.process, self.group(), &link, Wish::default()))?;
        let swap = |list: &[u8]| self.swap_through(leader, &link, || trade(self.group(), list, bridge, tag));

        let engine = self.engine();
        let near: Vec<Identity> = self.group().peers().iter().map(|&peer| engine.identity(peer)).collect();
        let names: Vec<Name> = near.iter().map(|identity| [identity.job, identity.rank.into()]).collect();
        let list = swap(&[names.as_bytes(), founding.near.cards.as_bytes()].concat())?;
        let (names, cards) = list.split_at(list.len() / ENTRY * size_of::<Name>());
        let far: Vec<_> =
            records(names).map(|[job, rank]: Name| Identity { job, rank: rank as u32 }).collect();

        let peers: Vec<Peer> = if near.iter().chain(&far).all(|identity| identity.job == near[0].job) {
            far.iter().map(|identity| Peer(identity.rank)).collect()
        } else {
            // Some ranks may never have heard of each other. Only those that must listen for that begin to.
            let here = engine.place();
            let mine = here.map_or([0; size_of::<Place>()], |place| zerocopy::transmute!(place));
            let places = swap(&finish(link.allgather_bytes(&mine))?)?;
            let own =
                engine.introduction(here.filter(|_| places.chunks(mine.len()).all(|place| place == mine)));
            // One that fails here still takes part.
            let outgoing = only_for(leader, own.clone().unwrap_or_default(), self.size());
            let all = finish(link.alltoall_bytes(&outgoing))?;
            let list = swap(&postcard::to_stdvec(&all).expect("a vector has room for any list"))?;
            own?;
            let list: Vec<&[u8]> = postcard::from_bytes(&list)
                .map_err(|why| error!(Internal, "the remote leader's list is garbled: {why}"))?;
            list.into_iter().map(|introduction| engine.introduce(introduction)).collect::<Result<_, _>>()?
        };
        let side = Side::read(Group::new(peers, None), cards);
        if side.group.intersection(self.group()).size() > 0 {
            return Err(error!(
                Communicator,
                "the two groups of an intercommunicator may not share a process"
            ));
        }
        founding.into_inter(side, near[0] < far[0])
    }

    /// Gives every rank the bytes that `leader` gets from `trade`.
    fn swap_through(
        &self,
        leader: usize,
        link: &Meeting,
        trade: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let heard = if self.rank() == leader { trade() } else { Ok(Vec::new()) };
        // A leader that failed passes on the class of its error, so that its group does not hang.
        let mut header = match &heard {
            Ok(list) => [list.len() as u64, 0],
            Err(error) => [0, error.class() as u64],
        };
        finish(link.broadcast_bytes(header.as_mut_bytes(), leader))?;
        let mut list = heard?;
        if header[1] != 0 {
            let cause = format_args!("the local leader, rank {leader}, failed to reach the remote one");
            return Err(Error::new(
                zerocopy::try_transmute!(header[1] as i32).unwrap_or(ErrorClass::Other),
                cause,
            ));
        }
        list.resize(header[0] as usize, 0);
        finish(link.broadcast_bytes(&mut list, leader)).map(|()| list)
    }

    /// The intracommunicator of both groups of this intercommunicator. *Collective.*
    ///
    /// If only one group passes `high`, its ranks come last.
    pub fn merge(&self, high: bool) -> Result<Self> {
        let Some(remote) = &self.0.remote else {
            return Err(error!(Communicator, "only an intercommunicator can be merged"));
        };
        let (link, wish) = (self.team().blocking_link(), Wish { color: None, key: high.into() });
        let mut founding = finish(Founding::begin(&self.0.process, self.group(), &link, wish))?;
        let (near, far) = (&founding.near, &finish(founding.meet(&remote.group, &link))?);
        let near_first = (near.cards[0].key, !remote.goes_first) < (far.cards[0].key, remote.goes_first);
        founding.near = if near_first { near.followed_by(far) } else { far.followed_by(near) };
        founding.into_intra(None)
    }
}

/// What to send to each of `ranks` so that only `leader` gets `bytes`.
fn only_for(leader: usize, bytes: Vec<u8>, ranks: usize) -> Vec<Vec<u8>> {
    let mut outgoing = vec![Vec::new(); ranks];
    outgoing[leader] = bytes;
    outgoing
}

/// A leader's part: sends a `list` of its group `near` to the other leader, and returns that one's list.
fn trade(near: &Group, list: &[u8], bridge: Option<(&Communicator, usize)>, tag: u32) -> Result<Vec<u8>> {
    let (bridge, other) = bridge.ok_or_else(|| error!(Communicator, "the leader must pass a bridge"))?;
    let (tag, reach) = (crate::messages::checked_tag(tag)?, bridge.remote_group().unwrap_or(bridge.group()));
    match reach.translate(other, near)? {
        Some(_) => Err(error!(Rank, "the remote leader, rank {other} of the bridge, is in the local group")),
        None => bridge.team().trade_bytes(other, tag, list),
    }
}
