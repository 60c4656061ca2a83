//! Allgather.

use headway_engine::Buffer;

use super::alltoall;
use super::blocks::Blocks;
use super::broadcast::broadcast;
use crate::algorithms::call::Call;
use crate::algorithms::hall::entry::Business;
use crate::algorithms::limits::{DIRECT_RANKS, STAGED_BLOCK_BYTES};
use crate::algorithms::link::Link;
use crate::algorithms::messages::Batch;
use crate::algorithms::schedule::Schedule;
use crate::algorithms::team::Team;

/// Gives every rank's block to every rank.
pub struct Allgather {
    /// This rank's block, unless it already lies among `all`.
    pub own: Option<Buffer>,
    /// Where each rank's block goes; in an intercommunicator, those of the remote group.
    pub all: Blocks,
}

impl Schedule for Allgather {
    #[inline]
    fn business(&self, team: &Team) -> Option<Business> {
        let longest =
            self.all.even_len().or_else(|| (0..team.partners()).map(|rank| self.all.get(rank).len()).max());
        Some(Business { bytes: longest?, is_mutual: true })
    }

    async fn run(&self, call: &Call<'_>) {
        let link = call.link();
        let Some(across) = call.across() else {
            allgather(&link, self.own.as_ref(), &self.all).await;
            return;
        };
        // Each block crosses to the other group once, and its first rank passes them all on.
        let mut batch = Batch::new();
        batch.send_block(&across, 0, self.own.clone().unwrap_or_else(Buffer::empty));
        if link.rank == 0 {
            across.others().for_each(|rank| batch.receive_block(&across, rank, self.all.get(rank)));
        }
        batch.wait(&across).await;
        broadcast(&link, &self.all.whole(across.size), 0).await;
    }
}

pub(in crate::algorithms) async fn allgather(link: &Link<'_>, own: Option<&Buffer>, all: &Blocks) {
    let mean = all
        .even_len()
        .unwrap_or_else(|| (0..link.size).map(|rank| all.get(rank).len()).sum::<usize>().div_ceil(link.size));
    if mean == 0 {
        return;
    }
    let place = all.get(link.rank);
    if let Some(hall) = link.hall() {
        own.into_iter().for_each(|own| link.copy(own, &place));
        hall.allgather(own.unwrap_or(&place), |rank| all.get(rank), None).await;
        return;
    }
    if link.hosts.is_none() && (link.size <= DIRECT_RANKS || mean > STAGED_BLOCK_BYTES) {
        let source = own.unwrap_or(&place);
        return alltoall::direct(link, |_| source.clone(), all, own.is_some()).await;
    }
    if let Some(own) = own {
        link.copy(own, &place);
    }
    if link.hosts.is_none() && !link.flat() {
        return double(link, |first, count| {
            all.join_runs([first..link.size.min(first + count), 0..(first + count).saturating_sub(link.size)])
        })
        .await;
    }
    // Each host's leader collects its blocks and hands out everyone's, so a block enters a host once.
    let host = link.host();
    let place_of = |rank| all.get(if link.hosts.is_some() { host.member(rank) } else { rank });
    let mut batch = Batch::new();
    if let Some(hall) = host.hall() {
        hall.allgather(&place, place_of, Some(0)).await;
    } else if host.rank == 0 {
        host.others().for_each(|other| batch.receive_block(&host, other, place_of(other)));
    } else {
        batch.send_block(&host, 0, place);
    }
    batch.wait(link).await;
    if let Some((leaders, hosts)) = link.leaders().zip(link.hosts) {
        double(&leaders, |first, count| all.join_runs(hosts.runs(first, count))).await;
    }
    broadcast(&host, &all.whole(link.size), 0).await;
}

/// Bruck's allgather: each round doubles the run of blocks that a rank holds, from its own on.
/// `run` gives the memory of some number of blocks from a first one.
async fn double(link: &Link<'_>, run: impl Fn(usize, usize) -> Buffer) {
    for distance in link.distances() {
        let count = distance.min(link.size - distance);
        let (to, from) = (link.back(link.rank, distance), link.on(link.rank, distance));
        link.exchange(to, run(link.rank, count), from, run(from, count)).await;
    }
}
