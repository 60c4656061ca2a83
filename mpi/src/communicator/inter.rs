//! Joining two groups into an intercommunicator, and merging one back.

use headway_engine::Peer;
use zerocopy::IntoBytes;

use super::Communicator;
use super::founding::{Card, Founding, Side, Wish};
use crate::collective::finish;
use crate::error::{Error, ErrorClass, Result, error};
use crate::{Group, records};

/// What a leader tells of each of its ranks: its peer number, then, in a second list, its card.
const ENTRY: usize = size_of::<u32>() + size_of::<Card>();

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
        let heard = if self.rank() == leader { trade(&founding.near, bridge, tag) } else { Ok(Vec::new()) };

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
        finish(link.broadcast_bytes(&mut list, leader))?;

        let (peers, cards) = list.split_at(list.len() / ENTRY * size_of::<u32>());
        let far = Side::read(Group::new(records(peers).map(Peer), None), cards);
        if far.group.intersection(self.group()).size() > 0 {
            return Err(error!(
                Communicator,
                "the two groups of an intercommunicator may not share a process"
            ));
        }
        let goes_first = self.group().peers()[0] < far.group.peers()[0];
        founding.into_inter(far, goes_first)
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

/// A leader's part: sends the list of its ranks to the other leader, and returns that one's list.
fn trade(near: &Side, bridge: Option<(&Communicator, usize)>, tag: u32) -> Result<Vec<u8>> {
    let (bridge, other) = bridge.ok_or_else(|| error!(Communicator, "the leader must pass a bridge"))?;
    let (tag, reach) = (crate::messages::checked_tag(tag)?, bridge.remote_group().unwrap_or(bridge.group()));
    match reach.translate(other, &near.group)? {
        Some(_) => Err(error!(Rank, "the remote leader, rank {other} of the bridge, is in the local group")),
        None => {
            let peers: Vec<u32> = near.group.peers().iter().map(|peer| peer.0).collect();
            bridge.team().trade_bytes(other, tag, &[peers.as_bytes(), near.cards.as_bytes()].concat())
        }
    }
}
