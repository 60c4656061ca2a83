//! How the ranks of a new communicator come to one context id, so that none needs a table of the others'.
//!
//! Each reserves the lowest id that it has free, and an allreduce shows whether all have the same. If not, they try
//! again from the highest. Other foundings may take ids meanwhile, so they give up after a few rounds. Each then keeps
//! the id that it has, and senders use the receiver's.

use std::sync::Arc;

use headway_engine::{Bid, Engine, Reservation};

use super::lane::Move;
use crate::algorithms::Meeting;
use crate::error::Result;

const ROUNDS: usize = 5;

pub(super) struct Agreement {
    /// This rank's contexts.
    pub reserved: Result<Reservation>,
    /// Whether all ranks have the same id for theirs. That is false after a failure.
    pub is_alike: bool,
    /// If all ranks have lanes to offer.
    pub to_lane: Option<Move>,
}

pub(super) async fn agree(engine: &Arc<Engine>, meeting: &Meeting) -> Agreement {
    let (mut reserved, mut lane) = (engine.reserve_context(), None);
    let mut is_alike = false;
    for round in 0..ROUNDS {
        let word = |Bid { pair, generation }| u64::from(pair) << 32 | u64::from(generation);
        let own = reserved.as_ref().map_or(u64::MAX, |it| word(it.bid()));
        let mut words = [own, !own, engine.unreserved_from().into(), !(engine.lanes_on_offer() as u64)];
        if round == 0 { meeting } else { meeting.perhaps() }.maximise(&mut words).await;
        let (highest, lowest, top) = (words[0], !words[1], words[2]);
        if meeting.outcome().is_err() {
            continue;
        }
        // Live communicators have ids in a row, and so take the lanes in turn.
        lane = (highest >> 32).checked_rem(!words[3]).map(|turn| 1 + turn as usize);
        if highest == lowest || highest == u64::MAX {
            is_alike = highest != u64::MAX;
            break;
        }
        // Where the ranks' free ids interleave, they would creep upwards for ever.
        let pair = if round == 1 && highest >> 32 != lowest >> 32 { top } else { highest >> 32 };
        let floor = Bid { pair: pair as u32, generation: highest as u32 };
        if own != word(floor) && round + 1 < ROUNDS {
            drop(reserved);
            reserved = engine.reserve_context_from(floor).or_else(|_| engine.reserve_context());
        }
    }
    let to_lane = lane.zip(reserved.as_ref().ok()).map(|(lane, reserved)| Move { lane, bid: reserved.bid() });
    Agreement { reserved: reserved.map_err(Into::into), is_alike, to_lane }
}
