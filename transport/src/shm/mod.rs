//! Shared memory between the ranks of one host.

/// A copy between this process and a peer's memory.
#[derive(Debug)]
pub struct Copy {}
