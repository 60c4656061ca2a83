//! What a connection is called.

use crate::Peer;

/// Names a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Call {
    pub(crate) peer: Peer,
    /// Tells one peer's connections apart. Its meaning is the caller's.
    pub(crate) purpose: u8,
}
