//! Start-up: a rank moves into its home.

use std::os::fd::AsFd;
use std::sync::Arc;

use headway_sync::atomic::Ordering::Relaxed;
use headway_sync::fence::{self, Reach};

use super::home::Home;
use super::segment::{self, Segment};
use super::socket::Socket;
use super::status::Life;
use super::{Planner, Shared, Shm, Sleep};
use crate::{Error, Peer};

impl Shm {
    /// Shares `segment` with `ranks`, which are in order. This rank has the place `index` among them.
    pub fn open(
        segment: Arc<Segment>,
        socket: Socket,
        ranks: Vec<Peer>,
        index: usize,
    ) -> Result<Self, Error> {
        segment.hold(index)?;
        let home = Home::new(segment.homes.clone(), index);
        Self::start(
            home,
            Shared { segment, socket: Arc::new(socket), ranks: ranks.into(), index: index as u16 },
        )
    }

    /// A transport to the lane with this `number`, from 1 on, of each of the job's ranks in the segment.
    pub fn lane(&self, number: usize) -> Result<Self, Error> {
        let shared = self
            .shared
            .clone()
            .filter(|_| self.is_wanted)
            .ok_or_else(|| Error("this rank shares no memory".into()))?;
        let home = Home::new(shared.segment.lane(number)?, shared.index.into());
        if home.status().life() != Life::Starting {
            return Err(Error(format!("lane {number} has been opened before")));
        }
        let mut lane = Self::start(home, shared)?;
        lane.planner = Planner::new(self.planner.setting, self.planner.is_crowded);
        Ok(lane)
    }

    fn start(home: Home, shared: Shared) -> Result<Self, Error> {
        home.allocate(shared.segment.as_fd())?;
        let (header, has_heavy_fences) = (home.header(), fence::enable(Reach::Host));
        if !has_heavy_fences {
            header.bell.insist_on_fences();
        }
        // Start wary: a job that never gets busy never needs a heavy fence.
        header.bell.arm(Sleep::OnFutex, false);
        header.bell.disarm();
        header.socket.store(shared.socket.name, Relaxed);
        home.status().start(segment::process_mark());
        let mut shm = Self::new(home, Some(shared), has_heavy_fences);
        shm.wake_waiters();
        Ok(shm)
    }
}
