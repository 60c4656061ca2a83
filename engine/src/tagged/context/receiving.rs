//! Receives and probes. Posting a receive never waits for another thread.

use std::any::Any;

use headway_matching::Pattern;
use headway_sync::atomic::Ordering::{Acquire, Relaxed};
use headway_sync::thread_id;
use headway_transport::{Buffer, Peer};

use super::contexts::{Context, MAX_TAG, no_such_tag};
use super::message::Message;
use crate::core::{Core, Driver, REPORTS, Request, RequestId, Stage, cost};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::lane::Lane;
use crate::status::Status;
use crate::tagged::protocol::{Arrival, CLAIMING, Matcher, PROBING, Summary, mark_received, try_fill};

/// How much credit threads gather before they pass it to the lane.
const OWED: u64 = 64 << 10;

/// Posts a receive of `thread`'s.
#[inline(always)]
fn post_in_lane(lane: &mut Lane, request: Request, thread: usize, is_contended: bool) {
    let tagged = &mut lane.protocols.tagged;
    tagged.note_poster(&mut lane.core, request.body().context.get(), thread, is_contended);
    tagged.post(&mut lane.core, request);
}

impl Engine {
    /// Releases a receive that the program no longer wants, and never waits. A message that it has met goes to
    /// the next receive that matches it. `keep` is dropped once the buffer is free.
    ///
    /// # Safety
    /// `id` must be a receive into `buffer`, which must stay valid until then.
    pub unsafe fn give_back(&self, id: RequestId, buffer: Buffer, keep: impl Any + Send) -> Result<()> {
        let request = self.requests.find(id)?;
        let engine = self.keeper(id);
        let mut guard = engine.lane_for(request);
        let lane = &mut *guard;
        // SAFETY: the caller's promise.
        unsafe { lane.protocols.tagged.give_back(&mut lane.core, request, buffer, Box::new(keep)) };
        lane.serve(Driver::Starter);
        drop(guard);
        self.release(id).map(drop)
    }
}

impl Context {
    /// Whether `pattern` names a rank and a tag that exist, and only wildcards that are allowed.
    #[inline(always)]
    fn allows(&self, pattern: Pattern) -> bool {
        pattern.source().is_none_or(|rank| (rank as usize) < self.members.len())
            && pattern.tag().is_none_or(|tag| tag <= MAX_TAG)
            && pattern.bits() & self.forbidden.load(Relaxed) == 0
    }

    #[inline(always)]
    fn check(&self, pattern: Pattern) -> Result<()> {
        if self.allows(pattern) { Ok(()) } else { Err(self.objection(pattern)) }
    }

    #[cold]
    fn objection(&self, pattern: Pattern) -> Error {
        let broken = |kind, wildcard, assertion| {
            Error::new(
                kind,
                format_args!("{wildcard} is not allowed: this communicator has the assertion {assertion}"),
            )
        };
        match (pattern.source(), pattern.tag()) {
            (Some(rank), _) if rank as usize >= self.members.len() => self.no_such_rank(rank),
            (_, Some(tag)) if tag > MAX_TAG => no_such_tag(tag),
            (None, _) if self.assertions().no_any_source => {
                broken(ErrorKind::Rank, "MPI_ANY_SOURCE", "mpi_assert_no_any_source")
            }
            _ => broken(ErrorKind::Tag, "MPI_ANY_TAG", "mpi_assert_no_any_tag"),
        }
    }

    #[inline(always)]
    fn describe(&self, request: Request, pattern: Pattern, stage: Stage) {
        let body = request.body();
        body.key.set(pattern.bits());
        body.context.set(self.id);
        body.stage.set(stage);
    }

    /// Starts a receive whose pattern is allowed, if nothing is unusual, and either no message waits or a short one
    /// that it takes.
    #[inline(always)]
    fn start_quick(&self, pattern: Pattern, bytes: *mut u8, len: usize) -> Option<RequestId> {
        let Lane { core, protocols, .. } = &mut *self.engine.enter()?;
        let matcher = protocols.tagged.matchers.get(self.id)?;
        if matcher.ordered.message_count() > 0 {
            // Its call would otherwise cost the other branch its registers.
            headway_sync::cold_path();
            return self.take_quick(core, matcher, pattern, bytes, len);
        }
        let (request, id) = core.free.begin_if(REPORTS, |request| matcher.try_leave(pattern, request))?;
        request.set_buffer(Buffer::contiguous(bytes, len));
        self.describe(request, pattern, self.posted());
        Some(id)
    }

    #[inline(never)]
    fn take_quick(
        &self,
        core: &mut Core,
        matcher: &mut Matcher,
        pattern: Pattern,
        bytes: *mut u8,
        room: usize,
    ) -> Option<RequestId> {
        let (mut sender, mut serial) = (Peer(0), 0);
        let (request, id) = core.free.begin_if(REPORTS, |request| {
            request.set_buffer(Buffer::contiguous(bytes, room));
            self.describe(request, pattern, self.posted());
            matcher.take_short_message(pattern, |summary, short| {
                (sender, serial) = (summary.peer, summary.serial);
                short.get(..summary.len).is_some_and(|it| try_fill(request, summary.key, it))
            })
        })?;
        core.unhold(sender, cost(0));
        mark_received(request, serial);
        Some(id)
    }

    /// Starts a receive with no wildcard, if that takes only the straight line. Otherwise it does nothing, whatever
    /// is wrong.
    ///
    /// # Safety
    /// `len` bytes from `bytes` must be writable, and left alone, until the request is complete.
    #[inline(always)]
    pub unsafe fn try_start_receive(
        &self,
        from: u32,
        tag: u32,
        bytes: *mut u8,
        len: usize,
    ) -> Option<RequestId> {
        ((from as usize) < self.members.len() && tag <= MAX_TAG).then_some(())?;
        self.start_quick(Pattern::new(Some(from), Some(tag)), bytes, len)
    }

    /// Starts a receive.
    ///
    /// # Safety
    /// The buffer must be writable, and left alone, until the request is complete.
    #[inline(always)]
    pub unsafe fn start_receive(&self, pattern: Pattern, buffer: Buffer) -> Result<RequestId> {
        self.check(pattern)?;
        if let Some(id) = buffer.start().and_then(|start| self.start_quick(pattern, start, buffer.len())) {
            return Ok(id);
        }
        self.post_any(pattern, buffer)
    }

    /// Receives. Any error is in the status.
    ///
    /// # Safety
    /// The buffer must be writable, and left alone, during the call.
    #[inline(always)]
    pub unsafe fn receive(&self, pattern: Pattern, buffer: Buffer) -> Status {
        // SAFETY: the caller's promise, and the request is waited for.
        unsafe { self.start_receive(pattern, buffer) }
            .and_then(|id| self.engine.wait(id))
            .unwrap_or_else(Status::failed)
    }

    #[inline(never)]
    fn post_any(&self, pattern: Pattern, buffer: Buffer) -> Result<RequestId> {
        let engine = &*self.engine;
        let is_shared = self.open.is_shared.load(Acquire) && self.is_plain && !headway_meters::is_on();
        let lane =
            if is_shared { engine.own_lane(Driver::Starter) } else { engine.try_lane(Driver::Starter) };
        let Some(mut lane) = lane else { return self.post_without_lane(pattern, buffer, is_shared) };
        let (request, id) = lane.core.free.begin(&engine.requests, REPORTS)?;
        request.set_buffer(buffer);
        self.describe(request, pattern, self.posted());
        post_in_lane(&mut lane, request, thread_id(), engine.is_dedicated());
        lane.serve(Driver::Starter);
        Ok(id)
    }

    /// Posts through the lock-free table if `is_shared`, or else leaves the receive for the lane's holder.
    #[inline(never)]
    fn post_without_lane(&self, pattern: Pattern, buffer: Buffer, is_shared: bool) -> Result<RequestId> {
        let (request, id) = self.engine.requests.begin(self.engine.lanes.own, REPORTS)?;
        request.set_buffer(buffer);
        self.describe(request, pattern, self.posted());
        let is_exact = pattern.source().is_some() && pattern.tag().is_some();
        let posters = self.open.posters.get().filter(|_| is_shared && is_exact);
        match posters.map(|posters| posters.post(pattern.bits(), request.token())) {
            Some(Ok(None)) => {}
            Some(Ok(Some(arrival))) => self.meet_without_lane(request, arrival),
            Some(Err(_)) | None => {
                let thread = thread_id();
                self.engine.defer(move |lane| post_in_lane(lane, request, thread, false));
            }
        }
        Ok(id)
    }

    /// Completes a receive whose id nobody has yet, if the message needs no answer.
    fn meet_without_lane(&self, request: Request, arrival: Arrival) {
        let Summary { key, len, send, peer, serial, .. } = arrival.summary;
        if !arrival.bytes().is_some_and(|bytes| send == 0 && try_fill(request, key, bytes)) {
            return self
                .engine
                .defer(move |lane| lane.protocols.tagged.meet(&mut lane.core, request, arrival));
        }
        mark_received(request, serial);

        let (whose, more) = (u64::from(peer.0) << 32, cost(len) as u64);
        let adds_up = |owed: u64| owed.wrapping_sub(whose) < OWED;
        let update = |owed| Some(if adds_up(owed) { owed + more } else { whose | more });
        let before = self.open.owed.fetch_update(Relaxed, Relaxed, update).unwrap_or_default();
        if !adds_up(before) && before != 0 {
            self.engine
                .defer(move |lane| lane.core.unhold(Peer((before >> 32) as u32), before as u32 as usize));
        }
    }

    /// Looks for a message, and if there is none drives progress once and looks again.
    fn look(&self, pattern: Pattern, claiming: bool) -> Result<Option<(Summary, Option<Arrival>)>> {
        self.check(pattern)?;
        let look = || self.engine.with_tagged(|tagged, core| tagged.look(core, (self.id, pattern), claiming));
        look()?.map_or_else(
            || {
                self.engine.progress();
                look()
            },
            |found| Ok(Some(found)),
        )
    }

    fn await_message(&self, pattern: Pattern, stage: Stage) -> Result<(Status, Option<Arrival>)> {
        self.check(pattern)?;
        let (request, id) = self.engine.with_tagged(|tagged, core| {
            let (request, id) = core.free.begin(&core.requests, REPORTS)?;
            self.describe(request, pattern, stage);
            tagged.probe(core, request);
            Ok((request, id))
        })?;
        self.engine.wait_for(request);
        let (status, extra) = self.engine.release_any(id)?;
        Ok((status.into_result()?, extra.and_then(|extra| Some(*extra.result?.downcast().ok()?))))
    }

    /// The status of the message that a receive with `pattern` would get, if one has arrived.
    pub fn try_probe(&self, pattern: Pattern) -> Result<Option<Status>> {
        Ok(self.look(pattern, false)?.map(|(summary, _)| Status::of(summary.key, summary.len, self.id)))
    }

    /// Waits for such a message.
    pub fn probe(&self, pattern: Pattern) -> Result<Status> {
        Ok(self.await_message(pattern, PROBING)?.0)
    }

    /// Takes the message that a receive with `pattern` would get, if one has arrived.
    pub fn try_claim(&self, pattern: Pattern) -> Result<Option<Message>> {
        Ok(self
            .look(pattern, true)?
            .and_then(|(_, arrival)| arrival)
            .map(|arrival| Message::new(self, arrival)))
    }

    /// Waits for such a message, and takes it.
    pub fn claim(&self, pattern: Pattern) -> Result<Message> {
        let arrival = self.await_message(pattern, CLAIMING)?.1;
        Ok(Message::new(self, arrival.expect("a claim that succeeds has its message")))
    }
}
