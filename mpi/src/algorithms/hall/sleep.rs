//! How a rank waits in a hall when spinning has not been enough.
//!
//! It asks one certain rank for a message, and waits for that as for any other. So the engine advances the call while
//! the program computes, notices if that rank dies, and names it in the hang report. One rank *leads*: it asks a rank
//! that has yet to arrive, and then the next. The others ask their parents in a tree below it.

use std::sync::atomic::Ordering::Relaxed;

use headway_engine::Buffer;

use super::memory::Event;
use super::state::Hall;
use crate::algorithms::call::{Call, Waits};
use crate::algorithms::failure::Failure;
use crate::algorithms::ledger::WAKE_UP;
use crate::algorithms::limits::WOKEN_RANKS;
use crate::algorithms::link::Link;
use crate::algorithms::messages::Batch;
use crate::error::error;

impl Hall {
    /// Waits until `is_over`, which it is once all ranks have arrived in `round`, if not before. `leader` waits for
    /// the same. Tells whether the wait has ended well; if not, the hall is broken.
    pub(super) async fn wait(
        &self,
        link: &Link<'_>,
        round: u32,
        leader: usize,
        is_over: &(dyn Fn() -> bool + Sync),
    ) -> bool {
        let (memory, team) = (&self.memory, link.call.team);
        self.wake(link, Event::Arrival).await;
        if link.call.waits == Waits::Block && team.engine.spin_until(is_over) {
            return true;
        }
        team.ledger.asleep.store(link.call.tag, Relaxed);
        let has_arrived = |rank| memory.part(rank).arrived.has_reached(round);
        while !is_over() {
            if memory.notice().is_some() || team.engine.check_running().is_err() {
                self.give_up(link).await;
                return false;
            }
            let (waker, event) = match link.back(link.rank, leader).checked_sub(1) {
                Some(place) => (link.on(leader, place / WOKEN_RANKS), Event::Release),
                // Those that are woken last tend to arrive last.
                None => match (0..link.size).rfind(|&rank| !has_arrived(rank)) {
                    Some(rank) => (rank, Event::Arrival),
                    None => continue,
                },
            };
            let is_needless = || {
                is_over()
                    || matches!(event, Event::Arrival) && has_arrived(waker)
                    || memory.notice().is_some()
            };
            if memory.sleepers(waker, event).enrol(link.rank, is_needless) {
                let call = Call::new(team, WAKE_UP, link.call.waits);
                link.within(&call).receive(waker, Buffer::empty()).await;
                if let Some(failure) =
                    call.failure.get().filter(|_| !is_over() && team.engine.check_running().is_ok())
                {
                    memory.give_up(&failure.encode());
                }
            }
        }
        true
    }

    /// Fails the call for the cause for which the hall is broken, and lets nobody wait for this rank any more.
    pub(super) async fn give_up(&self, link: &Link<'_>) {
        if let Err(why) = link.call.team.engine.check_running() {
            // The others find this rank lost.
            return link.call.fail(why.into());
        }
        self.is_broken.store(true, Relaxed);
        note(link.call, &self.memory.notice().unwrap_or_default());
        self.wake(link, Event::Arrival).await;
        self.wake(link, Event::Release).await;
    }

    /// Wakes those that have asked this rank to at `event`.
    pub(super) async fn wake(&self, link: &Link<'_>, event: Event) {
        let sleepers = self.memory.sleepers(link.rank, event);
        if sleepers.are_any() {
            // A sleeper's death is no failure of this call.
            let (call, mut sends) = (Call::new(link.call.team, WAKE_UP, link.call.waits), Batch::new());
            let link = link.within(&call);
            for rank in sleepers.take() {
                sends.wake(&link, rank);
            }
            sends.wait(&link).await;
        }
    }
}

/// Fails `call` for the cause that another rank has left in the hall.
#[cold]
pub(super) fn note(call: &Call<'_>, notice: &[u8]) {
    match Failure::decode(notice) {
        Some(failure) => call.note(failure),
        None => call.fail(error!(Internal, "the shared memory of a collective has been overwritten")),
    }
}
