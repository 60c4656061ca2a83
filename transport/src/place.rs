//! What processes must have in common to reach each other without a network.

use rustix::process::{DumpableBehavior, dumpable_behavior, geteuid};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Error;

/// The same for processes of one user, on one host and in the same namespaces, that all do or all do not
/// share memory with other jobs. They can open each other's descriptors and reach each other's sockets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Place([u8; 8]);

impl Place {
    /// This process's place, and whether it shares memory. It does so if it `wants_to` and others may look at it.
    pub(crate) fn here(wants_to: bool) -> Result<(Self, bool), Error> {
        let shares_memory = wants_to && dumpable_behavior() == Ok(DumpableBehavior::Dumpable);
        let mut hash = Sha256::new();
        hash.update(std::fs::read("/proc/sys/kernel/random/boot_id")?);
        for kind in ["pid", "net", "user"] {
            hash.update(namespace(kind).to_le_bytes());
        }
        hash.update(geteuid().as_raw().to_le_bytes());
        hash.update([shares_memory.into()]);
        Ok((Self(*hash.finalize().first_chunk().expect("a hash is longer")), shares_memory))
    }
}

/// The number of the calling thread's namespace of this `kind`, or 0 where the kernel shows none.
pub(crate) fn namespace(kind: &str) -> u64 {
    rustix::fs::stat(format!("/proc/thread-self/ns/{kind}")).map_or(0, |found| found.st_ino)
}
