//! All-to-all.

use headway_engine::Buffer;

use super::blocks::Blocks;
use crate::algorithms::call::Call;
use crate::algorithms::hosts::Hosts;
use crate::algorithms::limits::{RELAYED_BLOCK_BYTES, RELAYED_RANKS, STAGE_BYTES, STAGED_BLOCK_BYTES};
use crate::algorithms::link::Link;
use crate::algorithms::messages::Batch;
use crate::algorithms::schedule::Schedule;
use crate::algorithms::scratch::Scratch;
use crate::algorithms::view::join;
use crate::error::Result;

/// Every rank sends a block of its own to every rank.
pub struct Alltoall {
    /// The block for each rank, unless the one from that rank is to replace it.
    pub outgoing: Option<Blocks>,
    /// Where the block from each rank goes.
    pub incoming: Blocks,
}

impl Schedule for Alltoall {
    async fn run(&self, call: &Call<'_>) -> Result {
        let link = call.across().unwrap_or_else(|| call.link());
        alltoall(&link, self.outgoing.as_ref(), &self.incoming).await
    }
}

async fn alltoall(link: &Link<'_>, separate: Option<&Blocks>, incoming: &Blocks) -> Result {
    let outgoing = separate.unwrap_or(incoming);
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
    Ok(())
}

/// Each block travels once, straight to its place. Ranks begin with different partners.
pub(super) async fn direct(
    link: &Link<'_>,
    outgoing: impl Fn(usize) -> Buffer,
    incoming: &Blocks,
    copy_own: bool,
) {
    let mut batch = Batch::new();
    for rank in link.others() {
        batch.send_block(link, rank, outgoing(rank));
    }
    if copy_own {
        link.copy(&outgoing(link.rank), &incoming.get(link.rank));
    }
    if let (2, false) = (link.size, link.across) {
        let block = incoming.get(1 - link.rank);
        if !block.is_empty() {
            link.receive_up_to(1 - link.rank, block).await;
        }
    } else {
        link.others().rev().for_each(|rank| batch.receive_block(link, rank, incoming.get(rank)));
    }
    batch.wait(link).await;
}

/// In place, pair by pair, with room for one block.
async fn swap(link: &Link<'_>, blocks: &Blocks) -> Result {
    let mut scratch = Scratch::new();
    let room = scratch.bytes(link.others().map(|rank| blocks.get(rank).len()).max().unwrap_or(0))?;
    for round in 0..link.size {
        let partner = link.back(round, link.rank);
        let block = blocks.get(partner);
        if partner != link.rank && !block.is_empty() {
            let saved = room.part(0..block.len());
            link.copy(&block, &saved);
            link.exchange(partner, saved, partner, block).await;
        }
    }
    Ok(())
}

/// Bruck's all-to-all: a block covers its distance bit by bit, in the company of half the others.
async fn relay(link: &Link<'_>, outgoing: &Blocks, incoming: &Blocks, len: usize) -> Result {
    let mut scratch = Scratch::new();
    let room = scratch.bytes(2 * link.size * len)?;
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
    Ok(())
}

/// The hosts' leaders carry all the blocks, so one message goes each way between two hosts.
async fn by_host(link: &Link<'_>, hosts: &Hosts, outgoing: &Blocks, incoming: &Blocks, len: usize) -> Result {
    let host = link.host();
    let (outgoing, incoming) = (outgoing.whole(link.size), incoming.whole(link.size));
    let Some(leaders) = link.leaders() else {
        host.send(0, outgoing).await;
        host.receive(0, incoming).await;
        return Ok(());
    };
    // A row of outgoing blocks for each rank of this host, then a row of incoming ones for each.
    let mut scratch = Scratch::new();
    let stage = scratch.bytes(2 * host.size * link.size * len)?;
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
        join((0..host.size).flat_map(|row| hosts.ranks(other, 1).map(move |rank| cells(row, rank, 1))))
    };
    let from = |other| {
        join(
            hosts
                .ranks(other, 1)
                .flat_map(|rank| (host.size..2 * host.size).map(move |row| cells(row, rank, 1))),
        )
    };
    leaders.others().for_each(|other| batch.send(&leaders, other, to(other)));
    leaders.others().for_each(|other| batch.receive(&leaders, other, from(other)));
    link.copy(&to(leaders.rank), &from(leaders.rank));
    batch.wait(link).await;

    host.others().for_each(|rank| batch.send(&host, rank, row(host.size + rank)));
    link.copy(&row(host.size), &incoming);
    batch.wait(link).await;
    Ok(())
}
