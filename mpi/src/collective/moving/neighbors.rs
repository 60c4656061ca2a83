//! The neighbourhood collectives.

use super::blocks::Blocks;
use crate::collective::Schedule;
use crate::collective::call::{Batch, Call};
use crate::{Communicator, Result};

/// Sends a block along each edge of a topology.
pub struct Neighborhood {
    /// A communicator with a topology.
    pub communicator: Communicator,
    /// The block for each destination.
    pub outgoing: Blocks,
    /// Where the block from each source goes.
    pub incoming: Blocks,
}

impl Schedule for Neighborhood {
    async fn run(&self, call: &Call<'_>) -> Result {
        let (link, neighbors) = (call.link(), self.communicator.neighbors()?);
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
        Ok(())
    }
}
