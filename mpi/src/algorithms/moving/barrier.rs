//! Barrier.

use headway_engine::Buffer;

use super::tree::Tree;
use crate::algorithms::call::Call;
use crate::algorithms::hall::entry::Business;
use crate::algorithms::link::Link;
use crate::algorithms::schedule::Schedule;
use crate::algorithms::team::Team;

/// No rank ends it before every rank has started it.
pub struct Barrier;

impl Schedule for Barrier {
    #[inline]
    fn business(&self, _: &Team) -> Option<Business> {
        Some(Business { bytes: 1, is_mutual: true })
    }

    async fn run(&self, call: &Call<'_>) {
        let link = call.link();
        let Some(across) = call.across() else {
            barrier(&link).await;
            return;
        };
        let tree = Tree::over_hosts(&link, 0, 0);
        tree.up(&link).await;
        if link.rank == 0 {
            across.exchange(0, Buffer::empty(), 0, Buffer::empty()).await;
        }
        tree.down(&link, &Buffer::empty()).await;
    }
}

async fn barrier(link: &Link<'_>) {
    let host = link.host();
    if let Some(hall) = host.hall() {
        hall.barrier(link.hosts.map(|_| 0)).await;
        if let Some(leaders) = link.leaders() {
            disseminate(&leaders).await;
        }
        if link.hosts.is_some() {
            hall.broadcast(&Buffer::empty(), 0).await;
        }
        return;
    }
    if link.hosts.is_none() && !link.flat() {
        return disseminate(link).await;
    }
    let mut tree = Tree::default();
    tree.span(&host, 0, 0);
    tree.up(link).await;
    if let Some(leaders) = link.leaders() {
        disseminate(&leaders).await;
    }
    tree.down(link, &Buffer::empty()).await;
}

/// After each round a rank has heard, directly or not, from twice as many ranks before it.
async fn disseminate(link: &Link<'_>) {
    for distance in link.distances() {
        let (to, from) = (link.on(link.rank, distance), link.back(link.rank, distance));
        link.exchange(to, Buffer::empty(), from, Buffer::empty()).await;
    }
}
