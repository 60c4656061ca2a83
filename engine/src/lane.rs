//! The lane: the state that one thread drives at a time.
//!
//! It is never held across a sleep, a single copy or the program's code. Such things are noted in the
//! lane, and done by the same thread once it has let go.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use headway_settings::Settings;
use headway_transport::{Committed, Directory, Key, Network, Peer};

use crate::context::Spaces;
use crate::progress::{Driver, Entries};
use crate::protocol::{Arrival, EAGER, Errand, Offers, Operations, Peers, Planner, Step, Store, share_out};
use crate::request::{Extra, FreeList, Request, RequestId, Table};
use crate::trace::Tracer;
use crate::{Error, Result, Status};

/// The network, and all that its polls act on.
pub struct Lane {
    pub network: Network,
    pub core: Core,
    /// Sends on the general path since the last poll.
    pub unpolled: u32,
    pub entries: Entries,
}

/// The lane without its network, so that it can be the sink of a poll.
pub struct Core {
    pub peers: Peers,
    pub spaces: Spaces,
    pub free: FreeList,
    /// The one request that the polling thread waits for.
    pub focus: Option<Request>,
    /// Whether [`Lane::serve`] may have something to do.
    pub busy: bool,
    /// Whether the quick paths may be used.
    pub is_plain: bool,
    /// The kind of frame that may take the straight line: a number, so that asking costs nothing more.
    pub quick_kind: u32,
    pub tracer: Option<Box<Tracer>>,
    pub has_losses: bool,
    /// Oldest first.
    pub lost_guests: VecDeque<Peer>,
    pub is_stopped: bool,
    pub outside: Vec<Outside>,
    /// A copy for the thread that holds the lane to run next.
    pub copy: Option<Errand>,
    pub operations: Operations,
    pub steps: VecDeque<Step>,
    /// The peers whose outboxes are not empty.
    pub backlogged: Vec<Peer>,
    /// Requests whose operations have ended, and what those had exposed to which peer.
    pub finished: Vec<(Request, Peer, Option<Key>)>,
    /// Sends that are complete once the network is flushed.
    gathered: Vec<Request>,
    /// Announcements that were dropped unmatched, by sender and operation.
    pub discarded: HashSet<(Peer, u64)>,
    pub timers: HashMap<RequestId, Instant>,
    pub store: Store,
    pub planner: Planner,
    pub offers: Offers,
    /// The part of the limit on unmatched bytes that no peer has been granted.
    pub spare_credit: usize,
    /// How many messages have arrived on the general path.
    pub serial: u64,
    pub me: Peer,
    pub directory: Arc<Directory>,
    pub requests: Arc<Table>,
}

/// Something that runs the program's code, and so waits until the lane has been let go.
pub enum Outside {
    Wake(Waker),
    Call(Box<dyn FnOnce() + Send>),
    Drop(Box<Extra>),
}

/// What a thread that found the lane busy leaves for its holder.
pub enum Deferred {
    /// A receive, and the thread that posts it.
    Post(Request, usize),
    /// A receive, and the message that it took from the lock-free table.
    Meet(Request, Arrival),
    /// The cost of a peer's messages that were taken from that table.
    Unhold(Peer, usize),
}

impl Lane {
    pub fn new(
        network: Network,
        requests: Arc<Table>,
        ranks: u32,
        settings: &Settings,
        tracer: Option<Box<Tracer>>,
    ) -> Self {
        let (window, spare_credit) = share_out(settings.unmatched_limit, ranks);
        let directory = network.directory().clone();
        let core = Core {
            peers: Peers::new(ranks, window),
            spaces: Spaces::default(),
            free: FreeList::new(),
            focus: None,
            busy: false,
            is_plain: tracer.is_none(),
            quick_kind: if tracer.is_none() { EAGER } else { u32::MAX },
            tracer,
            has_losses: false,
            lost_guests: VecDeque::new(),
            is_stopped: false,
            outside: Vec::new(),
            copy: None,
            operations: Operations::default(),
            steps: VecDeque::new(),
            backlogged: Vec::new(),
            finished: Vec::new(),
            gathered: Vec::new(),
            discarded: HashSet::new(),
            timers: HashMap::new(),
            store: Store::default(),
            planner: Planner::new(settings.single_copy),
            offers: Offers::new(settings.single_copy),
            spare_credit,
            serial: 0,
            me: Peer(directory.me().rank),
            directory,
            requests,
        };
        Self { network, core, unpolled: 0, entries: Entries::default() }
    }

    /// Polls once and does what that calls for. Tells whether anything moved.
    #[inline(always)]
    pub fn pass(&mut self, driver: Driver, focus: Option<Request>) -> bool {
        (self.core.focus, self.unpolled) = (focus, 0);
        self.network.flush();
        let moved = self.network.poll(&mut self.core, driver.spins());
        self.serve(driver) | moved
    }

    /// Does the work that needs the network. Tells whether anything moved.
    #[inline(always)]
    pub fn serve(&mut self, driver: Driver) -> bool {
        self.core.busy && self.serve_busy(driver)
    }

    #[inline(never)]
    fn serve_busy(&mut self, driver: Driver) -> bool {
        let mut moved = self.take_steps(driver);
        // Only a call that returns to the program at once leaves frames to gather.
        let flushes = driver != Driver::Starter;
        let wrote = self.empty_outboxes(flushes);
        if wrote && (flushes || self.core.gathered.is_empty()) || flushes && !self.core.gathered.is_empty() {
            self.network.flush();
            self.core.finished.extend(self.core.gathered.drain(..).map(|request| (request, Peer(0), None)));
        }
        moved |= wrote || !self.core.finished.is_empty();
        for at in 0..self.core.finished.len() {
            let (request, peer, exposed) = self.core.finished[at];
            exposed.into_iter().for_each(|key| self.network.conceal(peer, key));
            self.core.complete(request);
        }
        let core = &mut self.core;
        core.finished.clear();
        core.busy = !(core.steps.is_empty() && core.backlogged.is_empty() && core.gathered.is_empty());
        moved
    }

    /// Does what another thread has left.
    pub fn take_on(&mut self, deferred: Deferred) {
        match deferred {
            Deferred::Post(request, thread) => {
                if let Some(space) = self.core.spaces.get(request.body().context) {
                    space.note_poster(thread, false);
                }
                self.core.post(request);
            }
            Deferred::Meet(request, _) if self.core.is_stopped => self.core.fail(request, Error::stopped()),
            Deferred::Meet(request, arrival) => self.core.meet(request, arrival),
            Deferred::Unhold(peer, cost) => self.core.unhold(peer, cost),
        }
    }
}

impl Core {
    #[inline(always)]
    pub fn check_running(&self) -> Result<()> {
        if self.is_stopped { Err(Error::stopped()) } else { Ok(()) }
    }

    /// Tells the trace something, if there is one.
    #[inline(always)]
    pub fn trace<R>(&mut self, tell: impl FnOnce(&mut Tracer) -> R) -> Option<R> {
        self.tracer.as_deref_mut().map(tell)
    }

    /// Whether frames wait in the network for the next flush.
    #[inline(always)]
    pub fn is_gathering(&self) -> bool {
        !self.gathered.is_empty()
    }

    /// Completes a send whose only frame has been committed, as soon as that has left.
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
        let extra = request.extra();
        self.outside.extend(extra.waker.take().map(Outside::Wake));
        if extra.detached.is_some() {
            self.outside.extend(request.take_extra().map(Outside::Drop));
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
}

impl Outside {
    pub fn run(self) {
        // A panic must not unwind through the thread that happens to drive progress.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| match self {
            Self::Wake(waker) => waker.wake(),
            Self::Call(call) => call(),
            Self::Drop(extra) => drop(extra),
        }));
    }
}
