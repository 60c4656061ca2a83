//! What all communicators of a running MPI share.

use std::sync::Arc;

use headway_engine::Engine;

use crate::dynamic::{Ports, Published};
use crate::messages::Pool;

pub(crate) struct Process {
    pub engine: Arc<Engine>,
    pub pool: Pool,
    pub ports: Ports,
    pub published: Published,
}
