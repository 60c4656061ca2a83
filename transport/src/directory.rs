//! Who the peers are and how to reach them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::{Error, Peer};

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
    /// A value published before the last barrier.
    fn get(&self, key: &str) -> Result<Vec<u8>, Error>;
}

/// Names a process among all jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// The job's random number.
    pub job: u64,
    /// The rank in that job.
    pub rank: u32,
}

/// A job's random secret. Whoever dials one of its ranks proves that it knows this one.
pub type Secret = [u8; 32];

/// How to reach one process. An address is empty where the process lacks that transport.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Card {
    /// Its host's name, for messages.
    pub host: String,
    /// Its shared-memory address.
    pub shm: Vec<u8>,
    /// Its tcp address.
    pub tcp: Vec<u8>,
    /// Its verbs address.
    pub verbs: Vec<u8>,
    /// Whether its host has an RDMA device, be it usable or not.
    pub has_rdma_device: bool,
}

impl Card {
    fn key(rank: u32) -> String {
        format!("card-{rank}")
    }

    /// Publishes this as the calling rank's card.
    pub(crate) fn publish(&self, roster: &dyn Roster) -> Result<(), Error> {
        let bytes = postcard::to_stdvec(self).map_err(Error::while_trying("write this rank's address"))?;
        roster.put(&Self::key(roster.rank()), &bytes)
    }
}

#[derive(Default)]
struct Known {
    cards: HashMap<Peer, Arc<Card>>,
}

/// The peers of one process. A card is looked up once, when it is first needed.
pub struct Directory {
    roster: Arc<dyn Roster>,
    me: Identity,
    secret: Secret,
    known: Mutex<Known>,
}

impl Directory {
    pub(crate) fn new(roster: Arc<dyn Roster>, job: u64, secret: Secret) -> Self {
        Self { me: Identity { job, rank: roster.rank() }, roster, secret, known: Mutex::default() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// This process.
    pub fn me(&self) -> Identity {
        self.me
    }

    /// The secret that a process which dials this one must know.
    pub fn secret(&self) -> Secret {
        self.secret
    }

    /// Who `peer` is, and the secret to dial it with.
    pub fn identity(&self, peer: Peer) -> (Identity, Secret) {
        (Identity { job: self.me.job, rank: peer.0 }, self.secret)
    }

    /// The peer that `identity` is, for a process that has proved that it knows the secret.
    pub fn peer(&self, identity: Identity) -> Option<Peer> {
        (identity.job == self.me.job && identity.rank < self.roster.size()).then_some(Peer(identity.rank))
    }

    /// A number that the peers of one host share.
    pub fn host_of(&self, peer: Peer) -> u32 {
        self.roster.host_of(peer.0)
    }

    /// How to reach `peer`.
    pub fn card(&self, peer: Peer) -> Result<Arc<Card>, Error> {
        if let Some(card) = self.known().cards.get(&peer) {
            return Ok(card.clone());
        }
        let bytes = self.roster.get(&Card::key(peer.0))?;
        let card: Card =
            postcard::from_bytes(&bytes).map_err(Error::while_trying("read a peer's address"))?;
        Ok(self.known().cards.entry(peer).or_insert(Arc::new(card)).clone())
    }

    /// The peer as a message names it: "rank 3 on node7".
    pub fn name(&self, peer: Peer) -> String {
        let host = if self.host_of(peer) == self.host_of(Peer(self.me.rank)) {
            host_name()
        } else {
            self.card(peer).map_or_else(|_| "an unknown host".to_owned(), |card| card.host.clone())
        };
        format!("rank {} on {host}", peer.0)
    }
}

/// This host's name.
pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
