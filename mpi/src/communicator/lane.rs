//! Moving a new communicator to a lane of its own, so that threads on different ones need not meet.
//!
//! It is founded on the first lane, which gives out the ids. Each rank then makes the same contexts on the other lane,
//! and they use those only if all have succeeded.

use std::sync::Arc;

use headway_engine::{Bid, Contexts};

use super::{Communicator, Shared};
use crate::algorithms::{Meeting, boxed};
use crate::error::Result;

/// Where a communicator is to go, which is the same on all its ranks, and this rank's id for it.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub lane: usize,
    pub bid: Bid,
}

impl Communicator {
    /// This intracommunicator, which `founding` has just made, on the lane where it is to stay. *Collective.*
    pub(super) async fn moved(self, to: Option<Move>, founding: &Meeting) -> Result<Self> {
        let is_on_one_host =
            || !self.spans_hosts() && self.group().peers().all(|peer| peer.0 < self.engine().size());
        let Some(to) = to.filter(|_| is_on_one_host()) else { return Ok(self) };
        let (contexts, meeting) = (self.contexts_on(to), self.team().meeting_like(founding));
        let mut has_failed = [contexts.is_none().into()];
        boxed(|| meeting.maximise(&mut has_failed)).await;
        meeting.outcome()?;
        let Some(Contexts { user, internal }) = contexts.filter(|_| has_failed == [0]) else {
            return Ok(self);
        };
        let shared =
            Shared::new(self.0.process.clone(), user, self.team().twin(internal), self.group().clone());
        Ok(Self(Arc::new(Shared { topology: self.placed().cloned(), _founded_as: Some(self), ..shared })))
    }

    fn contexts_on(&self, Move { lane, bid }: Move) -> Option<Contexts> {
        let first = Some(self.engine()).filter(|first| first.lanes_reach(self.group().peers()))?;
        // The id may still be taken there, by a freed communicator in which a receive waits.
        let reserved = first.further_lane(lane).ok()?.reserve_context_from(bid).ok()?;
        (reserved.bid() == bid).then(|| reserved.bind(self.rank() as u32, self.context().members().clone()))
    }
}
