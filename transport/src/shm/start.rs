//! Start-up: a rank moves into its home.

use std::os::fd::AsFd;
use std::sync::Arc;

use headway_sync::atomic::Ordering::{Relaxed, Release};
use headway_sync::fence::{self, Reach};

use super::home::{Home, life};
use super::segment::Segment;
use super::socket::Socket;
use super::{Shared, Shm};
use crate::{Error, Peer};

impl Shm {
    /// Shares `segment` with `ranks`, which are in order. This rank has the place `index` among them.
    pub fn open(
        segment: Arc<Segment>,
        socket: Socket,
        ranks: Vec<Peer>,
        index: usize,
    ) -> Result<Self, Error> {
        let home = Home::open(segment.as_fd(), index)?;
        segment.hold(index)?;
        let has_heavy_fences = fence::enable(Reach::Host);
        let header = home.header();
        if !has_heavy_fences {
            header.bell.insist_on_fences();
        }
        // Start wary: a job that never gets busy never needs a heavy fence.
        header.bell.arm(super::Sleep::OnFutex, false);
        header.bell.disarm();
        header.socket.store(socket.name, Relaxed);
        header.process.store(super::process_mark(), Relaxed);
        header.life.store(life::RUNNING, Release);
        let shared = Shared { segment, socket: Arc::new(socket), ranks, index: index as u16 };
        Ok(Self::new(home, Some(shared), has_heavy_fences))
    }
}
