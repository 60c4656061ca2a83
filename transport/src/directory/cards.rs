//! The peers' addresses. Each is looked up once, on a thread, so that nobody waits for the launcher.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use serde::{Deserialize, Serialize};

use super::roster::{Roster, in_pieces};
use crate::{Error, Peer};

/// A process's random secret. Whoever dials it proves that it knows this one.
pub type Secret = [u8; 32];

/// How to reach one process. An address is empty where the process lacks that transport.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Card {
    /// Its host's name, for messages.
    pub host: String,
    /// What a process that dials it must know.
    pub secret: Secret,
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
    /// Publishes this as the calling rank's card.
    pub(crate) fn publish(&self, roster: &dyn Roster) -> Result<(), Error> {
        in_pieces(&format!("card-{}", roster.rank()), self, |key, piece| roster.put(key, piece))
    }

    /// The same, for ranks that may never come to a barrier.
    pub(crate) fn post(&self, roster: &dyn Roster) -> Result<(), Error> {
        in_pieces(&format!("card-{}", roster.rank()), self, |key, piece| roster.post(key, piece))
    }

    /// Waits for the card of `rank`.
    pub(crate) fn look_up(roster: &dyn Roster, rank: u32) -> Result<Self, Error> {
        roster.look_up(&format!("card-{rank}"))
    }
}

enum Entry {
    /// With those who wait for it.
    Asked(Vec<Waker>),
    Answered(Result<Arc<Card>, Error>),
}

#[derive(Default)]
struct State {
    entries: HashMap<Peer, Entry>,
    /// The ranks to look up. The first is under way: there is a thread for as long as there is one.
    queue: VecDeque<Peer>,
}

pub(super) struct Cards {
    roster: Arc<dyn Roster>,
    state: Mutex<State>,
}

impl Cards {
    pub(super) fn new(roster: Arc<dyn Roster>) -> Arc<Self> {
        Arc::new(Self { roster, state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn insert(&self, peer: Peer, card: Card) {
        self.state().entries.insert(peer, Entry::Answered(Ok(Arc::new(card))));
    }

    pub(super) fn remove(&self, peer: Peer) {
        self.state().entries.remove(&peer);
    }

    /// The card of `peer`, if it is at hand.
    pub(super) fn known(&self, peer: Peer) -> Option<Arc<Card>> {
        match self.state().entries.get(&peer)? {
            Entry::Answered(card) => card.as_ref().ok().cloned(),
            Entry::Asked(_) => None,
        }
    }

    /// The card of a rank of this job, or else `waker` is woken when that is known. Answers come in the order
    /// of the first questions.
    pub(super) fn poll(self: &Arc<Self>, rank: Peer, waker: &Waker) -> Poll<Result<Arc<Card>, Error>> {
        let mut state = self.state();
        match state.entries.get_mut(&rank) {
            Some(Entry::Answered(card)) => return Poll::Ready(card.clone()),
            Some(Entry::Asked(wakers)) if wakers.iter().any(|known| known.will_wake(waker)) => {}
            Some(Entry::Asked(wakers)) => wakers.push(waker.clone()),
            None => {
                state.entries.insert(rank, Entry::Asked(vec![waker.clone()]));
                state.queue.push_back(rank);
                if state.queue.len() == 1 {
                    drop(state);
                    let cards = self.clone();
                    if headway_sync::spawn_thread("headway-lookup", move || cards.look_up_all()).is_err() {
                        // Waiting is better than losing a peer for lack of a thread.
                        self.look_up_all();
                    }
                }
            }
        }
        Poll::Pending
    }

    fn look_up_all(&self) {
        let mut next = self.state().queue.front().copied();
        while let Some(rank) = next {
            let card =
                Card::look_up(&*self.roster, rank.0).map_err(Error::while_trying("look up its address"));
            let mut state = self.state();
            let asked = state.entries.insert(rank, Entry::Answered(card.map(Arc::new)));
            state.queue.pop_front();
            next = state.queue.front().copied();
            drop(state);
            if let Some(Entry::Asked(wakers)) = asked {
                wakers.into_iter().for_each(Waker::wake);
            }
        }
    }
}
