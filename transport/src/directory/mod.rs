//! Who the peers are and how to reach them.

mod cards;
mod roster;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Poll, Waker};

use serde::{Deserialize, Serialize};

use self::cards::Cards;
pub use self::cards::{Card, Secret};
pub use self::roster::Roster;
use crate::{Error, Peer};

/// Names a process among all jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// The job's number.
    pub job: u64,
    /// The rank in that job.
    pub rank: u32,
}

#[derive(Default)]
struct Known {
    /// The processes of other jobs. They are numbered on from this job's ranks, and no number is used twice.
    guests: HashMap<Peer, Guest>,
    /// The latest number of each.
    numbers: HashMap<Identity, Peer>,
    guests_ever: u32,
    /// A number for each host of each other job, and its count of guests. A host that jobs share counts once
    /// for each, since only then do the ranks of all those jobs agree on who is together.
    hosts: HashMap<(u64, u32), (u32, usize)>,
    /// Why a process has been turned away since that was last asked.
    turned_away: Option<Error>,
    /// Who waits to hear of that.
    waker: Option<Waker>,
}

struct Guest {
    identity: Identity,
    /// By its own job's numbers. It is known once the guest has been introduced.
    host: Option<u32>,
    /// Whether no connection to it could be made.
    is_unreached: bool,
}

impl Known {
    /// Lets the process `identity` come again as a new peer, if it is a guest that passes `test`.
    fn release_if(&mut self, identity: Identity, test: impl FnOnce(&Guest) -> bool) {
        if self.numbers.get(&identity).and_then(|peer| self.guests.get(peer)).is_some_and(test) {
            self.numbers.remove(&identity);
        }
    }
}

/// All that another job needs to reach a process.
#[derive(Serialize, Deserialize)]
struct Introduction {
    identity: Identity,
    host: u32,
    card: Card,
}

/// The peers of one process. Nothing here waits for the launcher.
pub struct Directory {
    roster: Arc<dyn Roster>,
    me: Identity,
    secret: Secret,
    admits_guests: AtomicBool,
    is_crowded: AtomicBool,
    known: Mutex<Known>,
    cards: Arc<Cards>,
    /// The ranks on this host that are in other network namespaces, in order.
    apart: OnceLock<Vec<Peer>>,
}

impl Directory {
    pub(crate) fn new(roster: Arc<dyn Roster>, job: u64, secret: Secret) -> Self {
        Self {
            me: Identity { job, rank: roster.rank() },
            cards: Cards::new(roster.clone()),
            apart: OnceLock::new(),
            roster,
            secret,
            admits_guests: AtomicBool::new(false),
            is_crowded: AtomicBool::new(false),
            known: Mutex::default(),
        }
    }

    /// Notes the ranks, in order, that start-up has found on this host but in other network namespaces.
    pub(crate) fn set_apart(&self, ranks: Vec<Peer>) {
        // Each namespace has had its own say.
        self.is_crowded.fetch_and(ranks.is_empty(), Relaxed);
        self.apart.get_or_init(|| ranks);
    }

    pub(crate) fn set_crowded(&self, is_crowded: bool) {
        self.is_crowded.store(is_crowded, Relaxed);
    }

    /// Whether the job shares the memory of one host, and outnumbers its cores. All ranks get the same answer.
    pub fn is_crowded(&self) -> bool {
        self.is_crowded.load(Relaxed)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// See [`Roster::progress_cores`].
    pub(crate) fn progress_cores(&self, named: &[usize]) -> Result<Vec<usize>, Error> {
        self.roster.progress_cores(named)
    }

    /// This process.
    pub fn me(&self) -> Identity {
        self.me
    }

    /// How many ranks this process's job has.
    pub(crate) fn job_size(&self) -> u32 {
        self.roster.size()
    }

    /// The secret that a process which dials this one must know.
    pub fn secret(&self) -> Secret {
        self.secret
    }

    /// Who `peer` is, and the secret to dial it with.
    pub fn identity(&self, peer: Peer) -> (Identity, Secret) {
        let identity = match self.is_guest(peer) {
            false => Some(Identity { job: self.me.job, rank: peer.0 }),
            true => self.known().guests.get(&peer).map(|guest| guest.identity),
        };
        let secret = self.cards.known(peer).map_or(self.secret, |card| card.secret);
        (identity.unwrap_or(Identity { job: 0, rank: peer.0 }), secret)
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
            guests.insert(peer, Guest { identity, host: None, is_unreached: false });
            peer
        }))
    }

    /// Admits guests from now on, and returns the introduction of this process, whose card is `card`.
    pub(crate) fn introduction(&self, card: Card) -> Result<Vec<u8>, Error> {
        self.admits_guests.store(true, Relaxed);
        let host = self.host_of(Peer(self.me.rank));
        postcard::to_stdvec(&Introduction { identity: self.me, host, card })
            .map_err(Error::while_trying("write this rank's address"))
    }

    /// The peer whose introduction this is, and its card.
    pub(crate) fn introduce(&self, introduction: &[u8]) -> Result<(Peer, Card), Error> {
        let Introduction { identity, host, card } =
            postcard::from_bytes(introduction).map_err(Error::while_trying("read a peer's address"))?;
        self.known().release_if(identity, |guest| guest.is_unreached);
        let peer = self.peer(identity).ok_or_else(|| Error("a peer's address names no rank".into()))?;
        if self.is_guest(peer) {
            let Known { guests, hosts, .. } = &mut *self.known();
            let before = guests.insert(peer, Guest { identity, host: Some(host), is_unreached: false });
            if before.is_none_or(|guest| guest.host.is_none()) {
                hosts.entry((identity.job, host)).or_insert((u32::MAX - 1 - peer.0, 0)).1 += 1;
            }
            self.cards.insert(peer, card.clone());
        }
        Ok((peer, card))
    }

    /// The peers of other jobs.
    pub(crate) fn guests(&self) -> Vec<Peer> {
        self.known().guests.keys().copied().collect()
    }

    /// How many guests there are.
    pub(crate) fn guest_count(&self) -> usize {
        self.known().guests.len()
    }

    /// Notes that no connection to `peer` could be made. That may pass, so a guest gets another chance: it is a
    /// new peer when it is introduced again, or, if it never has been, when it next calls.
    pub(crate) fn note_unreached(&self, peer: Peer) {
        let known = &mut *self.known();
        if let Some(guest) = known.guests.get_mut(&peer) {
            guest.is_unreached = true;
            let identity = guest.identity;
            known.release_if(identity, |guest| guest.is_unreached && guest.host.is_none());
        }
    }

    /// Forgets a guest that has gone.
    pub(crate) fn forget(&self, peer: Peer) {
        self.cards.remove(peer);
        let Known { guests, hosts, numbers, .. } = &mut *self.known();
        let Some(Guest { identity, host, .. }) = guests.remove(&peer) else { return };
        if numbers.get(&identity) == Some(&peer) {
            numbers.remove(&identity);
        }
        if let Some(Entry::Occupied(mut entry)) = host.map(|host| hosts.entry((identity.job, host))) {
            entry.get_mut().1 -= 1;
            if entry.get().1 == 0 {
                entry.remove();
            }
        }
    }

    /// Notes that this process had no descriptor to let another in.
    pub(crate) fn turn_away(&self, why: Error) {
        let waker = {
            let known = &mut *self.known();
            known.turned_away = Some(why);
            known.waker.take()
        };
        waker.into_iter().for_each(Waker::wake);
    }

    /// Why a process has been turned away since this was last ready. One task may wait for that.
    pub fn poll_turned_away(&self, waker: &Waker) -> Poll<Error> {
        let known = &mut *self.known();
        known.waker = Some(waker.clone());
        known.turned_away.take().map_or(Poll::Pending, Poll::Ready)
    }

    /// A number that the peers of one job on one host share.
    pub fn host_of(&self, peer: Peer) -> u32 {
        if self.is_guest(peer) {
            let Known { guests, hosts, .. } = &*self.known();
            let host = guests.get(&peer).and_then(|guest| hosts.get(&(guest.identity.job, guest.host?)));
            return host.map_or(u32::MAX, |host| host.0);
        }
        self.roster.host_of(peer.0)
    }

    fn is_on_this_host(&self, peer: Peer) -> bool {
        !self.is_guest(peer) && self.roster.host_of(peer.0) == self.roster.host_of(self.me.rank)
    }

    /// Whether `peer` is a rank of this job and host in another network namespace.
    pub(crate) fn is_apart(&self, peer: Peer) -> bool {
        self.apart.get().is_some_and(|apart| apart.binary_search(&peer).is_ok())
    }

    /// Whether `peer` is a rank of this job, host and network namespace, with which memory can be shared.
    pub fn is_neighbour(&self, peer: Peer) -> bool {
        self.is_on_this_host(peer) && !self.is_apart(peer)
    }

    /// Starts to find out the host of `peer`, so that [`name`](Self::name) has it when an error needs it.
    pub(crate) fn learn_name(&self, peer: Peer) {
        if !self.is_on_this_host(peer) {
            let _ = self.poll_card(peer, Waker::noop());
        }
    }

    /// How to reach `peer`, or else `waker` is woken when that is known. Answers come in the order of the first
    /// questions.
    pub(crate) fn poll_card(&self, peer: Peer, waker: &Waker) -> Poll<Result<Arc<Card>, Error>> {
        if self.is_guest(peer) {
            let gone = || Error("it has gone, or has not given its address".into());
            return Poll::Ready(self.cards.known(peer).ok_or_else(gone));
        }
        self.cards.poll(peer, waker)
    }

    /// The peer as a message names it: "rank 3 on node7", or "on another host" while its card is not at hand.
    pub fn name(&self, peer: Peer) -> String {
        let host = match self.cards.known(peer) {
            Some(card) => card.host.clone(),
            None if self.is_on_this_host(peer) => host_name(),
            None if self.is_guest(peer) => "an unknown host".to_owned(),
            None => "another host".to_owned(),
        };
        let job = if self.is_guest(peer) { " of another job" } else { "" };
        format!("rank {}{job} on {host}", self.identity(peer).0.rank)
    }
}

/// This host's name.
pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
