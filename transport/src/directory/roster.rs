//! The launcher, as the transports see it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

/// The launcher's services, as the transports need them.
pub trait Roster: Send + Sync {
    /// A number that the ranks of this job share, and no other job has.
    fn job(&self) -> u64;
    /// This process's rank in its job.
    fn rank(&self) -> u32;
    /// The number of ranks.
    fn size(&self) -> u32;
    /// A number that the ranks of one host share.
    fn host_of(&self, rank: u32) -> u32;
    /// The ranks on this host, in order.
    fn ranks_here(&self) -> Vec<u32> {
        (0..self.size()).filter(|&rank| self.host_of(rank) == self.host_of(self.rank())).collect()
    }
    /// Whether they outnumber its cores, as far as this rank can tell.
    fn is_crowded(&self) -> bool {
        false
    }
    /// This rank's cores for dedicated progress, given those that the user has `named` for its host.
    fn progress_cores(&self, named: &[usize]) -> Result<Vec<usize>, Error> {
        Ok(named.to_vec())
    }
    /// Publishes `value`, for all ranks to get after the next barrier.
    fn put(&self, key: &str, value: &[u8]) -> Result<(), Error>;
    /// Publishes `value` at once. From then on this rank's [`get`](Self::get) waits for a value that is missing.
    fn post(&self, key: &str, value: &[u8]) -> Result<(), Error> {
        self.put(key, value)
    }
    /// Waits for all ranks.
    fn barrier(&self) -> Result<(), Error>;
    /// A value that was posted, or put before the last barrier. It may take as long as the launcher likes.
    fn get(&self, key: &str) -> Result<Vec<u8>, Error>;
}

/// The longest value that one key holds.
const PIECE: usize = 4000;

/// Has `put` publish a value of any length. Its last piece is the first that is not full.
pub(super) fn in_pieces(
    key: &str,
    value: &impl Serialize,
    put: impl Fn(&str, &[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let bytes = postcard::to_stdvec(value)?;
    (0..=bytes.len() / PIECE)
        .try_for_each(|n| put(&format!("{key}/{n}"), &bytes[n * PIECE..bytes.len().min((n + 1) * PIECE)]))
}

impl dyn Roster + '_ {
    /// A value that was published [in pieces](in_pieces).
    pub(crate) fn look_up<T: DeserializeOwned>(&self, key: &str) -> Result<T, Error> {
        let mut bytes = Vec::new();
        for n in 0.. {
            bytes.extend(self.get(&format!("{key}/{n}"))?);
            if bytes.len() < (n + 1) * PIECE {
                break;
            }
        }
        postcard::from_bytes(&bytes)
            .map_err(|_| Error("all ranks must use the same version of Headway".into()))
    }
}
