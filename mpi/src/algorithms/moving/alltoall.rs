//! All-to-all.

use headway_engine::Buffer;

use super::blocks::Blocks;
use crate::algorithms::call::Call;
use crate::algorithms::hall::entry::Business;
use crate::algorithms::hosts::Hosts;
use crate::algorithms::limits::{
    HALL_BLOCK_BYTES, RELAYED_BLOCK_BYTES, RELAYED_RANKS, SENDS_IN_FLIGHT, STAGE_BYTES, STAGED_BLOCK_BYTES,
};
use crate::algorithms::link::Link;
use crate::algorithms::messages::Batch;
use crate::algorithms::schedule::Schedule;
use crate::algorithms::scratch::Scratch;
use crate::algorithms::team::Team;
use crate::algorithms::view::join;

/// Every rank sends a block of its own to every rank.
pub struct Alltoall {
    /// The block for each rank, unless the one from that rank is to replace it.
    pub outgoing: Option<Blocks>,
    /// Where the block from each rank goes.
    pub incoming: Blocks,
}

impl Schedule for Alltoall {
    #[inline]
    fn business(&self, team: &Team) -> Option<Business> {
        let len = self
            .incoming
            .even_len()
            .filter(|&len| team.hosts.is_none() && (len <= HALL_BLOCK_BYTES || team.is_eager()))?;
        Some(Business { bytes: len * team.size, is_mutual: true })
    }

    async fn run(&self, call: &Call<'_>) {
        let link = call.across().unwrap_or_else(|| call.link());
        alltoall(&link, self.outgoing.as_ref(), &self.incoming).await
    }
}

async fn alltoall(link: &Link<'_>, separate: Option<&Blocks>, incoming: &Blocks) {
    let outgoing = separate.unwrap_or(incoming);
    if let Some(hall) = link.hall() {
        separate.into_iter().for_each(|own| link.copy(&own.get(link.rank), &incoming.get(link.rank)));
        hall.alltoall(|rank| outgoing.get(rank), |rank| incoming.get(rank)).await;
        return;
    }
    if let Some(len @ 1..=STAGED_BLOCK_BYTES) = incoming.even_len().filter(|_| !link.across) {
        let shared = |hosts: &&Hosts| hosts.widest > 1 && hosts.widest * link.size * len <= STAGE_BYTES;
        if let Some(hosts) = link.hosts.filter(shared) {
            return by_host(link, hosts, outgoing, incoming, len).await;
        }
        if link.size >= RELAYED_RANKS && len <= RELAYED_BLOCK_BYTES {
            return relay(link, outgoing, incoming, len).await;
        }
    }
    if separate.is_none() {
        return swap(link, incoming).await;
    }
    direct(link, |rank| outgoing.get(rank), incoming, !link.across).await;
}

/// Each block travels once, straight to its place. Ranks begin with different partners.
pub(super) async fn direct(
    link: &Link<'_>,
    outgoing: impl Fn(usize) -> Buffer,
    incoming: &Blocks,
    copy_own: bool,
) {
    let (mut sends, mut receives, mut others) = (Batch::new(), Batch::new(), link.others());
    others.by_ref().take(SENDS_IN_FLIGHT).for_each(|rank| sends.send_block(link, rank, outgoing(rank)));
    if copy_own {
        link.copy(&outgoing(link.rank), &incoming.get(link.rank));
    }
    // With every receive posted, no send waits for another.
    link.others().rev().for_each(|rank| receives.receive_block(link, rank, incoming.get(rank)));
    for rank in others {
        sends.make_room(link).await;
        sends.send_block(link, rank, outgoing(rank));
    }
    receives.wait(link).await;
    sends.wait(link).await;
}

/// In place, pair by pair, with room for one block.
async fn swap(link: &Link<'_>, blocks: &Blocks) {
    let mut scratch = Scratch::new();
    let room = scratch.bytes(link.call, link.others().map(|rank| blocks.get(rank).len()).max().unwrap_or(0));
    for round in 0..link.size {
        let partner = link.back(round, link.rank);
        let block = blocks.get(partner);
        if partner != link.rank && !block.is_empty() {
            let saved = room.part(0..block.len());
            link.copy(&block, &saved);
            link.exchange(partner, saved, partner, block).await;
        }
    }
}

/// Bruck's all-to-all: a block covers its distance bit by bit, in the company of half the others.
async fn relay(link: &Link<'_>, outgoing: &Blocks, incoming: &Blocks, len: usize) {
    let mut scratch = Scratch::new();
    let room = scratch.bytes(link.call, 2 * link.size * len);
    let (stage, arrivals) = (room.part(0..link.size * len), room.part(link.size * len..room.len()));
    link.copy(&outgoing.join((0..link.size).map(|distance| link.on(link.rank, distance))), &stage);
    for bit in link.distances() {
        let distances = (0..link.size).filter(|distance| distance & bit != 0);
        let moving = join(distances.map(|distance| stage.part(distance * len..(distance + 1) * len)));
        let arrivals = arrivals.part(0..moving.len());
        link.exchange(link.on(link.rank, bit), moving.clone(), link.back(link.rank, bit), arrivals.clone())
            .await;
        link.copy(&arrivals, &moving);
    }
    link.copy(&stage, &incoming.join((0..link.size).map(|distance| link.back(link.rank, distance))));
}

/// The hosts' leaders carry all the blocks, so one message goes each way between two hosts.
async fn by_host(link: &Link<'_>, hosts: &Hosts, outgoing: &Blocks, incoming: &Blocks, len: usize) {
    let host = link.host();
    let (outgoing, incoming) = (outgoing.whole(link.size), incoming.whole(link.size));
    let Some(leaders) = link.leaders() else {
        host.send(0, outgoing).await;
        host.receive(0, incoming).await;
        return;
    };
    // A row of outgoing blocks for each rank of this host, then a row of incoming ones for each.
    let mut scratch = Scratch::new();
    let stage = scratch.bytes(link.call, 2 * host.size * link.size * len);
    let cells = |row: usize, first: usize, count: usize| {
        let start = (row * link.size + first) * len;
        stage.part(start..start + count * len)
    };
    let row = |row| cells(row, 0, link.size);
    let mut batch = Batch::new();
    host.others().for_each(|rank| batch.receive(&host, rank, row(rank)));
    link.copy(&outgoing, &row(0));
    batch.wait(link).await;

    // Between hosts, blocks are in the order of their senders, and then of their receivers.
    let to = |other| {
        join(
            (0..host.size)
                .flat_map(|row| hosts.runs(other, 1).map(move |run| cells(row, run.start, run.len()))),
        )
    };
    let from = |other| {
        join(
            hosts
                .runs(other, 1)
                .flatten()
                .flat_map(|rank| (host.size..2 * host.size).map(move |row| cells(row, rank, 1))),
        )
    };
    let mut sends = Batch::new();
    leaders.others().for_each(|other| batch.receive(&leaders, other, from(other)));
    for other in leaders.others() {
        sends.make_room(link).await;
        sends.send(&leaders, other, to(other));
    }
    link.copy(&to(leaders.rank), &from(leaders.rank));
    batch.wait(link).await;
    sends.wait(link).await;

    host.others().for_each(|rank| batch.send(&host, rank, row(host.size + rank)));
    link.copy(&row(host.size), &incoming);
    batch.wait(link).await;
}
