//! What the core keeps about each peer that is in use.

use std::collections::VecDeque;
use std::ops::Range;

use headway_transport::{Blank, Peer, PeerTable};

use super::budget::Budget;
use super::frame::{Header, Ticket};
use crate::error::Error;

/// The first window of a peer from another job, whose limit may differ.
const GUEST_WINDOW: usize = 8 << 10;

/// The part that a short arrival uses. Its zero sends that the general way, which makes the rest.
#[derive(Default)]
pub struct Hot {
    /// How much more credit may be used up before it is returned.
    pub unreturned: i32,
    pub endpoint: Option<Box<Endpoint>>,
}

const _: () = assert!(size_of::<Hot>() == 16);

// SAFETY: zeros are 0 and `None`.
unsafe impl Blank for Hot {
    fn is_blank(&self) -> bool {
        self.endpoint.is_none()
    }
}

/// A frame that waits for room.
#[derive(Clone, Copy)]
pub enum Queued {
    Header(Header),
    /// Its protocol writes it.
    Ticket(Ticket),
    /// The answer to a recall of so much credit.
    Return(usize),
}

/// Bytes of a bulk move that go in frames.
#[derive(Clone)]
pub struct Stream {
    pub send: u64,
    pub receive: u64,
    /// Those that are left.
    pub bytes: Range<usize>,
    pub backwards: bool,
}

impl Stream {
    /// The bytes of its next frame, which has at most `piece`, and those that are left then.
    pub fn split(&self, piece: usize) -> [Range<usize>; 2] {
        let Range { start, end } = self.bytes;
        if self.backwards {
            let cut = start + (end - start - 1) / piece * piece;
            [cut..end, start..cut]
        } else {
            let cut = end.min(start + piece);
            [start..cut, cut..end]
        }
    }
}

#[derive(Default)]
pub struct Endpoint {
    /// What this rank may spend, besides what it has set aside for quick sends.
    pub credit: usize,
    /// The credit that the peer has been granted in all.
    pub window: usize,
    /// What its unmatched messages take of that.
    pub held: usize,
    /// The value from which `unreturned` counts down.
    pub batch: i32,
    /// Whether it has used a good part of its window since the last look for idle credit.
    pub is_active: bool,
    /// Whether it is in `Budget::widened`.
    pub is_widened: bool,
    /// Whether it is in `Core::backlogged`.
    pub is_backlogged: bool,
    /// They keep their order, and never wait behind a long stream.
    pub frames: VecDeque<Queued>,
    pub streams: VecDeque<Stream>,
    pub lost: Option<Error>,
}

pub struct Peers {
    pub all: PeerTable<Hot>,
    pub budget: Budget,
    ranks: u32,
}

impl Peers {
    pub fn new(ranks: u32, budget: Budget) -> Self {
        Self { all: PeerTable::new(ranks), budget, ranks }
    }

    #[inline(always)]
    pub fn get(&mut self, peer: Peer) -> (&mut i32, &mut Endpoint, &mut Budget) {
        if self.all.get(peer).is_none_or(|hot| hot.endpoint.is_none()) {
            self.add(peer);
        }
        let Hot { unreturned, endpoint } = self.all.get_mut(peer).expect("just added");
        (unreturned, endpoint.as_mut().expect("just added"), &mut self.budget)
    }

    #[inline(always)]
    pub fn endpoint(&mut self, peer: Peer) -> &mut Endpoint {
        self.get(peer).1
    }

    #[cold]
    fn add(&mut self, peer: Peer) {
        let is_guest = peer.0 >= self.ranks;
        let window = if is_guest { GUEST_WINDOW } else { self.budget.first_window };
        self.budget.granted += if is_guest { window } else { 0 };
        self.all.entry(peer).endpoint =
            Some(Box::new(Endpoint { credit: window, window, ..Endpoint::default() }));
    }

    /// Frees what is kept about a guest that is lost. Its unmatched messages stay in the budget until they go.
    pub fn forget(&mut self, peer: Peer) {
        if let Some(endpoint) = std::mem::take(self.all.entry(peer)).endpoint {
            self.budget.granted -= endpoint.window;
            self.budget.held -= endpoint.held;
            self.budget.fetched += endpoint.held;
            self.budget.widened.retain(|&other| other != peer);
        }
    }

    /// Those that have an endpoint. It looks at every rank of the job.
    pub fn in_use(&self) -> Vec<Peer> {
        let all = (0..).map(Peer).map_while(|peer| Some((peer, self.all.get(peer)?)));
        all.filter(|(_, hot)| hot.endpoint.is_some()).map(|(peer, _)| peer).collect()
    }

    /// Why `peer` cannot be reached, if it cannot.
    pub fn loss(&self, peer: Peer) -> Option<&Error> {
        self.all.get(peer)?.endpoint.as_ref()?.lost.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::Stream;

    #[test]
    fn a_stream_has_the_same_pieces_in_either_direction() {
        for (bytes, expected) in [
            (7..8, &[(7, 8)][..]),
            (7..17, &[(7, 17)]),
            (0..20, &[(0, 10), (10, 20)]),
            (3..24, &[(3, 13), (13, 23), (23, 24)]),
        ] {
            for backwards in [false, true] {
                let mut stream = Stream { send: 0, receive: 0, bytes: bytes.clone(), backwards };
                let mut pieces = Vec::new();
                while !stream.bytes.is_empty() && pieces.len() <= expected.len() {
                    let [piece, rest] = stream.split(10);
                    pieces.insert(if backwards { 0 } else { pieces.len() }, (piece.start, piece.end));
                    stream.bytes = rest;
                }
                assert_eq!(pieces, expected, "backwards: {backwards}");
            }
        }
    }
}
