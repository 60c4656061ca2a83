//! One rank's place in a tree, and messages up and down it.

use headway_engine::Buffer;
use smallvec::SmallVec;

use crate::algorithms::limits::{FLAT_RANKS, PIPELINE_BYTES};
use crate::algorithms::link::{Levels, Link};
use crate::algorithms::messages::Batch;

/// A parent and children, by their ranks in the communicator.
#[derive(Default)]
pub(in crate::algorithms) struct Tree {
    parent: Option<usize>,
    children: SmallVec<[usize; 8]>,
    /// Whether some rank, anywhere in the tree, passes on what it receives.
    deep: bool,
}

impl Tree {
    /// A tree from `root` that enters each host once.
    #[inline]
    pub fn over_hosts(link: &Link<'_>, root: usize, len: usize) -> Self {
        let levels = link.levels(root);
        let mut tree = Self::over_leaders(link, &levels, len);
        tree.span(&levels.host, levels.leader, len);
        tree
    }

    /// The part of that which lies between hosts.
    #[inline]
    pub fn over_leaders(link: &Link<'_>, levels: &Levels<'_>, len: usize) -> Self {
        let mut tree = Self { deep: link.hosts.is_some_and(|hosts| hosts.widest > 1), ..Self::default() };
        if let Some((leaders, root)) = &levels.leaders {
            tree.span(leaders, *root, len);
        }
        tree
    }

    /// Adds this rank's place in a tree over `link` that suits messages of `len` bytes.
    pub fn span(&mut self, link: &Link<'_>, root: usize, len: usize) {
        let fanout = match len {
            // A rank in the middle would have to get a core before those below it could go on.
            _ if link.crowded => FLAT_RANKS,
            // Each child costs its parent the whole message again.
            PIPELINE_BYTES.. => 2,
            _ => 4,
        };
        let place = link.back(link.rank, root);
        let member = |place| link.member(link.on(root, place));
        if place > 0 {
            self.parent = Some(member((place - 1) / fanout));
        }
        self.children.extend((place * fanout + 1..link.size).take(fanout).map(member));
        self.deep |= link.size > fanout + 1;
    }

    /// Returns at the root once every rank has called.
    pub async fn up(&self, link: &Link<'_>) {
        let everyone = link.everyone();
        for &child in &self.children {
            everyone.receive(child, Buffer::empty()).await;
        }
        if let Some(parent) = self.parent {
            everyone.send(parent, Buffer::empty()).await;
        }
    }

    /// Copies the root's `buffer` to every rank's.
    pub async fn down(&self, link: &Link<'_>, buffer: &Buffer) {
        let everyone = link.everyone();
        if self.deep && buffer.len() > PIPELINE_BYTES {
            return self.pipeline(&everyone, buffer).await;
        }
        if let Some(parent) = self.parent {
            everyone.receive(parent, buffer.clone()).await;
        }
        let mut sends = Batch::new();
        for &child in &self.children {
            sends.send(&everyone, child, buffer.clone());
        }
        sends.wait(&everyone).await;
    }

    /// Passes each segment on while the next arrives.
    async fn pipeline(&self, link: &Link<'_>, buffer: &Buffer) {
        let segment = |start: usize| buffer.part(start..buffer.len().min(start + PIPELINE_BYTES));
        let mut arriving = Batch::new();
        let (mut leaving, mut left) = (Batch::new(), Batch::new());
        if let Some(parent) = self.parent {
            arriving.receive(link, parent, segment(0));
        }
        for start in (0..buffer.len()).step_by(PIPELINE_BYTES) {
            arriving.wait(link).await;
            if let Some(parent) = self.parent.filter(|_| start + PIPELINE_BYTES < buffer.len()) {
                arriving.receive(link, parent, segment(start + PIPELINE_BYTES));
            }
            for &child in &self.children {
                leaving.send(link, child, segment(start));
            }
            left.wait(link).await;
            std::mem::swap(&mut leaving, &mut left);
        }
        left.wait(link).await;
    }
}
