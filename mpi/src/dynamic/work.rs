//! Operations that can be cancelled or run out of time.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use headway_engine::{Engine, RequestId, Runs, Status};
use serde::{Deserialize, Serialize};

use super::condition::Flag;
use super::control::Started;
use crate::error::{Error, ErrorClass, Result, error};
use crate::requests::Promise;
use crate::{Request, lock};

/// The least time allowed for what is ready to be done, so that a time-out of 0 means "if you can now".
pub(super) const GRACE: Duration = Duration::from_millis(250);

/// Why an operation made nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    /// Some rank cancelled it.
    Cancelled,
    /// Its time ran out.
    TimedOut,
    /// It failed, with this class and message.
    Failed(i32, String),
}

impl Stop {
    /// The error, unless the operation was cancelled.
    pub fn into_error(self) -> Option<Error> {
        match self {
            Self::Cancelled => None,
            Self::TimedOut => Some(error!(Other, "the operation timed out")),
            Self::Failed(class, message) => {
                Some(Error::new(zerocopy::try_transmute!(class).unwrap_or(ErrorClass::Other), message))
            }
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error.class() as i32, error.to_string())
    }
}

impl From<headway_engine::Error> for Stop {
    fn from(error: headway_engine::Error) -> Self {
        Error::from(error).into()
    }
}

/// An operation that has not been started.
#[must_use]
pub struct Work<T> {
    engine: Arc<Engine>,
    cancel: Arc<Flag>,
    future: Pin<Box<dyn Future<Output = Result<T, Stop>> + Send>>,
}

impl<T: Send + 'static> Work<T> {
    /// The future that `make` builds around the flag that a cancel raises.
    pub(super) fn new<F>(engine: &Arc<Engine>, make: impl FnOnce(Arc<Flag>) -> F) -> Self
    where
        F: Future<Output = Result<T, Stop>> + Send + 'static,
    {
        let cancel = Arc::<Flag>::default();
        Self { engine: engine.clone(), future: Box::pin(make(cancel.clone())), cancel }
    }

    /// Work whose outcome is known already.
    pub fn done(engine: &Arc<Engine>, outcome: Result<T>) -> Self {
        Self::new(engine, |_| async move { Ok(outcome?) })
    }

    /// The same work, with `then` applied to its outcome before it is complete.
    pub fn map<U>(self, then: impl FnOnce(Result<T, Stop>) -> Result<U, Stop> + Send + 'static) -> Work<U> {
        let Self { engine, cancel, future } = self;
        Work { engine, cancel, future: Box::pin(async move { then(future.await) }) }
    }

    pub(super) fn timing_out_with(self, error: Error) -> Self {
        self.map(|outcome| outcome.map_err(|stop| if stop == Stop::TimedOut { error.into() } else { stop }))
    }

    /// Starts it as a request of the engine, whose errors belong to `context`.
    pub fn launch(self, context: u32) -> Result<RequestId> {
        let Self { engine, cancel, future } = self;
        let task = async move {
            let stop = future.await.err();
            let cancelled = stop == Some(Stop::Cancelled);
            let error = stop.and_then(Stop::into_error).map(Into::into);
            Ok(Status { cancelled, error, context, ..Status::empty() })
        };
        let id = engine.spawn(task, Runs::Anywhere)?;
        engine.on_cancel(id, move || cancel.raise())?;
        Ok(id)
    }

    pub(super) fn start(self) -> Result<Request<T>> {
        let (engine, promise) = (self.engine.clone(), Promise::new());
        let kept = promise.clone();
        let keep = move |outcome: Result<T, Stop>| {
            *lock(&kept.made) = outcome.map_or_else(|stop| stop.into_error().map(Err), |made| Some(Ok(made)));
            Ok(())
        };
        Ok(Request::promised(&engine, self.map(keep).launch(Status::NONE)?, promise))
    }
}

/// Has the engine advance `task`, for which nobody waits.
pub(super) fn in_background(
    engine: &Arc<Engine>,
    task: impl Future<Output: Send> + Send + 'static,
) -> Result {
    let task = async move {
        task.await;
        Ok(Status::empty())
    };
    Ok(engine.detach(engine.spawn(task, Runs::Anywhere)?, ())?)
}

pub(super) async fn cancelled(cancel: &Flag) -> Stop {
    cancel.raised().await;
    Stop::Cancelled
}

pub(super) async fn sleep_until(engine: &Arc<Engine>, time: Instant) -> Result {
    Started::new(engine, engine.start_timer(time)?, Vec::new()).cancelled_if_dropped().await.map(drop)
}

/// When an operation gives up.
#[derive(Clone)]
pub(super) enum Deadline {
    Never,
    At(Instant),
    /// The clock of a simulation.
    #[cfg(test)]
    When(Arc<Flag>),
}

impl Deadline {
    pub fn after(timeout: Option<Duration>) -> Self {
        timeout.and_then(|timeout| Instant::now().checked_add(timeout)).map_or(Self::Never, Self::At)
    }

    /// This deadline, or the end of [`GRACE`] if that is later.
    pub fn with_grace(self) -> Self {
        if let Self::At(time) = self { Self::At(time.max(Instant::now() + GRACE)) } else { self }
    }

    pub async fn passed(&self, engine: &Arc<Engine>) -> Stop {
        match self {
            Self::Never => std::future::pending().await,
            Self::At(time) => sleep_until(engine, *time).await.map_or_else(Stop::from, |()| Stop::TimedOut),
            #[cfg(test)]
            Self::When(flag) => {
                flag.raised().await;
                Stop::TimedOut
            }
        }
    }
}
