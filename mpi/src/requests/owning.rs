//! Requests that own their buffers.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use headway_engine::{Buffer, Engine, RequestId, Runs};

use crate::error::{Result, error};
use crate::{Status, lock};

/// An operation under way, which gives a `T` when it is complete: usually its buffer.
///
/// It advances whether or not anybody waits. It is a [`Future`] that any executor can await, and it is
/// `Send + 'static`.
///
/// Dropping it never blocks, and the buffer lives on until Headway is done with it. A dropped send or
/// collective goes on to its end. A dropped receive is cancelled, and a message that had matched it goes to the
/// next receive that matches it, so a `select!` with a timer loses nothing.
#[must_use = "a dropped receive is cancelled, and the error of any dropped request is lost"]
pub struct Request<T: Send + 'static> {
    engine: Arc<Engine>,
    /// `None` once its result has been given out.
    active: Option<(RequestId, Value<T>)>,
    unwanted: Unwanted,
}

enum Value<T> {
    /// What the operation works on, and how to note its status there.
    Kept(T, fn(&mut T, Status)),
    /// What the operation makes.
    Promised(Arc<Promise<T>>),
}

/// What becomes of an operation whose request is dropped.
pub(crate) enum Unwanted {
    Finish,
    Cancel,
    /// It is a receive into this buffer, which the request's value owns.
    GiveBack(Buffer),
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
    /// The request for the receive `id` into `buffer`, which `data` owns.
    pub(crate) fn receiving(engine: &Arc<Engine>, id: RequestId, data: B, buffer: Buffer) -> Self {
        Self::keeping(engine, id, (data, Status::BLANK), Unwanted::GiveBack(buffer), |kept, status| {
            kept.1 = status
        })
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
        Self { engine: engine.clone(), active: Some((id, Value::Kept(value, note))), unwanted }
    }

    pub(crate) fn promised(engine: &Arc<Engine>, id: RequestId, promise: Arc<Promise<T>>) -> Self {
        Self {
            engine: engine.clone(),
            active: Some((id, Value::Promised(promise))),
            unwanted: Unwanted::Cancel,
        }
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
        let Some((id, value)) = &self.active else { return false };
        let status = self.engine.wait_all(&[*id]).and_then(|()| self.engine.status(*id));
        match value {
            Value::Promised(promise) => lock(&promise.made).is_none(),
            Value::Kept(..) => matches!(status, Ok(Some(status)) if status.cancelled),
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
        self.active.as_ref().map(|&(id, _)| id)
    }

    fn ask_to_cancel(&self) {
        if let Some((_, Value::Promised(promise))) = &self.active {
            promise.wanted.store(false, std::sync::atomic::Ordering::Relaxed);
        }
        self.active().into_iter().for_each(|id| super::cancel(&self.engine, id));
    }

    /// Waits for the operation, and releases it.
    fn give(&mut self) -> Result<T> {
        let given = || error!(Request, "the request was polled again after it had given its result");
        let (id, value) = self.active.take().ok_or_else(given)?;
        let status = super::wait(&self.engine, id)?;
        match value {
            Value::Kept(mut value, note) => {
                note(&mut value, status);
                Ok(value)
            }
            Value::Promised(promise) => lock(&promise.made).take().unwrap_or_else(|| {
                Err(error!(
                    Request,
                    "the request was cancelled, or its completer was dropped without completing it"
                ))
            }),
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
        }
        Poll::Ready(self.give())
    }
}

impl<T: Send + 'static> Drop for Request<T> {
    fn drop(&mut self) {
        if let Unwanted::Cancel = self.unwanted {
            self.ask_to_cancel();
        }
        let Some((id, value)) = self.active.take() else { return };
        let _ = match &self.unwanted {
            // SAFETY: the value owns the receive's buffer.
            Unwanted::GiveBack(buffer) => unsafe { self.engine.give_back(id, buffer.clone(), value) },
            Unwanted::Finish | Unwanted::Cancel => self.engine.detach(id, value),
        };
    }
}

impl<T: Send + 'static> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let complete = self.active().is_none_or(|id| !super::is_unfinished(&self.engine, id));
        f.debug_struct("Request").field("complete", &complete).finish_non_exhaustive()
    }
}
