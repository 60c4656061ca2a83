//! Requests that are completed from outside the protocols, requests as futures, tasks and callbacks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use crate::core::{Driver, REPORTS, RequestId, Stage};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::progress::Runs;
use crate::status::Status;

impl Engine {
    /// A request that stays pending until [`complete_external`](Self::complete_external).
    pub fn start_external(&self) -> Result<RequestId> {
        self.with_lane(Driver::Starter, |lane| {
            let (request, id) = lane.core.begin(REPORTS)?;
            request.body().stage.set(Stage::ELSEWHERE);
            request.body().context.set(Status::NONE);
            Ok(id)
        })
    }

    /// Completes a request from [`start_external`](Self::start_external), from any thread.
    pub fn complete_external(&self, id: RequestId, status: Status) -> Result<()> {
        self.keeper(id).with_lane(Driver::Starter, |lane| {
            let request = self.requests.find(id)?;
            if request.is_complete() || request.body().stage.get() != Stage::ELSEWHERE {
                return Err(Error::new(
                    ErrorKind::Request,
                    "this is not a generalized request that is pending",
                ));
            }
            request.body().context.set(status.context);
            request.set_status(status);
            lane.core.complete(request);
            Ok(())
        })
    }

    /// Has `hook` called, with no lock held, if the pending external request or task `id` is cancelled.
    pub fn on_cancel(&self, id: RequestId, hook: impl FnOnce() + Send + 'static) -> Result<()> {
        let request = self.requests.find(id)?;
        let mut hook = Some(Box::new(hook) as Box<dyn FnOnce() + Send>);
        self.keeper(id).with_lane(Driver::Starter, |_| {
            if !request.is_complete() {
                request.with_extra(|extra| std::mem::swap(&mut extra.on_cancel, &mut hook));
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

    /// Polls the request for an executor of the program's. It releases nothing.
    pub fn poll_request(&self, id: RequestId, waker: &Waker) -> Poll<Result<()>> {
        let request = self.requests.find(id)?;
        let engine = self.keeper(id);
        if !request.is_complete() {
            engine.drive(Driver::Executor, None);
        }
        if engine.is_complete_or_wake(request, waker) {
            return Poll::Ready(Ok(()));
        }
        if !engine.hand_over() {
            // No thread makes progress, so the executor must.
            waker.wake_by_ref();
        }
        Poll::Pending
    }

    /// Runs `task` until it first waits, and has the engine advance it from then on. The request is
    /// complete when the task has ended and been dropped. A task must not block.
    pub fn spawn<T>(self: &Arc<Self>, task: T, runs: Runs) -> Result<RequestId>
    where
        T: Future<Output = Result<Status>> + Send + 'static,
    {
        // Every move of a large task would take its size from the caller's stack.
        if const { size_of::<T>() > 1024 } {
            self.supervise(Box::pin(task), runs)
        } else {
            self.supervise(task, runs)
        }
    }

    fn supervise<T>(self: &Arc<Self>, task: T, runs: Runs) -> Result<RequestId>
    where
        T: Future<Output = Result<Status>> + Send + 'static,
    {
        let id = self.start_external()?;
        let engine = self.clone();
        let supervised = async move {
            let status = {
                let mut task = pin!(task);
                let panicked =
                    |_| Poll::Ready(Err(Error::new(ErrorKind::Panicked, "a background operation panicked")));
                std::future::poll_fn(|context| {
                    catch_unwind(AssertUnwindSafe(|| task.as_mut().poll(context))).unwrap_or_else(panicked)
                })
                .await
            };
            // If the engine has stopped meanwhile, that has failed the request already.
            let _ = engine.complete_external(id, status.unwrap_or_else(Status::failed));
        };
        let engine = Arc::downgrade(self);
        let schedule = move |task| {
            if let Some(engine) = engine.upgrade() {
                engine.tasks.push(runs, task);
                engine.attract_attention();
                if runs == Runs::InProgramCalls {
                    engine.watch.rouse(false);
                }
            }
        };
        let (first, handle) = async_task::spawn(supervised, schedule);
        handle.detach();
        first.run();
        Ok(id)
    }

    /// Has `callback` polled by whichever thread drives progress, with no lock held, until it is ready.
    /// It may start and test operations, but must not block.
    pub fn add_callback(&self, callback: impl FnMut() -> Poll<()> + Send + 'static) {
        self.callbacks.add(&self.tasks, Box::new(callback));
        self.attract_attention();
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
            Ok(request) if !engine.keeper(id).is_complete_or_wake(request, context.waker()) => Poll::Pending,
            _ => Poll::Ready(engine.release(id).unwrap_or_else(Status::failed)),
        }
    }
}
