//! Messages whose bytes come after their first frame.
//!
//! One that has met its receive moves straight into that. A small standard send must also end with no receive, so
//! while there is room its bytes are *fetched* into a home of their own, and copied from there after the match.

use headway_transport::{Buffer, Key, Peer};

use super::arrival::Summary;
use super::deliver::{accept, check_promised_length, deliver_from};
use super::frame::ID;
use super::state::{INCOMING, Incoming, Phase, RECEIVING, Tagged};
use crate::core::{Core, FETCHING, Outside, Request, Source, Ticket, cost};
use crate::error::Result;

impl Incoming {
    /// One with no place for its bytes yet.
    pub fn new(summary: Summary, phase: Phase) -> Self {
        let buffer = Buffer::empty();
        Self {
            summary,
            phase,
            buffer,
            home: None,
            receive: None,
            failure: None,
            charge: 0,
            is_given_back: false,
        }
    }

    /// Gives it a home for `len` bytes, if there is the memory.
    pub fn make_home(&mut self, len: usize) -> bool {
        let mut home = Vec::<u8>::new();
        headway_headroom::has_room_to_queue() && home.try_reserve_exact(len).is_ok() && {
            self.buffer = Buffer::contiguous(home.as_mut_ptr(), len);
            self.home = Some(Box::new(home));
            true
        }
    }

    fn pull(&mut self, core: &mut Core, number: u64, key: Option<Key>) {
        let Summary { peer, send: id, len, .. } = self.summary;
        self.phase = Phase::Arriving;
        let owner = Ticket { protocol: ID, kind: INCOMING, number };
        // SAFETY: the buffer is a pending receive's or the home's, and both are kept until the move ends.
        unsafe { core.pull(peer, Source { id, len, key }, self.buffer.clone(), owner) };
    }
}

impl Tagged {
    /// The id of a new message whose bytes will go into `request`.
    #[inline]
    pub fn receive_directly(&mut self, request: Request, summary: Summary) -> u64 {
        let (buffer, receive) = (accept(request, &summary), Some(request));
        let id =
            self.incoming.insert(Incoming { buffer, receive, ..Incoming::new(summary, Phase::Arriving) });
        request.place(RECEIVING, id);
        id
    }

    /// A receive has met an announcement.
    pub fn pull(&mut self, core: &mut Core, request: Request, summary: Summary, key: Option<Key>) {
        let id = self.receive_directly(request, summary);
        self.incoming.get(id).into_iter().for_each(|incoming| incoming.pull(core, id, key));
    }

    /// The id of a new message that can be fetched.
    pub fn add_unfetched(&mut self, summary: Summary, key: Option<Key>) -> u64 {
        let id = self.incoming.insert(Incoming::new(summary, Phase::Unfetched(key)));
        self.unfetched.insert((summary.peer, summary.send), id);
        id
    }

    /// Fetches what `peer` has lent as `send` once there is room, unless it has been matched.
    pub fn on_urge(&mut self, core: &mut Core, peer: Peer, send: u64) {
        self.urged.extend(self.unfetched.get(&(peer, send)));
        self.fetch(core);
    }

    /// Fetches the urged messages for which there is room, oldest first.
    pub fn fetch(&mut self, core: &mut Core) {
        while let Some(&id) = self.urged.front() {
            if let Some(incoming) = self.incoming.get(id)
                && let Phase::Unfetched(key) = incoming.phase
            {
                let Summary { peer, send, len, .. } = incoming.summary;
                if !core.peers.budget.charge(cost(len) + FETCHING) {
                    break;
                }
                if !incoming.make_home(len) {
                    core.peers.budget.fetched -= cost(len) + FETCHING;
                    break;
                }
                incoming.charge = (cost(len) + FETCHING) as u32;
                incoming.pull(core, id, key);
                self.unfetched.remove(&(peer, send));
            }
            self.urged.pop_front();
        }
        if self.urged.len() > 2 * self.unfetched.len() {
            self.urged.retain(|&id| self.incoming.get(id).is_some());
        }
    }

    /// A receive has met the message `id`.
    pub fn meet_incoming(&mut self, core: &mut Core, request: Request, id: u64) {
        let Some(incoming) = self.incoming.get(id) else { return };
        let Incoming { summary, phase, is_given_back, .. } = *incoming;
        check_promised_length(request, &summary);
        request.place(RECEIVING, id);
        incoming.receive = Some(request);
        if !is_given_back {
            self.note_met(core, request, &summary);
        }
        match phase {
            Phase::Unfetched(key) => {
                self.remove_incoming(core, id);
                self.pull(core, request, summary, key);
            }
            Phase::Arrived => self.on_arrived(core, id, Ok(())),
            Phase::Arriving | Phase::Unwanted => {}
        }
    }

    /// The bytes of the message `id` are all here, or will never be.
    pub fn on_arrived(&mut self, core: &mut Core, id: u64, outcome: Result<()>) {
        let Some(incoming) = self.incoming.get(id) else { return };
        let failure = outcome.err().or(incoming.failure.take());
        match incoming.receive {
            Some(request) => {
                let has_failed = failure.map(|why| request.set_error(why)).is_some();
                if incoming.home.is_some() {
                    let bytes = if has_failed { &Buffer::empty() } else { &incoming.buffer };
                    // SAFETY: its home is kept until just below.
                    unsafe { deliver_from(core, request, &incoming.summary, bytes) };
                } else {
                    request.body().link.set(incoming.summary.serial);
                    core.complete(request);
                }
            }
            None if incoming.phase == Phase::Unwanted => {}
            None => return (incoming.phase, incoming.failure) = (Phase::Arrived, failure),
        }
        self.remove_incoming(core, id);
    }

    /// Drops the message `id`, which nothing can receive any more. Its send ends, as an eager one would have.
    pub fn discard_incoming(&mut self, core: &mut Core, id: u64) {
        let Some(incoming) = self.incoming.get(id) else { return };
        match incoming.phase {
            Phase::Arriving | Phase::Unwanted => return incoming.phase = Phase::Unwanted,
            Phase::Unfetched(_) => {
                core.decline(incoming.summary.peer, incoming.summary.send, incoming.summary.len)
            }
            Phase::Arrived => {}
        }
        self.remove_incoming(core, id);
    }

    pub fn remove_incoming(&mut self, core: &mut Core, id: u64) {
        let Some(Incoming { summary, phase, home, charge, .. }) = self.incoming.remove(id) else { return };
        if let Phase::Unfetched(_) = phase {
            self.unfetched.remove(&(summary.peer, summary.send));
        }
        core.outside.extend(home.map(Outside::Drop));
        if charge > 0 {
            core.peers.budget.fetched -= charge as usize;
            self.fetch(core);
        }
    }
}
