//! The lengths of the arrays that a binding converts. A bad communicator gives 0 or false, and the call itself
//! reports it.

use crate::prelude::*;

pub fn is_root(comm: CommHandle, root: c_int) -> bool {
    comm.get().is_ok_and(|comm| comm.rank() as c_int == root)
}

pub fn partners(comm: CommHandle) -> c_int {
    comm.get().map_or(0, |comm| comm.remote_group().unwrap_or(comm.group()).size() as c_int)
}

/// The numbers of sources and of destinations.
pub fn neighbor_counts(comm: CommHandle) -> (c_int, c_int) {
    let neighbors = comm.get().ok().and_then(|comm| comm.neighbors().ok());
    neighbors.map_or((0, 0), |all| (all.sources.len() as c_int, all.destinations.len() as c_int))
}
