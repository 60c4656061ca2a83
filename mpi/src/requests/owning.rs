//! Requests that own their buffers.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use headway_engine::{Engine, RequestId, Runs};

use crate::error::{Result, error};
use crate::{Status, lock};

/// An operation under way, which gives a `T` when it is complete: usually its buffer.
///
/// It advances whether or not anybody waits. It is a [`Future`] that any executor can await, and it is
/// `Send + 'static`.
///
/// Dropping it never blocks, and the buffer lives on until Headway is done with it. A dropped send or
/// collective goes on to its end. A dropped receive is cancelled, unless a message has matched it, which is
/// then lost: to keep a receive across the rounds of a `select!`, select on `&mut request`.
#[must_use = "a dropped receive is cancelled, and the error of any dropped request is lost"]
pub struct Request<T: Send + 'static> {
    engine: Arc<Engine>,
    stage: Stage,
    /// `None` once it has been given out.
    value: Option<Value<T>>,
    unwanted: Unwanted,
}

enum Stage {
    Active(RequestId),
    Released(Result<Status>),
}

enum Value<T> {
    /// What the operation works on, and how to note its status there.
    Kept(T, fn(&mut T, Status)),
    /// What the operation makes.
    Promised(Arc<Promise<T>>),
}

/// What becomes of an operation whose request is dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unwanted {
    Finish,
    Cancel,
}

/// Where an operation leaves what it made, before its request completes.
pub(crate) struct Promise<T> {
    pub made: Mutex<Option<Result<T>>>,
    pub wanted: std::sync::atomic::AtomicBool,
}

impl<T> Promise<T> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { made: Mutex::new(None), wanted: true.into() })
    }
}

impl<B: Send + 'static> Request<(B, Status)> {
    pub(crate) fn receiving(engine: &Arc<Engine>, id: RequestId, buffer: B) -> Self {
        Self::keeping(engine, id, (buffer, Status::BLANK), Unwanted::Cancel, |kept, status| kept.1 = status)
    }
}

impl<T: Send + 'static> Request<T> {
    /// The request for `id`, which keeps `value` alive until it is complete.
    pub(crate) fn new(engine: &Arc<Engine>, id: RequestId, value: T) -> Self {
        Self::keeping(engine, id, value, Unwanted::Finish, |_, _| ())
    }

    pub(crate) fn keeping(
        engine: &Arc<Engine>,
        id: RequestId,
        value: T,
        unwanted: Unwanted,
        note: fn(&mut T, Status),
    ) -> Self {
        Self {
            engine: engine.clone(),
            stage: Stage::Active(id),
            value: Some(Value::Kept(value, note)),
            unwanted,
        }
    }

    pub(crate) fn promised(engine: &Arc<Engine>, id: RequestId, promise: Arc<Promise<T>>) -> Self {
        let value = Some(Value::Promised(promise));
        Self { engine: engine.clone(), stage: Stage::Active(id), value, unwanted: Unwanted::Cancel }
    }

    /// The request for `work`, which the engine advances.
    pub(crate) fn spawn(
        engine: &Arc<Engine>,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<Self> {
        let promise = Promise::new();
        let kept = promise.clone();
        let task = async move {
            let made = work.await;
            *lock(&kept.made) = Some(made);
            Ok(headway_engine::Status::empty())
        };
        let mut request = Self::promised(engine, engine.spawn(task, Runs::Anywhere)?, promise);
        request.unwanted = Unwanted::Finish;
        Ok(request)
    }

    /// Blocks until the operation is complete.
    pub fn wait(mut self) -> Result<T> {
        self.release();
        self.give()
    }

    /// Whether the operation is complete, so that [`wait`](Self::wait) will return at once. If it is not,
    /// this drives progress once and looks again.
    pub fn test(&self) -> bool {
        self.active().is_none_or(|id| super::test(&self.engine, id))
    }

    /// Tries to withdraw the operation, waits for the outcome, and returns whether it was withdrawn.
    /// Either way, [`wait`](Self::wait) then gives the buffer back at once.
    ///
    /// A receive is either cancelled untouched or completed whole, and a cancelled send is never received.
    /// A collective cannot be withdrawn, so this waits for its end. An operation that was to make something,
    /// such as an accept, gives an error of class `Request` once it is cancelled.
    pub fn cancel(&mut self) -> bool {
        self.ask_to_cancel();
        self.release();
        match &self.value {
            Some(Value::Promised(promise)) => lock(&promise.made).is_none(),
            _ => matches!(&self.stage, Stage::Released(Ok(status)) if status.is_cancelled()),
        }
    }

    /// Blocks until one of `requests` is complete, and returns its index; `None` if there are none.
    ///
    /// ```
    /// # use headway_mpi::Request;
    /// # let mpi = headway_mpi::init()?;
    /// # let alone = mpi.alone();
    /// let mut requests = vec![alone.start_receive(vec![0u8], 0, 1)?, alone.start_receive(vec![0u8], 0, 2)?];
    /// alone.send(&9u8, 0, 2)?;
    /// let first = Request::wait_any(&requests).unwrap();
    /// assert_eq!(requests.swap_remove(first).wait()?.1.tag(), 2);
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn wait_any(requests: &[Self]) -> Option<usize> {
        // Only one engine runs at a time, so a request of any other is complete.
        let unfinished =
            |request: &Self| request.active().filter(|&id| super::is_unfinished(&request.engine, id));
        let ids: Vec<_> = requests.iter().map_while(unfinished).collect();
        if ids.len() < requests.len() {
            return Some(ids.len());
        }
        requests.first()?.engine.wait_any(&ids).ok()
    }

    fn active(&self) -> Option<RequestId> {
        if let Stage::Active(id) = self.stage { Some(id) } else { None }
    }

    fn release(&mut self) {
        if let Some(id) = self.active() {
            self.stage = Stage::Released(super::wait(&self.engine, id));
        }
    }

    fn ask_to_cancel(&self) {
        if let Some(Value::Promised(promise)) = &self.value {
            promise.wanted.store(false, std::sync::atomic::Ordering::Relaxed);
        }
        self.active().into_iter().for_each(|id| super::cancel(&self.engine, id));
    }

    fn give(&mut self) -> Result<T> {
        let Stage::Released(outcome) = &self.stage else { unreachable!("only a released request gives") };
        let status = outcome.clone()?;
        match self.value.take() {
            Some(Value::Kept(mut value, note)) => {
                note(&mut value, status);
                Ok(value)
            }
            Some(Value::Promised(promise)) => lock(&promise.made).take().unwrap_or_else(|| {
                Err(error!(
                    Request,
                    "the request was cancelled, or its completer was dropped without completing it"
                ))
            }),
            None => Err(error!(Request, "the request was polled again after it had given its result")),
        }
    }
}

/// The memory that an operation uses is on the heap, so the request itself may move.
impl<T: Send + 'static> Unpin for Request<T> {}

impl<T: Send + 'static> Future for Request<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<Result<T>> {
        if let Some(id) = self.active() {
            ready!(self.engine.poll_request(id, task.waker()))?;
            self.release();
        }
        Poll::Ready(self.give())
    }
}

impl<T: Send + 'static> Drop for Request<T> {
    fn drop(&mut self) {
        let Some(id) = self.active() else { return };
        if self.unwanted == Unwanted::Cancel {
            self.ask_to_cancel();
        }
        let _ = self.engine.detach(id, self.value.take());
    }
}

impl<T: Send + 'static> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let complete = self.active().is_none_or(|id| !super::is_unfinished(&self.engine, id));
        f.debug_struct("Request").field("complete", &complete).finish_non_exhaustive()
    }
}
