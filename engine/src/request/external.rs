//! Requests that are completed from outside the protocols, and requests as futures.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use super::{REPORTS, Request, RequestId, Stage};
use crate::progress::Driver;
use crate::{Engine, Error, ErrorKind, Result, Status};

impl Engine {
    /// A request that stays pending until [`complete_external`](Self::complete_external).
    pub fn start_external(&self) -> Result<RequestId> {
        self.with_lane(Driver::Starter, |lane| {
            lane.core.check_running()?;
            let (request, id) = lane.core.free.begin(&self.requests, REPORTS)?;
            (request.body().stage, request.body().context) = (Stage::Elsewhere, Status::NONE);
            Ok(id)
        })
    }

    /// Completes a request from [`start_external`](Self::start_external), from any thread.
    pub fn complete_external(&self, id: RequestId, status: Status) -> Result<()> {
        self.with_lane(Driver::Starter, |lane| {
            let request = self.requests.find(id)?;
            if request.is_complete() || request.body().stage != Stage::Elsewhere {
                return Err(Error::new(
                    ErrorKind::Request,
                    "this is not a generalized request that is pending",
                ));
            }
            request.body().context = status.context;
            request.set_status(status);
            lane.core.complete(request);
            Ok(())
        })
    }

    /// Has `hook` called, with no lock held, if the pending external request or task `id` is cancelled.
    pub fn on_cancel(&self, id: RequestId, hook: impl FnOnce() + Send + 'static) -> Result<()> {
        let request = self.requests.find(id)?;
        let mut hook = Some(Box::new(hook) as Box<dyn FnOnce() + Send>);
        self.with_lane(Driver::Starter, |_| {
            if !request.is_complete() {
                std::mem::swap(&mut request.extra().on_cancel, &mut hook);
            }
        });
        Ok(())
    }

    /// A request that completes at `time`, or when it is cancelled.
    pub fn start_timer(&self, time: Instant) -> Result<RequestId> {
        let id = self.start_external()?;
        self.with_lane(Driver::Starter, |lane| {
            lane.core.timers.insert(id, time);
            self.clock.wake_by(time);
        });
        self.attract_attention();
        Ok(id)
    }

    /// Tells whether `request` is complete, and if not has `waker` woken when it is.
    fn is_complete_or_watch(&self, request: Request, waker: &Waker) -> bool {
        if request.is_complete() {
            return true;
        }
        // A waker is the program's code, so it is neither cloned nor dropped in the lane.
        let mut waker = Some(waker.clone());
        self.with_lane(Driver::Starter, |_| {
            request.is_complete() || {
                std::mem::swap(&mut request.extra().waker, &mut waker);
                false
            }
        })
    }

    /// Polls the request for an executor of the program's. It releases nothing.
    pub fn poll_request(&self, id: RequestId, waker: &Waker) -> Poll<Result<()>> {
        let request = self.requests.find(id)?;
        if !request.is_complete() {
            self.drive(Driver::Executor, None);
        }
        if self.is_complete_or_watch(request, waker) {
            return Poll::Ready(Ok(()));
        }
        if !self.hand_over() {
            // No thread makes progress, so the executor must.
            waker.wake_by_ref();
        }
        Poll::Pending
    }

    /// The request as a future for a [spawned](Self::spawn) task. It releases the request when it is
    /// ready. Dropped before that, it leaves the request as it is.
    pub fn completion(&self, id: RequestId) -> Completion<'_> {
        Completion { engine: self, id }
    }
}

/// See [`Engine::completion`].
#[must_use]
pub struct Completion<'a> {
    engine: &'a Engine,
    id: RequestId,
}

impl Future for Completion<'_> {
    type Output = Status;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Status> {
        let Self { engine, id } = *self;
        match engine.requests.find(id) {
            Ok(request) if !engine.is_complete_or_watch(request, context.waker()) => Poll::Pending,
            _ => Poll::Ready(engine.release(id).unwrap_or_else(Status::failed)),
        }
    }
}
