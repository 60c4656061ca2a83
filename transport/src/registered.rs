//! Registered memory, through whichever transport reaches a peer.

use crate::contract::{Peer, Started};
use crate::network::Network;
use crate::rdma::Work;
use crate::region::{Key, Region};
use crate::routes::Route;

/// A region, and what each transport that has been asked has made of it.
pub struct Registration {
    region: Region,
    keys: Vec<(Route, Option<Key>)>,
}

impl Registration {
    /// No transport has been asked yet.
    pub fn new(region: Region) -> Self {
        Self { region, keys: Vec::new() }
    }
}

impl Network {
    /// The key by which `peer` reaches the region, unless its transport declines.
    ///
    /// # Safety
    /// The region must stay valid until [`deregister`](Self::deregister).
    pub unsafe fn register(&mut self, peer: Peer, registration: &mut Registration) -> Option<Key> {
        let route = self.route(peer);
        if let Some(&(_, key)) = registration.keys.iter().find(|(known, _)| *known == route) {
            return key;
        }
        // SAFETY: the caller's promise.
        let key = unsafe { self.via(peer)?.rdma()?.register(registration.region) };
        registration.keys.push((route, key));
        key
    }

    /// Ends a registration.
    pub fn deregister(&mut self, registration: Registration) {
        for (route, key) in registration.keys {
            let transport = match route {
                Route::Other(index) => self.others.get_mut(usize::from(index)).and_then(|other| other.rdma()),
                _ => Some(&mut self.shm as _),
            };
            transport.zip(key).into_iter().for_each(|(transport, key)| transport.deregister(key));
        }
    }

    /// See [`Rdma::has_atomics`](crate::Rdma::has_atomics).
    pub fn has_atomics(&mut self, peer: Peer) -> bool {
        self.via(peer).and_then(|transport| transport.rdma()).is_some_and(|it| it.has_atomics())
    }

    /// See [`Rdma::post`](crate::Rdma::post).
    ///
    /// # Safety
    /// As there.
    pub unsafe fn post(&mut self, peer: Peer, work: Work) -> Started {
        // SAFETY: the caller's promise.
        self.via(peer).and_then(|it| it.rdma()).map_or(Started::Refused, |it| unsafe { it.post(peer, work) })
    }

    /// Whether `peer` is this rank, or one of its job that it reaches through shared memory.
    pub fn shares_memory(&self, peer: Peer) -> bool {
        peer.0 == self.directory.me().rank || !self.directory.is_guest(peer) && self.uses_shm(peer)
    }
}
