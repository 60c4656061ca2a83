//! The core's state, and the ending of requests.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use headway_transport::{Committed, Directory, Peer};

use super::frame::{Header, Ticket};
use super::moves::{Errand, Moves};
use super::peers::{Endpoint, Peers, Queued};
use super::request::{LaneId, Request, RequestId};
use super::table::{FreeList, Table};
use crate::error::{Error, Result};
use crate::status::Status;

/// What the protocols share. It has no network, so that a poll can lend it to them.
pub struct Core {
    pub peers: Peers,
    pub free: FreeList,
    /// The one request that the polling thread waits for.
    pub focus: Option<Request>,
    /// Whether serving the lane may find something to do.
    pub busy: bool,
    /// Whether frames may be paid for ahead, and so bypass their protocol's general path.
    pub allows_quick: bool,
    pub has_losses: bool,
    /// Whether there have been any since the lane was last served.
    pub has_new_losses: bool,
    pub is_stopped: bool,
    pub outside: Vec<Outside>,
    /// A copy for the thread that holds the lane to run next.
    pub errand: Option<Errand>,
    pub moves: Moves,
    /// The peers that have frames or streams waiting.
    pub backlogged: Vec<Peer>,
    /// Sends that are complete once the network is flushed.
    pub gathered: Vec<Request>,
    /// Oldest first.
    pub lost_guests: VecDeque<Peer>,
    pub timers: HashMap<RequestId, Instant>,
    pub directory: Arc<Directory>,
    pub requests: Arc<Table>,
}

/// Something that runs the program's code, and so waits until the lane has been let go.
pub enum Outside {
    Wake(Waker),
    Call(Box<dyn FnOnce() + Send>),
    Drop(Box<dyn Any + Send>),
}

impl Core {
    pub fn new(peers: Peers, directory: Arc<Directory>, requests: Arc<Table>, lane: LaneId) -> Self {
        Self {
            peers,
            free: FreeList::new(lane),
            focus: None,
            busy: false,
            allows_quick: true,
            has_losses: false,
            has_new_losses: false,
            is_stopped: false,
            outside: Vec::new(),
            errand: None,
            moves: Moves::default(),
            backlogged: Vec::new(),
            gathered: Vec::new(),
            lost_guests: VecDeque::new(),
            timers: HashMap::new(),
            directory,
            requests,
        }
    }

    #[inline(always)]
    pub fn check_running(&self) -> Result<()> {
        if self.is_stopped { Err(Error::stopped()) } else { Ok(()) }
    }

    /// A pending request. `reports` is [`REPORTS`](super::REPORTS) or 0.
    #[inline(always)]
    pub fn begin(&mut self, reports: u64) -> Result<(Request, RequestId)> {
        self.check_running()?;
        self.free.begin(&self.requests, reports)
    }

    /// The endpoint of `peer`, to queue something at, unless the peer is lost.
    pub(super) fn backlog(&mut self, peer: Peer) -> Option<&mut Endpoint> {
        let endpoint = Some(self.peers.endpoint(peer)).filter(|it| it.lost.is_none() && !self.is_stopped)?;
        if !std::mem::replace(&mut endpoint.is_backlogged, true) {
            self.backlogged.push(peer);
        }
        self.busy = true;
        Some(endpoint)
    }

    /// Queues a frame that is only a header. Nothing is written during a poll, so replies come this way.
    pub fn post(&mut self, peer: Peer, header: Header) {
        self.backlog(peer).into_iter().for_each(|it| it.frames.push_back(Queued::Header(header)));
    }

    /// Queues a frame that the protocol of `ticket` will write. It is dropped if the peer is lost.
    pub fn post_ticket(&mut self, peer: Peer, ticket: Ticket) {
        self.backlog(peer).into_iter().for_each(|it| it.frames.push_back(Queued::Ticket(ticket)));
    }

    /// Completes a send whose last frame has been committed, as soon as that has left.
    #[inline]
    pub fn sent(&mut self, request: Request, committed: Committed) {
        match committed {
            Committed::Gone => self.complete(request),
            Committed::Gathered => {
                self.gathered.push(request);
                self.busy = true;
            }
        }
    }

    /// Completes a pending request. The lane must not touch it again.
    #[inline(always)]
    pub fn complete(&mut self, request: Request) {
        if request.has_extra() { self.complete_with_extra(request) } else { request.mark_complete() }
    }

    #[inline(never)]
    fn complete_with_extra(&mut self, request: Request) {
        let (waker, is_detached) = request.with_extra(|extra| (extra.waker.take(), extra.detached.is_some()));
        self.outside.extend(waker.map(Outside::Wake));
        if is_detached {
            self.outside.extend(request.take_extra().map(|extra| Outside::Drop(extra)));
            self.free.end(&self.requests, request, request.id());
        } else {
            request.mark_complete();
        }
    }

    /// Completes a pending request that has met no message, with an error.
    #[cold]
    pub fn fail(&mut self, request: Request, why: Error) {
        request.set_status(Status::failed(why));
        self.complete(request);
    }

    /// Completes a pending request as cancelled.
    pub fn complete_cancelled(&mut self, request: Request) {
        request.set_status(Status { cancelled: true, ..Status::empty() });
        self.complete(request);
    }
}

impl Outside {
    pub fn run(self) {
        // A panic must not unwind through the thread that happens to drive progress.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| match self {
            Self::Wake(waker) => waker.wake(),
            Self::Call(call) => call(),
            Self::Drop(kept) => drop(kept),
        }));
    }
}
