//! Start-up: the first of the ranks that share memory makes the segment and hands it to the others.

use std::os::fd::AsFd;
use std::sync::Arc;

use headway_sync::atomic::Ordering::{Relaxed, Release};
use headway_sync::fence::{self, Reach};

use super::home::{Home, life};
use super::segment::Segment;
use super::socket::{Socket, Ticket};
use super::{MAX_WRITERS, Shared, Shm};
use crate::{Error, Peer};

impl Shm {
    /// Shares memory among `ranks`, which are in order and include `me`. `ticket` is the first one's,
    /// which may have `made` the segment already.
    pub fn open(
        socket: Socket,
        made: Option<Segment>,
        ranks: Vec<Peer>,
        me: Peer,
        ticket: Ticket,
    ) -> Result<Self, Error> {
        if ranks.len() > MAX_WRITERS {
            return Err(Error(format!("{} ranks on one host: the limit is {MAX_WRITERS}", ranks.len())));
        }
        let index = ranks.binary_search(&me).expect("a rank is its own neighbour");
        let segment = match made {
            Some(segment) => segment,
            None if index == 0 => Segment::create(ranks.len())?,
            None => socket.fetch(ticket)?,
        };
        if index == 0 {
            socket.hand_out(&segment, ticket, ranks.len() - 1)?;
        }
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
        let shared =
            Shared { segment: Arc::new(segment), socket: Arc::new(socket), ranks, index: index as u16 };
        Ok(Self::new(home, Some(shared), has_heavy_fences))
    }
}
