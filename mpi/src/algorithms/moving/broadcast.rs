//! Broadcast.

use headway_engine::Buffer;

use super::tree::Tree;
use crate::algorithms::call::Call;
use crate::algorithms::hall::entry::Business;
use crate::algorithms::label::Root;
use crate::algorithms::link::Link;
use crate::algorithms::schedule::Schedule;
use crate::algorithms::team::Team;

/// Copies the root's buffer to every rank's.
pub struct Broadcast {
    /// What the root sends, and where the others receive it.
    pub buffer: Buffer,
    /// Whose buffer it is.
    pub root: Root,
}

impl Schedule for Broadcast {
    #[inline]
    fn business(&self, team: &Team) -> Option<Business> {
        // To one other rank it is one message, which can be a single copy and lets the root run far ahead.
        (team.partners() > 2).then_some(Business { bytes: self.buffer.len(), is_mutual: false })
    }

    async fn run(&self, call: &Call<'_>) {
        let (link, buffer) = (call.link(), &self.buffer);
        let root = match (call.across(), self.root) {
            _ if buffer.is_empty() => return,
            (_, Root::Beside) => return,
            (None, Root::Here) => link.rank,
            (None, Root::At(root)) => root,
            (Some(across), Root::Here) => {
                across.send(0, buffer.clone()).await;
                return;
            }
            (Some(across), Root::At(root)) => {
                if link.rank == 0 {
                    across.receive(root, buffer.clone()).await;
                }
                0
            }
        };
        broadcast(&link, buffer, root).await;
    }

    fn root(&self) -> Option<Root> {
        Some(self.root)
    }
}

pub(in crate::algorithms) async fn broadcast(link: &Link<'_>, buffer: &Buffer, root: usize) {
    let levels = link.levels(root);
    let Some(hall) = levels.host.hall() else {
        return Tree::over_hosts(link, root, buffer.len()).down(link, buffer).await;
    };
    if levels.leaders.is_some() {
        Tree::over_leaders(link, &levels, buffer.len()).down(link, buffer).await;
    }
    hall.broadcast(buffer, levels.leader).await;
}
