//! Gather and scatter, which are each other's mirror image.

use headway_engine::Buffer;

use super::blocks::Blocks;
use crate::algorithms::call::Call;
use crate::algorithms::hosts::Hosts;
use crate::algorithms::label::Root;
use crate::algorithms::limits::STAGED_BLOCK_BYTES;
use crate::algorithms::link::Link;
use crate::algorithms::messages::Batch;
use crate::algorithms::schedule::Schedule;
use crate::algorithms::scratch::Scratch;

/// Which way the blocks go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From every rank to the root.
    Gather,
    /// From the root to every rank.
    Scatter,
}

/// Moves one block between each rank and the root.
pub struct Rooted {
    /// Which way.
    pub direction: Direction,
    /// This rank's block, unless the root leaves its own in place or has none.
    pub own: Option<Buffer>,
    /// At the root, every rank's block.
    pub all: Option<Blocks>,
    /// Who holds them all.
    pub root: Root,
    /// Whether the form of the call promises blocks of one length.
    pub even: bool,
}

impl Schedule for Rooted {
    async fn run(&self, call: &Call<'_>) {
        let link = call.across().unwrap_or_else(|| call.link());
        let root = match self.root {
            Root::Here => link.rank,
            Root::At(root) => root,
            Root::Beside => return,
        };
        if let Some(hosts) = link.hosts.filter(|_| self.even) {
            let len = self.all.as_ref().and_then(Blocks::even_len).or(self.own.as_ref().map(Buffer::len));
            if let Some(len @ 1..=STAGED_BLOCK_BYTES) = len {
                return self.staged(&link, hosts, root, len).await;
            }
        }
        self.direct(&link, root).await;
    }

    fn root(&self) -> Option<Root> {
        Some(self.root)
    }
}

impl Rooted {
    /// Each block travels once, straight to its place.
    async fn direct(&self, link: &Link<'_>, root: usize) {
        let mut batch = Batch::new();
        let Some(all) = &self.all else {
            let Some(own) = self.own.clone().filter(|own| !own.is_empty()) else { return };
            return match self.direction {
                Direction::Gather => link.send(root, own).await,
                Direction::Scatter => {
                    batch.receive_block(link, root, own);
                    batch.wait(link).await;
                }
            };
        };
        for rank in link.others() {
            match self.direction {
                Direction::Gather => batch.receive_block(link, rank, all.get(rank)),
                Direction::Scatter => {
                    batch.make_room(link).await;
                    batch.send_block(link, rank, all.get(rank));
                }
            }
        }
        if self.own.is_some() {
            self.copy_own(link, &all.get(root));
        }
        batch.wait(link).await;
    }

    /// Small blocks travel together: one message for each host, along a binomial tree of hosts.
    async fn staged(&self, link: &Link<'_>, hosts: &Hosts, root: usize, len: usize) {
        let levels = link.levels(root);
        let Some((leaders, top)) = &levels.leaders else {
            self.direct(&levels.host, levels.leader).await;
            return;
        };
        // This leader answers for `span` hosts from its own on, and holds their blocks in that order.
        let place = leaders.back(leaders.rank, *top);
        let lowest_bit = place & place.wrapping_neg();
        let span = if place == 0 { leaders.size } else { lowest_bit.min(leaders.size - place) };
        let ranks = |skip, count| hosts.ranks_on(leaders.rank + skip, count);
        let mut scratch = Scratch::new();
        let stage = match &self.all {
            Some(all) => all.join_runs(hosts.runs(leaders.rank, span)),
            None => scratch.bytes(link.call, ranks(0, span) * len),
        };
        let blocks = |first: usize, count: usize| stage.part(first * len..(first + count) * len);

        let parent = (place > 0).then(|| leaders.back(leaders.rank, lowest_bit));
        if let (Some(parent), Direction::Scatter) = (parent, self.direction) {
            leaders.receive(parent, stage.clone()).await;
        }
        let mut batch = Batch::new();
        let mut start = |link, rank, buffer| match self.direction {
            Direction::Gather => batch.receive(link, rank, buffer),
            Direction::Scatter => batch.send(link, rank, buffer),
        };
        for skip in leaders.distances().rev().filter(|&skip| skip < span) {
            let below = blocks(ranks(0, skip), ranks(skip, skip.min(span - skip)));
            start(leaders, leaders.on(leaders.rank, skip), below);
        }
        for rank in levels.host.others() {
            start(&levels.host, rank, blocks(rank, 1));
        }
        self.copy_own(link, &blocks(levels.leader, 1));
        batch.wait(link).await;
        if let (Some(parent), Direction::Gather) = (parent, self.direction) {
            leaders.send(parent, stage).await;
        }
    }

    fn copy_own(&self, link: &Link<'_>, among_all: &Buffer) {
        match (&self.own, self.direction) {
            (None, _) => {}
            (Some(own), Direction::Gather) => link.copy(own, among_all),
            (Some(own), Direction::Scatter) => link.copy(among_all, own),
        }
    }
}
