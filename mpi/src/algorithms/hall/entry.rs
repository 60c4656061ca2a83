//! Which calls use a communicator's hall, and in which order.
//!
//! A hall is opened only once the communicator has proved busy. All ranks count the same calls, so they decide alike.
//! Rounds have one order, so a call waits for the nonblocking ones before it to leave.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use headway_engine::Status;

use super::opening::open;
use crate::algorithms::call::{Call, Waits, boxed};
use crate::algorithms::limits::{HALL_RANKS, HALL_SEGMENT_BYTES, OPENING_BYTES, OPENING_CALLS};
use crate::algorithms::team::Team;
use crate::lock;

/// What a collective would do in a hall. It must be the same on all ranks.
#[derive(Clone, Copy)]
pub struct Business {
    /// The bytes that a rank puts in.
    pub(in crate::algorithms) bytes: usize,
    /// Whether every rank waits for every other in any case, as they must to open a hall.
    pub(in crate::algorithms) is_mutual: bool,
}

/// A call's place in the queue.
pub(in crate::algorithms) struct Place<'a>(&'a Team);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let Team { door, engine, .. } = self.0;
        let next = {
            let mut queue = lock(&door.queue);
            door.queued.fetch_sub(1, Release);
            queue.waiting.pop_front()
        };
        // Only this completes it, so it is pending.
        next.into_iter().for_each(|next| drop(engine.complete_external(next, Status::empty())));
    }
}

impl<'a> Call<'a> {
    /// Lets the call use the hall, if it should. The first poll must be made when the call is, and the place must be
    /// kept until the call ends.
    #[inline(always)]
    pub(in crate::algorithms) async fn enter(&'a self, business: Option<Business>) -> Option<Place<'a>> {
        let (business, door) = (business.filter(|it| it.bytes > 0)?, &self.team.door);
        if self.waits == Waits::Block && door.hall.get().is_some() && door.queued.load(Acquire) == 0 {
            self.is_in_hall.store(true, Relaxed);
            return None;
        }
        let opens = self.count(business)?;
        boxed(|| self.queue_up(opens)).await
    }

    /// Whether the call is to open the hall, if it is to queue at all.
    #[inline(never)]
    fn count(&self, Business { bytes, is_mutual }: Business) -> Option<bool> {
        let (team, ranks) = (self.team, self.link().host().size);
        // Each round of a call that nobody attends would have to wake the ranks' helpers.
        let is_too_long = self.waits == Waits::Yield && bytes > HALL_SEGMENT_BYTES && !team.is_eager();
        if team.remote.is_some() || !(2..=HALL_RANKS).contains(&ranks) || is_too_long {
            return None;
        }
        let mut queue = lock(&team.door.queue);
        queue.calls += 1;
        let opens = match queue.tried_at {
            None if team.is_eager() => true,
            // The more ranks, the more a hall saves on each call.
            None => {
                is_mutual
                    && (queue.calls >= (256 / ranks as u64).clamp(2, OPENING_CALLS) || bytes >= OPENING_BYTES)
            }
            Some(call) => is_mutual && queue.calls >= 4 * call.max(OPENING_CALLS),
        };
        queue.tried_at = opens.then_some(queue.calls).or(queue.tried_at);
        queue.tried_at.map(|_| opens)
    }

    async fn queue_up(&'a self, opens: bool) -> Option<Place<'a>> {
        let Team { door, engine, .. } = self.team;
        let turn = {
            let mut queue = lock(&door.queue);
            let turn = (door.queued.load(Relaxed) > 0).then(|| engine.start_external());
            let turn = turn.transpose().map_err(|why| self.fail(why.into())).ok()?;
            door.queued.fetch_add(1, Relaxed);
            queue.waiting.extend(turn);
            turn
        };
        if let Some(turn) = turn {
            self.status_of(turn).await;
        }
        let place = Place(self.team);
        if opens
            && door.hall.get().is_none()
            && let Some(hall) = open(&self.link().host()).await
        {
            door.hall.get_or_init(|| Box::new(hall));
        }
        door.hall.get()?;
        self.is_in_hall.store(true, Relaxed);
        Some(place)
    }
}
