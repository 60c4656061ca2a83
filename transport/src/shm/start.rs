//! Start-up: the first rank on each host makes the segment and hands it to the others.

use std::os::fd::AsFd;
use std::sync::Arc;

use headway_sync::atomic::Ordering::{Relaxed, Release};
use headway_sync::fence::{self, Reach};
use zerocopy::{FromBytes, IntoBytes};

use super::home::{Home, life};
use super::segment::Segment;
use super::socket::{Socket, Ticket};
use super::{MAX_WRITERS, Shared, Shm};
use crate::{Error, Peer, Roster};

/// The transport between the two halves of its start-up. A barrier of the job goes between them.
pub struct Opening {
    ranks: Vec<Peer>,
    index: usize,
    socket: Socket,
    /// The first rank's.
    made: Option<(Segment, Ticket)>,
}

fn key(first: Peer) -> String {
    format!("shm-{}", first.0)
}

impl Opening {
    /// Prepares to share memory among `ranks`, which are in order and include the caller.
    pub fn begin(roster: &dyn Roster, ranks: Vec<Peer>) -> Result<Self, Error> {
        if ranks.len() > MAX_WRITERS {
            return Err(Error(format!("{} ranks on one host: the limit is {MAX_WRITERS}", ranks.len())));
        }
        let index = ranks.binary_search(&Peer(roster.rank())).expect("a rank is on its own host");
        let socket = Socket::open()?;
        let made = if index == 0 { Some((Segment::create(ranks.len())?, socket.ticket()?)) } else { None };
        if let Some((_, ticket)) = made.as_ref().filter(|_| ranks.len() > 1) {
            roster.put(&key(ranks[0]), ticket.as_bytes())?;
        }
        Ok(Self { ranks, index, socket, made })
    }

    pub fn finish(self, roster: &dyn Roster) -> Result<Shm, Error> {
        let Self { ranks, index, socket, made } = self;
        let segment = match made {
            Some((segment, ticket)) => {
                socket.hand_out(&segment, ticket, ranks.len() - 1).map(|()| segment)?
            }
            None => {
                let ticket = Ticket::read_from_bytes(&roster.get(&key(ranks[0]))?)
                    .map_err(|_| Error("all ranks must use the same version of Headway".into()))?;
                socket.fetch(ticket)?
            }
        };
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
        Ok(Shm::new(home, Some(shared), has_heavy_fences))
    }
}
