//! The table of endpoints, by peer and by token. It grows with the peers in use.

use std::collections::BTreeMap;

use slab::Slab;

use super::endpoint::TcpEndpoint;
use crate::Peer;

/// A token is a place in the table, and above it a serial number, so that late news of a removed endpoint
/// finds nothing.
const PLACE_BITS: u32 = 24;

#[derive(Default)]
pub(super) struct Endpoints {
    table: Slab<TcpEndpoint>,
    places: BTreeMap<Peer, usize>,
    /// The last entry of `places` that was looked up.
    recent: Option<(Peer, usize)>,
    serial: u64,
    /// The places of those that have been used, and have not been found at rest since.
    active: Vec<usize>,
}

fn place(token: u64) -> usize {
    (token % (1 << PLACE_BITS)) as usize
}

#[inline]
fn activate<'a>(active: &mut Vec<usize>, endpoint: &'a mut TcpEndpoint) -> &'a mut TcpEndpoint {
    if !std::mem::replace(&mut endpoint.is_active, true) {
        active.push(place(endpoint.token));
    }
    endpoint
}

impl Endpoints {
    /// The endpoint to `peer`, which is made if there is none.
    #[inline]
    pub(super) fn to(&mut self, peer: Peer) -> &mut TcpEndpoint {
        let place = match self.recent {
            Some((recent, place)) if recent == peer => place,
            _ => self.look_up(peer),
        };
        activate(&mut self.active, &mut self.table[place])
    }

    fn look_up(&mut self, peer: Peer) -> usize {
        let place = *self.places.entry(peer).or_insert_with(|| {
            self.serial += 1;
            let token = self.serial << PLACE_BITS | self.table.vacant_key() as u64;
            self.table.insert(TcpEndpoint::new(peer, token))
        });
        self.recent = Some((peer, place));
        place
    }

    #[inline]
    pub(super) fn get(&mut self, token: u64) -> Option<&mut TcpEndpoint> {
        let endpoint = self.table.get_mut(place(token)).filter(|endpoint| endpoint.token == token)?;
        Some(activate(&mut self.active, endpoint))
    }

    /// Frees the peer's number. Its endpoint, if any, is from now on found only by its token.
    pub(super) fn detach(&mut self, peer: Peer) -> Option<&mut TcpEndpoint> {
        self.recent = None;
        self.places.remove(&peer).map(|place| &mut self.table[place])
    }

    /// Removes an endpoint that has been detached.
    pub(super) fn remove(&mut self, token: u64) {
        if self.table.remove(place(token)).is_active {
            self.active.retain(|&other| other != place(token));
        }
    }

    /// Asks of each active endpoint whether it `is_at_rest`. If so, it is not asked again until it has been used.
    pub(super) fn check_active(&mut self, mut is_at_rest: impl FnMut(&mut TcpEndpoint) -> bool) {
        self.active.retain(|&place| {
            let endpoint = &mut self.table[place];
            endpoint.is_active = !is_at_rest(endpoint);
            endpoint.is_active
        });
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut TcpEndpoint> {
        self.table.iter_mut().map(|(_, endpoint)| endpoint)
    }
}
