//! The launcher, as the transports see it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

/// The launcher's services, as the transports need them.
pub trait Roster: Send + Sync {
    /// This process's rank in its job.
    fn rank(&self) -> u32;
    /// The number of ranks.
    fn size(&self) -> u32;
    /// A number that the ranks of one host share.
    fn host_of(&self, rank: u32) -> u32;
    /// Publishes `value`, for all ranks to get after the next barrier.
    fn put(&self, key: &str, value: &[u8]) -> Result<(), Error>;
    /// Waits for all ranks.
    fn barrier(&self) -> Result<(), Error>;
    /// A value published before the last barrier. It may take as long as the launcher likes.
    fn get(&self, key: &str) -> Result<Vec<u8>, Error>;
}

/// The longest value that one key holds.
const PIECE: usize = 4000;

impl dyn Roster + '_ {
    /// Publishes a value of any length. Its last piece is the first that is not full.
    pub(crate) fn publish(&self, key: &str, value: &impl Serialize) -> Result<(), Error> {
        let bytes = postcard::to_stdvec(value)?;
        (0..=bytes.len() / PIECE).try_for_each(|n| {
            self.put(&format!("{key}/{n}"), &bytes[n * PIECE..bytes.len().min((n + 1) * PIECE)])
        })
    }

    /// A value that was [published](Self::publish) before the last barrier.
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
