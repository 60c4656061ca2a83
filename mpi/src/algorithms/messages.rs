//! The messages of a collective call, and how they pass a failure on.
//!
//! Once a call has failed, it sends a *notice* of the cause and then a message of the wrong length, in place of
//! each of its messages. A rank that gets a wrong length looks for such a notice. So the ranks that depend on this
//! one fail in turn, for the same cause, and a call that does not fail pays nothing.

use std::sync::atomic::Ordering::Relaxed;

use headway_engine::{Buffer, Context, Pattern, RequestId, SendMode, Status};
use smallvec::SmallVec;

use super::call::{Call, Waits, finish};
use super::desertion::Desertion;
use super::failure::{Failure, NOTICE_BYTES};
use super::ledger::notice_tag;
use super::limits::SENDS_IN_FLIGHT;
use super::link::Link;
use crate::error::{Error, error};

pub(super) fn readable(bytes: &[u8]) -> Buffer {
    Buffer::contiguous(bytes.as_ptr(), bytes.len())
}

pub(super) fn writable(bytes: &mut [u8]) -> Buffer {
    Buffer::contiguous(bytes.as_mut_ptr(), bytes.len())
}

/// The lengths that a message may have.
#[derive(Clone, Copy)]
enum Expect {
    /// It is a send.
    Nothing,
    Exactly(usize),
    /// Any that fits, except none at all. Programs do give generous counts for blocks that end with them.
    Something,
}

#[derive(Clone, Copy)]
struct Pending {
    request: RequestId,
    expect: Expect,
    /// The rank at the other end.
    partner: u32,
}

impl Pending {
    #[inline(always)]
    fn has_failed(&self, status: &Status) -> bool {
        let is_short = match self.expect {
            Expect::Nothing => false,
            Expect::Exactly(len) => status.bytes != len,
            Expect::Something => status.bytes == 0,
        };
        is_short || status.error.is_some()
    }
}

impl Call<'_> {
    /// Waits in the engine for a `message` of a blocking call, with no future on the way.
    #[inline]
    fn block_on(&self, context: &Context, message: Pending) {
        #[cfg(test)]
        if self.team.probe.pretend_to_wait(message.request) {
            return;
        }
        if let Some(desertion) = self.desertion {
            return self.block_unless_deserted(desertion, context, message);
        }
        let status = self.team.engine.wait(message.request).unwrap_or_else(Status::failed);
        if message.has_failed(&status) {
            self.object_at_once(context, message, status);
        }
    }

    #[cold]
    #[inline(never)]
    fn block_unless_deserted(&self, desertion: &Desertion, context: &Context, message: Pending) {
        let cause = desertion.interrupts(message.request);
        let status = self.team.engine.wait(message.request).unwrap_or_else(Status::failed);
        match cause.filter(|_| status.cancelled) {
            Some(cause) => self.note(cause),
            None if message.has_failed(&status) => self.object_at_once(context, message, status),
            None => {}
        }
    }

    #[cold]
    #[inline(never)]
    fn object_at_once(&self, context: &Context, message: Pending, status: Status) {
        finish(self.object(context, message, status));
    }

    pub(super) async fn status_of(&self, request: RequestId) -> Status {
        match self.waits {
            Waits::Block => self.team.engine.wait(request).unwrap_or_else(Status::failed),
            Waits::Yield => self.team.engine.completion(request).await,
        }
    }

    /// Notes that a message to or from `partner` has failed.
    #[cold]
    fn fail_with(&self, context: &Context, partner: u32, error: Error) {
        let peer = context.members().get(partner as usize).map(|member| member.peer);
        self.note(Failure::new(&self.team.engine, &error, peer));
    }

    /// Tells `to` why this call has failed, and gives a message that it cannot take for one of `len` bytes.
    #[cold]
    fn spoil(&self, context: &Context, to: u32, len: usize) -> Buffer {
        let notice = self.failure.get().map(|failure| failure.encode()).unwrap_or_default();
        // SAFETY: the request keeps the bytes.
        let sent =
            unsafe { context.start_send(to, notice_tag(self.tag), readable(&notice), SendMode::Standard) };
        // If that fails, so does the message. Waiting for it could deadlock, since it is read only after that.
        let _ = sent.and_then(|request| self.team.engine.detach(request, notice));
        if len == 0 { readable(&[0]) } else { Buffer::empty() }
    }

    /// The failure of which `from` has given notice. A notice goes ahead of its message, so it has arrived.
    async fn notice(&self, context: &Context, from: u32) -> Option<Failure> {
        let (mut notice, pattern) =
            (vec![0; NOTICE_BYTES], Pattern::new(Some(from), Some(notice_tag(self.tag))));
        // SAFETY: the request is waited for.
        let request = unsafe { context.start_receive(pattern, writable(&mut notice)) }.ok()?;
        // That refuses only an id that has been released.
        let _ = self.team.engine.cancel(request);
        let status = self.status_of(request).await.into_result().ok().filter(|status| !status.cancelled)?;
        Failure::decode(&notice[..status.bytes])
    }

    /// Notes why a message has failed or is too short.
    async fn object(&self, context: &Context, Pending { expect, partner, .. }: Pending, status: Status) {
        if !matches!(expect, Expect::Nothing)
            && let Some(failure) = self.notice(context, partner).await
        {
            return self.note(failure);
        }
        let (rank, bytes) = (self.team.rank, status.bytes);
        let short = || {
            error!(
                NotSame,
                "rank {rank} expected more than {bytes} bytes from rank {partner}: the ranks' counts or types differ"
            )
        };
        self.fail_with(context, partner, status.error.map_or_else(short, Into::into));
    }
}

// Every buffer here is working memory that outlives its messages, or the program's, which whoever runs
// the collective vouches for. That is what each `unsafe` block below rests on.
impl Link<'_> {
    /// Sees `message` to its end if the call blocks, and otherwise gives it back, for [`wait`](Self::wait).
    #[inline(always)]
    fn unless_blocking(&self, message: Option<Pending>) -> Option<Pending> {
        if self.call.waits == Waits::Yield {
            return message;
        }
        self.call.block_on(self.context, message?);
        None
    }

    #[inline(always)]
    async fn wait(&self, message: Pending) {
        let status = self.call.team.engine.completion(message.request).await;
        if message.has_failed(&status) {
            headway_sync::cold_path();
            Box::pin(self.call.object(self.context, message, status)).await;
        }
    }

    /// Gives nothing to wait for if the message has left already.
    #[inline(always)]
    fn start_send(&self, to: usize, buffer: Buffer) -> Option<Pending> {
        let to = self.member(to) as u32;
        let buffer =
            if self.call.has_failed() { self.call.spoil(self.context, to, buffer.len()) } else { buffer };
        self.start_as_it_is(to, buffer)
    }

    /// The same, to a rank of the communicator, and whether or not the call has failed.
    #[inline(always)]
    fn start_as_it_is(&self, to: u32, buffer: Buffer) -> Option<Pending> {
        let tag = self.call.tag;
        #[cfg(test)]
        if let Some(request) = self.call.team.probe.pretend(to, Some(buffer.len())) {
            return Some(Pending { request, expect: Expect::Nothing, partner: to });
        }
        // SAFETY: see above.
        if buffer.start().is_some_and(|start| unsafe { self.context.try_send(to, tag, start, buffer.len()) })
        {
            return None;
        }
        // SAFETY: see above.
        self.pending(
            unsafe { self.context.start_send(to, tag, buffer, SendMode::Standard) },
            to,
            Expect::Nothing,
        )
    }

    #[inline(always)]
    fn start_receive(&self, from: usize, buffer: Buffer, expect: Expect) -> Option<Pending> {
        let (from, mut buffer) = (self.member(from) as u32, buffer);
        if self.call.has_failed() {
            headway_sync::cold_path();
            if self.call.is_deaf {
                return None;
            } else if self.call.is_starved.load(Relaxed) {
                buffer = Buffer::empty();
            }
        }
        #[cfg(test)]
        if let Some(request) = self.call.team.probe.pretend(from, None) {
            return Some(Pending { request, expect, partner: from });
        }
        let pattern = Pattern::new(Some(from), Some(self.call.tag));
        // SAFETY: see above.
        self.pending(unsafe { self.context.start_receive(pattern, buffer) }, from, expect)
    }

    #[inline(always)]
    fn pending(
        &self,
        started: headway_engine::Result<RequestId>,
        partner: u32,
        expect: Expect,
    ) -> Option<Pending> {
        let fail = |error: headway_engine::Error| self.call.fail_with(self.context, partner, error.into());
        started.map(|request| Pending { request, expect, partner }).map_err(fail).ok()
    }

    #[inline(always)]
    pub async fn send(&self, to: usize, buffer: Buffer) {
        if let Some(send) = self.unless_blocking(self.start_send(to, buffer)) {
            self.wait(send).await;
        }
    }

    /// Receives a message that fills `buffer`.
    #[inline(always)]
    pub async fn receive(&self, from: usize, buffer: Buffer) {
        let expect = Expect::Exactly(buffer.len());
        if let Some(receive) = self.unless_blocking(self.start_receive(from, buffer, expect)) {
            self.wait(receive).await;
        }
    }

    /// Sends and receives at once.
    #[inline(always)]
    pub async fn exchange(&self, to: usize, outgoing: Buffer, from: usize, incoming: Buffer) {
        let (send, expect) = (self.start_send(to, outgoing), Expect::Exactly(incoming.len()));
        if let Some(receive) = self.unless_blocking(self.start_receive(from, incoming, expect)) {
            self.wait(receive).await;
        }
        if let Some(send) = self.unless_blocking(send) {
            self.wait(send).await;
        }
    }

    /// Copies as a message from this rank to itself would.
    #[inline]
    pub fn copy(&self, from: &Buffer, to: &Buffer) {
        let (len, room) = (from.len(), to.len());
        if len > room {
            let rank = self.call.team.rank;
            self.call.fail(error!(
                Truncated,
                "rank {rank}'s own block of {len} bytes does not fit its place of {room}"
            ));
        }
        // A program may pass a block's own place as its source, where it should say "in place".
        if (from.start().is_none() || from.start() != to.start()) && !self.call.is_starved.load(Relaxed) {
            // SAFETY: see above.
            unsafe { from.copy_to(to, len.min(room)) }
        }
    }
}

/// Messages that are under way together.
pub(super) struct Batch(SmallVec<[Pending; 16]>);

impl Batch {
    #[inline]
    pub fn new() -> Self {
        Self(SmallVec::new())
    }

    #[inline]
    fn add(&mut self, message: Option<Pending>) {
        if let Some(message) = message {
            self.0.push(message);
        }
    }

    pub fn send(&mut self, link: &Link<'_>, to: usize, buffer: Buffer) {
        self.add(link.start_send(to, buffer));
    }

    /// Starts to send an empty message, even after a failure.
    pub fn wake(&mut self, link: &Link<'_>, to: usize) {
        self.add(link.start_as_it_is(link.member(to) as u32, Buffer::empty()));
    }

    /// Starts to receive a message that fills `buffer`.
    pub fn receive(&mut self, link: &Link<'_>, from: usize, buffer: Buffer) {
        let expect = Expect::Exactly(buffer.len());
        self.add(link.start_receive(from, buffer, expect));
    }

    /// Starts to send a block. Both sides know when one is empty, so that takes no message.
    #[inline]
    pub fn send_block(&mut self, link: &Link<'_>, to: usize, block: Buffer) {
        if !block.is_empty() {
            self.send(link, to, block);
        }
    }

    /// Starts to receive a block into the program's memory.
    pub fn receive_block(&mut self, link: &Link<'_>, from: usize, block: Buffer) {
        if !block.is_empty() {
            self.add(link.start_receive(from, block, Expect::Something));
        }
    }

    /// Waits for the oldest of these sends, if there are as many as may be in flight.
    #[inline]
    pub async fn make_room(&mut self, link: &Link<'_>) {
        if self.0.len() >= SENDS_IN_FLIGHT
            && let Some(message) = link.unless_blocking(Some(self.0.remove(0)))
        {
            link.wait(message).await;
        }
    }

    /// Waits for them all, and is then empty again. `link` must lead to the same group as theirs.
    #[inline]
    pub async fn wait(&mut self, link: &Link<'_>) {
        while let Some(message) = self.0.pop() {
            if let Some(message) = link.unless_blocking(Some(message)) {
                link.wait(message).await;
            }
        }
    }
}
