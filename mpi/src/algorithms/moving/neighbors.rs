//! The neighbourhood collectives.

use std::sync::Arc;

use super::blocks::Blocks;
use crate::algorithms::call::Call;
use crate::algorithms::messages::Batch;
use crate::algorithms::schedule::Schedule;

/// Whom a neighbourhood collective talks to, in the order of its blocks. `None` is off the grid.
pub struct Neighbors {
    /// Whom it receives from.
    pub sources: Vec<Option<u32>>,
    /// Whom it sends to.
    pub destinations: Vec<Option<u32>>,
    /// Whether they come in pairs, one for each side of a grid's axis.
    pub cartesian: bool,
}

/// Sends a block along each edge of a topology.
pub struct Neighborhood {
    /// The ends of the edges.
    pub neighbors: Arc<Neighbors>,
    /// The block for each destination.
    pub outgoing: Blocks,
    /// Where the block from each source goes.
    pub incoming: Blocks,
}

impl Schedule for Neighborhood {
    async fn run(&self, call: &Call<'_>) {
        let (link, neighbors) = (call.link(), &self.neighbors);
        let mut batch = Batch::new();
        for edge in 0..neighbors.sources.len() {
            // In a ring of one or two, both neighbours are the same rank, and what it sends first,
            // downwards, arrives from above.
            let edge = if neighbors.cartesian { edge ^ 1 } else { edge };
            if let Some(source) = neighbors.sources[edge] {
                batch.receive_block(&link, source as usize, self.incoming.get(edge));
            }
        }
        for (edge, destination) in neighbors.destinations.iter().enumerate() {
            if let Some(destination) = *destination {
                batch.send_block(&link, destination as usize, self.outgoing.get(edge));
            }
        }
        batch.wait(&link).await;
    }
}
