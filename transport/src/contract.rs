//! What every transport offers the engine.
//!
//! One thread at a time calls a transport, but not always the same thread, and a thread that has
//! called may exit. No method blocks.

use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use headway_settings::Settings;

use crate::Error;
use crate::buffer::Buffer;
use crate::bulk::{Bulk, Eager, HEADER, Plan};
use crate::rdma::Work;
use crate::region::{Access, Key, Region};
use crate::single_copy::Copy;

/// A process that this one can reach. The job's ranks are peers `0..size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Peer(pub u32);

impl Peer {
    /// The peer's place in a table.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a transport can carry.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The longest frame, at least 1,024 bytes and the same at both ends.
    pub frame: usize,
    /// Who moves remote memory.
    pub remote: Remote,
}

/// How a transport moves remote memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remote {
    /// The sender writes into memory that the receiver exposed.
    Write,
    /// The receiver reads memory that the sender exposed.
    Read,
    /// Either side or both, on its own core: [`Transport::transfer`] answers [`Started::ByCaller`].
    Copy,
}

/// Why a frame cannot be written just now. Room that appears later wakes an armed sleeper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoRoom {
    /// The peer or the network has not taken earlier frames yet.
    Full,
    /// The connection is still being made.
    Connecting,
    /// The peer cannot be reached. A poll has reported or will report it as lost.
    Lost,
}

/// What became of a committed frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committed {
    /// It is on its way.
    Gone,
    /// It waits for company until the next [`Transport::flush`].
    Gathered,
}

/// The answer to [`Transport::arm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arm {
    /// There is work: poll instead of sleeping.
    Busy,
    /// Sleep, for this long at most if the transport has a timer of its own running.
    Armed(Option<Duration>),
}

/// One read or write of a peer's exposed memory.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// Whose memory.
    pub peer: Peer,
    /// What is done to it.
    pub access: Access,
    /// The peer's name for it.
    pub key: Key,
    /// Where in it to begin.
    pub offset: usize,
    /// The bytes on this side.
    pub local: Region,
    /// Returned in [`Sink::transferred`].
    pub token: u64,
}

/// The answer to [`Transport::transfer`].
#[derive(Debug)]
pub enum Started {
    /// The transport moves the bytes. This side gets [`Sink::transferred`] and, for a write, the peer
    /// gets [`Sink::landed`], unless the peer is lost.
    Queued,
    /// The caller runs this copy, with no lock held, and tells the peer itself.
    ByCaller(Copy),
    /// Nothing was touched: send the bytes in frames.
    Refused,
}

/// The sink's answer to a frame, which is consumed in every case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Go on.
    More,
    /// The caller has what it waited for. The transport may stop here.
    Enough,
    /// No peer of this version sends such a frame: close the connection and report the peer lost.
    Malformed,
}

/// Takes what a poll finds.
pub trait Sink {
    /// A frame, borrowed where it lies, at any alignment. Frames from one peer come once and in order.
    fn frame(&mut self, peer: Peer, frame: &[u8]) -> Flow;

    /// Takes one or more of `lines`, which hold what was sent by [`reserve_record`](crate::Network::reserve_record).
    /// Records keep their place among the frames.
    fn records(&mut self, _peer: Peer, _lines: &mut crate::Records<'_>) -> Flow {
        Flow::Malformed
    }

    /// A queued transfer is done, and its local bytes are free.
    fn transferred(&mut self, token: u64);

    /// A [`Work`] has taken effect, and its local memory is free.
    fn completed(&mut self, _token: u64) {}

    /// A peer's write of `len` bytes is whole in the memory exposed under `token`.
    /// It is not ordered with frames.
    fn landed(&mut self, token: u64, len: usize);

    /// A transport that proves its links says whether it reaches `peer`. If not, no frame has passed, and the peer
    /// finds the same. That takes the place of [`lost`](Self::lost), so another transport may take over.
    fn tried(&mut self, peer: Peer, verdict: Result<(), Error>) {
        if let Err(why) = verdict {
            self.lost(peer, Error(format!("verbs cannot be used with it: {why}")));
        }
    }

    /// Nothing more will come from `peer` or go to it, and no memory that was exposed to it or given
    /// to a transfer with it will be touched again. It is said once, after the peer's last frame.
    fn lost(&mut self, peer: Peer, why: Error);
}

/// Moves frames and remote memory between this process and its peers, connecting on first use.
pub trait Transport: Send {
    /// What this transport can carry.
    fn limits(&self) -> Limits;

    /// What a peer needs to reach this process: at most 400 bytes, published in its card.
    fn address(&self) -> Vec<u8>;

    /// Listens wherever `settings` allow, if it has so far listened only on loopback. That changes its address.
    fn listen_everywhere(&mut self, _settings: &Settings) -> Result<(), Error> {
        Ok(())
    }

    /// Room for a frame of exactly `len` bytes, from 1 to [`Limits::frame`], at any alignment.
    /// The next call must be [`commit`](Self::commit).
    fn reserve(&mut self, peer: Peer, len: usize) -> Result<&mut [MaybeUninit<u8>], NoRoom>;

    /// Sends the frame just reserved.
    ///
    /// # Safety
    /// `peer` and `len` must be those of the reservation, and all its bytes must have been written.
    unsafe fn commit(&mut self, peer: Peer, len: usize) -> Committed;

    /// Sends the gathered frames. The next frame starts a new burst.
    fn flush(&mut self) {}

    /// Advances all work, reports a bounded amount of it to `sink`, and tells whether anything moved.
    /// An idle poll costs the same for any number of peers.
    fn poll(&mut self, sink: &mut dyn Sink) -> bool;

    /// Lets `peer` read or write `region`, or declines, and the bytes then travel in frames.
    ///
    /// # Safety
    /// The region must allow `access` until [`conceal`](Self::conceal) or until the peer is lost.
    unsafe fn expose(&mut self, peer: Peer, region: Region, access: Access, token: u64) -> Option<Key>;

    /// Ends an exposure. It is called once for each key, also after the peer is lost.
    fn conceal(&mut self, key: Key);

    /// Starts a transfer of any length. The transport queues as many as it is given.
    ///
    /// # Safety
    /// The local bytes must stay valid until the transfer is done or the peer is lost.
    unsafe fn transfer(&mut self, transfer: Transfer) -> Started;

    /// Its way to registered memory, if it has one.
    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        None
    }

    /// How to send `buffer` to `peer` unasked.
    fn eager(&mut self, _peer: Peer, buffer: &Buffer) -> Eager {
        if buffer.len() <= self.limits().frame - HEADER { Eager::Whole } else { Eager::Declined }
    }

    /// How a bulk move from `peer` travels, unless the caller is to ask again.
    fn plan(&mut self, _peer: Peer, bulk: &mut Bulk) -> Option<Plan> {
        let writes = self.limits().remote == Remote::Write;
        Some(Plan { read: if bulk.is_readable && !writes { bulk.len } else { 0 }, writes, ..Plan::default() })
    }

    /// The most payload in a frame of a stream of `len` bytes.
    fn stream_piece(&self, _len: usize) -> usize {
        self.limits().frame - HEADER
    }

    /// Says that `len` bytes have all arrived by `plan`.
    fn arrived(&mut self, _plan: Plan, _len: usize) {}

    /// Says that this rank waits for `peer`'s next move, so that its progress thread is worth waking.
    fn prod(&mut self, _peer: Peer) {}

    /// Says that `region` stays mapped until [`unpin`](Self::unpin), so work on it may be kept.
    ///
    /// # Safety
    /// It must.
    unsafe fn pin(&mut self, _region: Region) {}

    /// Ends a [`pin`](Self::pin).
    fn unpin(&mut self, _region: Region) {}

    /// Prepares to sleep. Once armed, any arrival, new connection, finished transfer, lost peer or room
    /// that a reservation lacked makes [`descriptor`](Self::descriptor) readable. That holds even
    /// though other threads go on calling the other methods, except for what their polls report.
    fn arm(&mut self) -> Arm;

    /// Ends the sleep, whatever caused it, and makes the descriptor quiet again.
    fn disarm(&mut self) {}

    /// What to sleep on, the same for the transport's whole life.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;

    /// Looks for dead peers and expired timers. It is called about twice a second.
    fn check(&mut self, now: Instant, sink: &mut dyn Sink);

    /// Says that `peer` is awaited, so its death must be noticed even if no frame has passed yet.
    fn monitor(&mut self, peer: Peer);

    /// Whether `peer` has closed in order and its last frame has been reported.
    fn has_left(&mut self, _peer: Peer) -> bool {
        false
    }

    /// Frees all that is kept about `peer`, which is lost or has left. No further loss is reported.
    fn forget(&mut self, peer: Peer);

    /// Begins or continues an orderly end, and tells whether it is over: every committed frame will
    /// reach its peer even if this process exits, and no peer will take this one for dead. The caller
    /// polls and sleeps between calls. It must end even if peers have gone or do not close.
    fn close(&mut self) -> bool;
}

/// The part of a transport that works on registered memory.
pub trait Rdma {
    /// Lets all this transport's peers read, write and change `region`, or declines. A key is never all zero.
    ///
    /// # Safety
    /// The region must stay valid until [`deregister`](Self::deregister), or until the transport is dropped.
    unsafe fn register(&mut self, region: Region) -> Option<Key>;

    /// Ends a registration.
    fn deregister(&mut self, key: Key);

    /// Whether it can both start and serve [`Verb::Atomic`](crate::Verb::Atomic).
    fn has_atomics(&self) -> bool {
        false
    }

    /// Starts a work. The transport queues as many as it is given, and reports those of one peer in the order
    /// in which they were posted, unless the peer is lost first. They are not ordered with frames.
    ///
    /// # Safety
    /// The local memory must stay valid until the work is reported or the peer is lost.
    unsafe fn post(&mut self, peer: Peer, work: Work) -> Started;
}
