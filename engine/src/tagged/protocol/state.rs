//! What the protocol keeps.

use std::any::Any;
use std::collections::{HashMap, HashSet, VecDeque};

use headway_transport::{Buffer, Key, Peer};

use super::arrival::{Arrival, Store, Summary};
use super::frame::{Address, ID};
use super::matchers::Matchers;
use super::trace::Tracer;
use crate::core::{Request, Slots, Source, Stage};
use crate::error::Error;

/// A receive that waits in its matcher. Its `key` is its pattern.
pub const POSTED: Stage = Stage::new(ID, 0);
/// [`POSTED`], with the promise that its message fills it.
pub const POSTED_EXACTLY: Stage = Stage::new(ID, 1);
/// A probe and a matched probe, likewise.
pub const PROBING: Stage = Stage::new(ID, 2);
pub const CLAIMING: Stage = Stage::new(ID, 3);
/// Its `link` is the id of its [`Outgoing`].
pub const SENDING: Stage = Stage::new(ID, 4);
/// Its `link` is the id of its [`Incoming`]. That of a complete receive is its message's serial.
pub const RECEIVING: Stage = Stage::new(ID, 5);

/// The kinds of ticket, whose numbers are those ids.
pub const OUTGOING: u8 = 0;
pub const INCOMING: u8 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sending {
    /// Its first frame is in the outbox.
    Queued,
    /// By a frame of this kind.
    Announced(u8),
    /// Announced, and then asked back.
    Withdrawing,
    Withdrawn,
}

/// A send that takes more than one frame, or that waits for room.
pub struct Outgoing {
    pub request: Request,
    pub address: Address,
    pub buffer: Buffer,
    pub stage: Sending,
    /// Whether its transport prefers a bulk move.
    pub is_declined: bool,
    /// Once it is lent, it ends with its move.
    pub source: Option<Source>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The bytes are with the sender, readable through the key if there is one.
    Unfetched(Option<Key>),
    Arriving,
    /// The same, though nothing can receive them any more.
    Unwanted,
    Arrived,
}

/// A message whose bytes come after its first frame.
pub struct Incoming {
    pub summary: Summary,
    pub phase: Phase,
    /// Where the bytes go.
    pub buffer: Buffer,
    /// What owns that, unless it is the receive's own.
    pub home: Option<Box<dyn Any + Send>>,
    pub receive: Option<Request>,
    pub failure: Option<Error>,
    /// What it takes of the budget.
    pub charge: u32,
    /// Whether a receive has had it before.
    pub is_given_back: bool,
}

/// The message of which a peer has sent some pieces.
pub struct Assembly {
    pub peer: Peer,
    pub arrived: usize,
    pub len: usize,
    pub target: Target,
}

pub enum Target {
    Incoming(u64),
    /// It had no receive. It is matched again, in this context, once it is whole.
    Held(u32, Arrival),
}

/// Who is told of each message.
#[derive(Default)]
pub struct Observer {
    /// Whether there is either of the others.
    pub is_present: bool,
    pub tracer: Option<Box<Tracer>>,
    /// While the meters are fed: what this lane has added to their levels.
    pub levels: Option<[usize; 3]>,
}

#[derive(Default)]
pub struct Tagged {
    pub matchers: Matchers,
    /// The kind of frame that may take the straight line: a number, so that asking costs nothing more.
    pub quick_kind: u32,
    /// How many messages have arrived.
    pub serial: u64,
    pub observer: Observer,
    pub store: Store,
    pub outgoing: Slots<Outgoing>,
    /// The fetchable sends since the last stall.
    pub unurged: Vec<u64>,
    pub incoming: Slots<Incoming>,
    /// Those that are unfetched and unmatched, by their sender and its id for the move.
    pub unfetched: HashMap<(Peer, u64), u64>,
    /// Those whose senders wait for room here, oldest first. Some may have been matched since.
    pub urged: VecDeque<u64>,
    pub assemblies: Vec<Assembly>,
    /// Announcements that were dropped unmatched, by sender and move.
    pub discarded: HashSet<(Peer, u64)>,
}

impl Tagged {
    pub const ID: u8 = ID;

    /// Tells the trace something, if there is one.
    #[inline(always)]
    pub fn trace<R>(&mut self, tell: impl FnOnce(&mut Tracer) -> R) -> Option<R> {
        self.observer.tracer.as_deref_mut().map(tell)
    }

    /// Whether a send in `context` has yet to complete, or a receive that has met its message.
    pub fn has_transfers(&self, context: u32) -> bool {
        let receives = self.incoming.iter().filter_map(|(_, it)| it.receive);
        let mut requests = self.outgoing.iter().map(|(_, it)| it.request).chain(receives);
        requests.any(|request| request.body().context.get() == context)
    }
}
