//! Buffered sends, which return at once because Headway sends a copy.
//!
//! Copies live on the heap and are only counted against the attached capacity. So capacity never
//! fragments, and a C program's attached memory is never touched.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use headway_engine::{Buffer, Engine, RequestId, Runs, SendMode};

use super::exchange::packed;
use super::pool::{Capacity, Pool};
use super::{Destination, Status};
use crate::datatype::{Data, Readable};
use crate::error::{Result, error, require_room_to_queue};
use crate::{Communicator, Request, lock, requests};

/// The room for the buffered sends of one communicator, or of all that have none of their own.
///
/// ```
/// use headway_mpi::Capacity;
///
/// let mpi = headway_mpi::init()?;
/// let alone = mpi.alone();
/// alone.buffering().attach(Capacity::Automatic)?;
/// alone.send_buffered(&vec![1u8; 1 << 20], 0, 0)?;
/// assert_eq!(alone.receive_vec::<u8>(0, 0)?.0.len(), 1 << 20);
/// alone.buffering().detach()?;
/// # Ok::<(), headway_mpi::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Buffering<'a> {
    pub(crate) pool: &'a Pool,
    pub(crate) engine: &'a Arc<Engine>,
}

impl Buffering<'_> {
    /// Allows buffered sends. It is an error if they are allowed already.
    pub fn attach(self, capacity: Capacity) -> Result {
        let mut account = lock(&self.pool.0);
        if account.capacity.is_some() {
            return Err(error!(Buffer, "a buffer is attached already; detach it first"));
        }
        account.capacity = Some(capacity);
        Ok(())
    }

    /// Forbids buffered sends, [flushes](Self::flush), and returns the capacity that was attached, if any.
    pub fn detach(self) -> Result<Option<Capacity>> {
        let capacity = lock(&self.pool.0).capacity.take();
        self.flush().map(|()| capacity)
    }

    /// Waits until every message buffered so far has left, and reports the first that failed.
    pub fn flush(self) -> Result {
        self.start_flush()?.wait()
    }

    /// Starts a [`flush`](Self::flush).
    pub fn start_flush(self) -> Result<Request<()>> {
        Ok(Request::new(self.engine, self.spawn_flush()?, ()))
    }

    pub(crate) fn spawn_flush(self) -> Result<RequestId> {
        let (pool, end) = (self.pool.clone(), lock(&self.pool.0).started);
        let flushed = poll_fn(move |task| {
            let mut account = lock(&pool.0);
            if account.sends.range(..end).next().is_some() {
                account.flushes.push(task.waker().clone());
                return Poll::Pending;
            }
            Poll::Ready(
                account
                    .failure
                    .take()
                    .map_or(Ok(headway_engine::Status::empty()), |failure| Err(failure.into())),
            )
        });
        Ok(self.engine.spawn(flushed, Runs::Anywhere)?)
    }
}

impl Pool {
    /// This as the room of something that is neither a communicator nor the process.
    pub fn buffering<'a>(&'a self, engine: &'a Arc<Engine>) -> Buffering<'a> {
        Buffering { pool: self, engine }
    }
}

impl Communicator {
    /// The room for this communicator's buffered sends. While none is attached, they use the
    /// [process's](crate::Mpi::buffering).
    pub fn buffering(&self) -> Buffering<'_> {
        Buffering { pool: self.pools()[0], engine: self.engine() }
    }

    /// Sends a copy of `data`, and so never waits for the receiver. It needs room: see [`Buffering`].
    pub fn send_buffered(&self, data: &(impl Data + ?Sized), destination: usize, tag: u32) -> Result {
        // SAFETY: `data` is borrowed for the call.
        unsafe { self.send_copy(&data.buffer(), self.address(destination, tag)?, None) }
    }

    /// The pool of a `session` comes between the communicator's and the process's.
    ///
    /// # Safety
    /// `buffer` must be readable during the call.
    pub(crate) unsafe fn send_copy(
        &self,
        buffer: &Buffer,
        to: Destination,
        session: Option<&Pool>,
    ) -> Result {
        let (engine, size) = (self.lane(), buffer.len());
        let [own, common] = self.pools();
        let attached = [Some(own), session, Some(common)]
            .into_iter()
            .flatten()
            .find(|pool| lock(&pool.0).capacity.is_some());
        let pool = attached
            .ok_or_else(|| error!(Buffer, "a buffered send needs a buffer; attach one first"))?
            .clone();
        if !lock(&pool.0).fits(size, engine) {
            engine.progress();
            if !lock(&pool.0).fits(size, engine) {
                let cure = "attach a larger or an automatic one";
                return Err(error!(Buffer, "the attached buffer has no room for {size} more bytes; {cure}"));
            }
        }
        // SAFETY: the caller's promise.
        let copy = unsafe { packed(buffer) }?;
        require_room_to_queue()?;
        let communicator = self.clone();
        // The engine runs a task up to its first wait at once, so the send starts in this call's turn.
        let send = async move {
            let (context, engine) = (communicator.context(), communicator.lane());
            // SAFETY: the copy is dropped only once the send is complete.
            let id = unsafe { context.start_send(to.rank, to.tag, copy.buffer(), SendMode::Standard) }?;
            let number = lock(&pool.0).enter(id, size);
            let outcome = Status::of(engine.completion(id).await);
            drop(copy);
            let flushes = lock(&pool.0).settle(number, outcome.err());
            flushes.into_iter().for_each(Waker::wake);
            Ok(headway_engine::Status::empty())
        };
        let id = engine.spawn(send, Runs::Anywhere)?;
        match requests::is_unfinished(engine, id) {
            true => Ok(engine.detach(id, ())?),
            false => requests::wait(engine, id).map(drop),
        }
    }
}
