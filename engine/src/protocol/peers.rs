//! What the lane keeps about each peer: 16 bytes, and more once the peer is in use.

use headway_transport::{Limits, Peer};

use super::credit::{Account, GUEST_WINDOW};
use super::offers::Respite;
use super::outbox::Outbox;
use super::pieces::Assembly;
use crate::Error;
use crate::stores::Stores;

/// The part that a quick arrival uses. Its zero sends that the general way, which makes the rest.
#[derive(Default)]
pub struct Hot {
    /// How many more matched bytes may pass before their credit is returned.
    pub unreturned: i32,
    pub cold: Option<Box<Cold>>,
}

const _: () = assert!(size_of::<Hot>() == 16);

pub struct Cold {
    pub account: Account,
    pub outbox: Outbox,
    /// Learnt on the first send.
    pub limits: Option<Limits>,
    pub lost: Option<Error>,
    pub assembly: Option<Assembly>,
    pub stores: Stores,
    pub respite: Respite,
}

pub struct Peers {
    pub all: Vec<Hot>,
    /// The ranks of this job start with `first_window` of credit at each other.
    ranks: u32,
    first_window: usize,
}

impl Peers {
    pub fn new(ranks: u32, first_window: usize) -> Self {
        Self { all: Vec::new(), ranks, first_window }
    }

    #[inline]
    pub fn get(&mut self, peer: Peer) -> (&mut i32, &mut Cold) {
        if self.all.get(peer.index()).is_none_or(|hot| hot.cold.is_none()) {
            self.add(peer);
        }
        let Hot { unreturned, cold } = &mut self.all[peer.index()];
        (unreturned, cold.as_mut().expect("just added"))
    }

    #[inline]
    pub fn cold(&mut self, peer: Peer) -> &mut Cold {
        self.get(peer).1
    }

    #[cold]
    fn add(&mut self, peer: Peer) {
        self.all.resize_with(self.all.len().max(peer.index() + 1), Hot::default);
        let account = Account::new(if peer.0 < self.ranks { self.first_window } else { GUEST_WINDOW });
        let cold = Cold {
            account,
            outbox: Outbox::default(),
            limits: None,
            lost: None,
            assembly: None,
            stores: Stores::default(),
            respite: Respite::default(),
        };
        self.all[peer.index()].cold = Some(Box::new(cold));
    }

    /// Why `peer` cannot be reached, if it cannot.
    pub fn loss(&self, peer: Peer) -> Option<&Error> {
        self.all.get(peer.index())?.cold.as_ref()?.lost.as_ref()
    }

    /// The peers in use.
    pub fn in_use(&self) -> impl Iterator<Item = (Peer, &Cold)> {
        (0..).map(Peer).zip(&self.all).filter_map(|(peer, hot)| Some((peer, &**hot.cold.as_ref()?)))
    }
}
