//! Who the peers are and how to reach them.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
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
    /// The processes of other jobs. They are numbered on from this job's ranks, and no number is used twice.
    guests: HashMap<Peer, Guest>,
    numbers: HashMap<Identity, Peer>,
    guests_ever: u32,
    /// A number for each host of each other job. A host that jobs share counts once for each, since
    /// only then do the ranks of all those jobs agree on who is together.
    hosts: HashMap<(u64, u32), u32>,
}

struct Guest {
    identity: Identity,
    /// These two are known once it has been introduced.
    secret: Secret,
    host: u32,
}

/// All that another job needs to reach a process.
#[derive(Serialize, Deserialize)]
struct Introduction {
    identity: Identity,
    secret: Secret,
    host: u32,
    card: Card,
}

/// The peers of one process. A card is looked up once, when it is first needed.
pub struct Directory {
    roster: Arc<dyn Roster>,
    me: Identity,
    secret: Secret,
    admits_guests: AtomicBool,
    known: Mutex<Known>,
}

impl Directory {
    pub(crate) fn new(roster: Arc<dyn Roster>, job: u64, secret: Secret) -> Self {
        Self {
            me: Identity { job, rank: roster.rank() },
            roster,
            secret,
            admits_guests: AtomicBool::new(false),
            known: Mutex::default(),
        }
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
        let own = (Identity { job: self.me.job, rank: peer.0 }, self.secret);
        let forgotten = (Identity { job: 0, rank: peer.0 }, Secret::default());
        if !self.is_guest(peer) {
            return own;
        }
        self.known().guests.get(&peer).map_or(forgotten, |guest| (guest.identity, guest.secret))
    }

    /// Whether `peer` is of another job.
    pub fn is_guest(&self, peer: Peer) -> bool {
        peer.0 >= self.roster.size()
    }

    /// The peer that `identity` is, if it is one.
    pub fn find(&self, identity: Identity) -> Option<Peer> {
        if identity.job == self.me.job {
            return Some(Peer(identity.rank)).filter(|&peer| !self.is_guest(peer));
        }
        self.known().numbers.get(&identity).copied()
    }

    /// The peer that `identity` is or now becomes, for a process that has proved that it knows the secret.
    pub fn peer(&self, identity: Identity) -> Option<Peer> {
        if identity.job == self.me.job || !self.admits_guests.load(Relaxed) {
            return self.find(identity);
        }
        let Known { numbers, guests, guests_ever, .. } = &mut *self.known();
        Some(*numbers.entry(identity).or_insert_with(|| {
            let peer = Peer(self.roster.size() + *guests_ever);
            *guests_ever += 1;
            guests.insert(peer, Guest { identity, secret: Secret::default(), host: u32::MAX });
            peer
        }))
    }

    /// Admits guests from now on, and returns the introduction of this process, whose card is `card`.
    pub(crate) fn introduction(&self, card: Card) -> Result<Vec<u8>, Error> {
        self.admits_guests.store(true, Relaxed);
        let host = self.roster.host_of(self.me.rank);
        postcard::to_stdvec(&Introduction { identity: self.me, secret: self.secret, host, card })
            .map_err(Error::while_trying("write this rank's address"))
    }

    /// The peer whose introduction this is.
    pub(crate) fn introduce(&self, introduction: &[u8]) -> Result<Peer, Error> {
        let Introduction { identity, secret, host, card } =
            postcard::from_bytes(introduction).map_err(Error::while_trying("read a peer's address"))?;
        let peer = self.peer(identity).ok_or_else(|| Error("a peer's address names no rank".into()))?;
        if self.is_guest(peer) {
            let known = &mut *self.known();
            let unused = u32::MAX - 1 - peer.0;
            let host = *known.hosts.entry((identity.job, host)).or_insert(unused);
            known.guests.insert(peer, Guest { identity, secret, host });
            known.cards.insert(peer, Arc::new(card));
        }
        Ok(peer)
    }

    /// Forgets a guest that has gone.
    pub(crate) fn forget(&self, peer: Peer) {
        let Known { cards, guests, numbers, hosts, .. } = &mut *self.known();
        cards.remove(&peer);
        if let Some(gone) = guests.remove(&peer) {
            numbers.remove(&gone.identity);
            if guests.values().all(|guest| guest.host != gone.host) {
                hosts.retain(|_, host| *host != gone.host);
            }
        }
    }

    /// A number that the peers of one job on one host share.
    pub fn host_of(&self, peer: Peer) -> u32 {
        match self.is_guest(peer) {
            true => self.known().guests.get(&peer).map_or(u32::MAX, |guest| guest.host),
            false => self.roster.host_of(peer.0),
        }
    }

    /// How to reach `peer`.
    pub fn card(&self, peer: Peer) -> Result<Arc<Card>, Error> {
        if let Some(card) = self.known().cards.get(&peer) {
            return Ok(card.clone());
        }
        if self.is_guest(peer) {
            return Err(Error("it has gone, or has not given its address".into()));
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
        let job = if self.is_guest(peer) { " of another job" } else { "" };
        format!("rank {}{job} on {host}", self.identity(peer).0.rank)
    }
}

/// This host's name.
pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
