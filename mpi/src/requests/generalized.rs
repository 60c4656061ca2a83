//! The program's own asynchronous work: requests that it completes, and functions that the engine polls.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;

use headway_engine::{Engine, RequestId};

use super::owning::Promise;
use crate::error::{Result, error};
use crate::{Mpi, Request, lock};

/// Completes a request made by [`Mpi::start_generalized`], from any thread.
///
/// Dropping it instead cancels the request, whose wait then gives an error.
pub struct Completer<T> {
    engine: Arc<Engine>,
    id: RequestId,
    promise: Arc<Promise<T>>,
}

impl<T> Completer<T> {
    /// Gives the request its result, and wakes whoever waits for it.
    pub fn complete(self, result: Result<T>) {
        *lock(&self.promise.made) = Some(result);
    }

    /// Whether the request has been cancelled or dropped. The work should then stop, and drop this.
    pub fn is_unwanted(&self) -> bool {
        !self.promise.wanted.load(Ordering::Relaxed)
    }
}

impl<T> Drop for Completer<T> {
    fn drop(&mut self) {
        // Nothing else completes the request, so this cannot fail.
        let _ = self.engine.complete_external(self.id, headway_engine::Status::empty());
    }
}

impl Mpi {
    /// A request that the program completes itself, and can wait for together with messages.
    ///
    /// ```
    /// let mpi = headway_mpi::init()?;
    /// let (request, completer) = mpi.start_generalized()?;
    /// std::thread::spawn(move || completer.complete(Ok(42)));
    /// assert_eq!(request.wait()?, 42);
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn start_generalized<T: Send + 'static>(&self) -> Result<(Request<T>, Completer<T>)> {
        let (engine, promise) = (self.engine().clone(), Promise::new());
        let id = engine.start_external()?;
        Ok((Request::promised(&engine, id, promise.clone()), Completer { engine, id, promise }))
    }

    /// Has the engine call `step` again and again, also while the program computes, until it breaks with a
    /// result for the request, or the request is cancelled or dropped.
    ///
    /// `step` runs on any thread, one call at a time. It may start and test operations, and must not block.
    /// If it panics, the request fails.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    ///
    /// let mpi = headway_mpi::init()?;
    /// let alone = mpi.alone().clone();
    /// let polling = mpi.start_polling(move || match alone.try_probe(0, 3).transpose() {
    ///     Some(found) => ControlFlow::Break(found),
    ///     None => ControlFlow::Continue(()),
    /// })?;
    /// let _sending = mpi.alone().start_send(vec![0u8; 5], 0, 3)?;
    /// assert_eq!(polling.wait()?.bytes(), 5);
    /// # mpi.alone().receive_vec::<u8>(0, 3)?;
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn start_polling<T: Send + 'static>(
        &self,
        mut step: impl FnMut() -> ControlFlow<Result<T>> + Send + 'static,
    ) -> Result<Request<T>> {
        let (request, completer) = self.start_generalized()?;
        let mut completer = Some(completer);
        self.engine().add_callback(move || {
            let Some(wanted) = completer.take().filter(|completer| !completer.is_unwanted()) else {
                return Poll::Ready(());
            };
            match catch_unwind(AssertUnwindSafe(&mut step)) {
                Ok(ControlFlow::Continue(())) => completer = Some(wanted),
                Ok(ControlFlow::Break(result)) => wanted.complete(result),
                Err(_) => wanted.complete(Err(error!(Other, "the polled function panicked"))),
            }
            if completer.is_none() { Poll::Ready(()) } else { Poll::Pending }
        });
        Ok(request)
    }
}
