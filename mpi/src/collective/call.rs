//! The messages of one collective call, and what becomes of it when one fails.
//!
//! A failure is noted and the algorithm carries on, so every request is waited for before its memory
//! goes away. From then on this rank sends messages of the wrong length, which makes the ranks that
//! depend on it fail in turn, where they would otherwise hang or take rubbish for a result.

use std::sync::OnceLock;

use headway_engine::{Buffer, Pattern, RequestId, SendMode, Status};
use smallvec::SmallVec;

use super::Team;
use super::link::Link;
use crate::error::{Error, Result, error};

/// What a call does when a message is not there yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Waits {
    /// It waits in the engine, so its future is ready the first time that it is polled.
    Block,
    /// It returns to the engine, which polls it again.
    Yield,
}

/// One collective call on one rank.
pub struct Call<'a> {
    pub(super) team: &'a Team,
    tag: u32,
    waits: Waits,
    failure: OnceLock<Error>,
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub(super) fn new(team: &'a Team, tag: u32, waits: Waits) -> Self {
        Self { team, tag, waits, failure: OnceLock::new() }
    }

    /// Notes a failure. The first one counts.
    #[cold]
    pub(super) fn fail(&self, error: impl Into<Error>) {
        let _ = self.failure.set(error.into());
    }

    #[inline(always)]
    pub(super) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    #[inline(always)]
    pub(super) fn outcome(&self) -> Result {
        self.failure.get().map_or(Ok(()), |error| Err(error.clone()))
    }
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
}

impl Call<'_> {
    #[inline(always)]
    async fn wait(&self, Pending { request, expect }: Pending) {
        let engine = &self.team.engine;
        let status = match self.waits {
            Waits::Block => engine.wait(request).unwrap_or_else(Status::failed),
            Waits::Yield => engine.completion(request).await,
        };
        self.judge(status, expect);
    }

    #[inline(always)]
    fn judge(&self, status: Status, expect: Expect) {
        let is_short = match expect {
            Expect::Nothing => false,
            Expect::Exactly(len) => status.bytes != len,
            Expect::Something => status.bytes == 0,
        };
        if is_short || status.error.is_some() {
            self.object(status);
        }
    }

    #[cold]
    fn object(&self, Status { source, bytes, error, .. }: Status) {
        let rank = self.team.rank;
        let cause = match bytes {
            0 => "the collective has failed there, or its count is zero",
            _ => "the ranks' counts or types differ",
        };
        match error {
            Some(error) => self.fail(error),
            None => self.fail(error!(
                NotSame,
                "rank {rank} expected more than {bytes} bytes from rank {source}: {cause}"
            )),
        }
    }
}

// Every buffer here is working memory that outlives its messages, or the program's, which whoever runs
// the collective vouches for. That is what each `unsafe` block below rests on.
impl Link<'_> {
    /// Gives nothing to wait for if the message has left already.
    #[inline(always)]
    fn start_send(&self, to: usize, buffer: Buffer) -> Option<Pending> {
        let (to, tag) = (self.member(to) as u32, self.call.tag);
        let buffer = if self.call.has_failed() { spoilt(&buffer) } else { buffer };
        // SAFETY: see above.
        if buffer.start().is_some_and(|start| unsafe { self.context.try_send(to, tag, start, buffer.len()) })
        {
            return None;
        }
        // SAFETY: see above.
        self.pending(unsafe { self.context.start_send(to, tag, buffer, SendMode::Standard) }, Expect::Nothing)
    }

    #[inline(always)]
    fn start_receive(&self, from: usize, buffer: Buffer, expect: Expect) -> Option<Pending> {
        let pattern = Pattern::new(Some(self.member(from) as u32), Some(self.call.tag));
        // SAFETY: see above.
        self.pending(unsafe { self.context.start_receive(pattern, buffer) }, expect)
    }

    #[inline(always)]
    fn pending(&self, started: headway_engine::Result<RequestId>, expect: Expect) -> Option<Pending> {
        started.map(|request| Pending { request, expect }).map_err(|error| self.call.fail(error)).ok()
    }

    #[inline(always)]
    pub async fn send(&self, to: usize, buffer: Buffer) {
        if let Some(send) = self.start_send(to, buffer) {
            self.call.wait(send).await;
        }
    }

    /// Receives a message that fills `buffer`.
    #[inline(always)]
    pub async fn receive(&self, from: usize, buffer: Buffer) {
        let expect = Expect::Exactly(buffer.len());
        if let Some(receive) = self.start_receive(from, buffer, expect) {
            self.call.wait(receive).await;
        }
    }

    /// Receives a block that goes no further.
    #[inline(always)]
    pub async fn receive_up_to(&self, from: usize, buffer: Buffer) {
        if let Some(receive) = self.start_receive(from, buffer, Expect::Something) {
            self.call.wait(receive).await;
        }
    }

    /// Sends and receives at once.
    #[inline(always)]
    pub async fn exchange(&self, to: usize, outgoing: Buffer, from: usize, incoming: Buffer) {
        let (send, expect) = (self.start_send(to, outgoing), Expect::Exactly(incoming.len()));
        if let Some(receive) = self.start_receive(from, incoming, expect) {
            self.call.wait(receive).await;
        }
        if let Some(send) = send {
            self.call.wait(send).await;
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
        if from.start().is_none() || from.start() != to.start() {
            // SAFETY: see above.
            unsafe { from.copy_to(to, len.min(room)) }
        }
    }
}

/// A message that its receiver cannot take for `buffer`.
#[cold]
fn spoilt(buffer: &Buffer) -> Buffer {
    if buffer.is_empty() { Buffer::contiguous(&0, 1) } else { Buffer::empty() }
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

    /// Waits for them all, and is then empty again.
    #[inline]
    pub async fn wait(&mut self, link: &Link<'_>) {
        while let Some(message) = self.0.pop() {
            link.call.wait(message).await;
        }
    }
}
