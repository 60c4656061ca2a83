//! Opening further lanes, so that threads that use different communicators need not meet.
//!
//! A communicator has the same lane on all its ranks, and lanes of one number form a network of their own.

use std::sync::Arc;

use headway_settings::Settings;
use headway_sync::atomic::Ordering::Relaxed;
use headway_transport::Peer;

use crate::core::{Driver, LANES, LaneId};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};

/// Further lanes for each CPU of a rank's. A thread often has several communicators, and a library its own.
const PER_CPU: usize = 4;

impl Engine {
    /// Says whether several threads may call at once. Only then are further lanes of any use.
    pub fn expect_threads(&self, expected: bool) {
        self.lanes.expects_threads.store(expected, Relaxed);
        if self.lanes.roll.has_further() {
            self.align_lanes(self.lanes.lock());
        }
    }

    /// How many further lanes this rank would have a new communicator choose from.
    pub fn lanes_on_offer(&self) -> usize {
        // Pollers keep to the first.
        if !self.lanes.expects_threads.load(Relaxed) || self.is_dedicated() {
            return 0;
        }
        *self.lanes.most_further.get_or_init(|| {
            let Settings { lanes, trace, .. } = self.settings();
            // A trace is one stream of events.
            let job = self.job.as_ref().filter(|_| trace.is_none());
            job.map_or(0, |job| lanes.map_or_else(|| PER_CPU * job.cpus_for_threads(), |all| all - 1))
                .min(LANES - 1)
        })
    }

    /// Whether further lanes reach all of `peers`. They all get the same answer.
    pub fn lanes_reach(&self, mut peers: impl Iterator<Item = Peer>) -> bool {
        self.with_lane(Driver::Starter, |lane| peers.all(|peer| lane.network.shares_memory(peer)))
    }

    /// The engine of the further lane `number`, which the first engine opens when first asked.
    pub fn further_lane(self: &Arc<Self>, number: usize) -> Result<Arc<Self>> {
        let place = &self.lanes.further[number];
        let changing = self.lanes.lock();
        if let Some(engine) = place.get() {
            return Ok(engine.clone());
        }
        // An engine is put together on the stack, of which the caller may have little left.
        let (first, (give, take)) = (self.clone(), std::sync::mpsc::channel());
        let thread =
            headway_sync::spawn_thread("headway-lane", move || drop(give.send(first.open_lane(number))));
        drop(thread.map(std::thread::JoinHandle::join));
        let engine = take.try_recv().unwrap_or_else(|_| Err(Error::no_memory("another lane")))?;
        place.get_or_init(|| engine.clone());
        self.lanes.roll.add(number);
        self.align_lanes(changing);
        engine.follow_meters();
        Ok(engine)
    }

    fn open_lane(self: &Arc<Self>, number: usize) -> Result<Arc<Self>> {
        let network = self.with_lane(Driver::Starter, |lane| {
            lane.core.check_running()?;
            lane.network.lane(number).map_err(|why| Error::new(ErrorKind::NoMemory, why))
        })?;
        // The first engine keeps the time limit for all.
        let settings = Settings { timeout: None, ..self.settings() };
        Self::assemble(network, self.size, self.job.clone(), &settings, Some((self, LaneId::new(number))))
    }
}
