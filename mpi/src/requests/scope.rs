//! Nonblocking calls that borrow their buffers, inside a scope that waits for them.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::ptr::NonNull;

use headway_engine::{Buffer, RequestId, SendMode};

use crate::datatype::{Data, DataMut};
use crate::{Communicator, Result, Source, Status, Tag};

/// Starts operations on borrowed buffers. See [`Communicator::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    communicator: &'env Communicator,
    ledger: RefCell<Ledger>,
    /// Both lifetimes are invariant, as in `std::thread::Scope`, so that no borrow can end early.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// The operations that have not been released. The scope keeps them, so forgetting a handle is harmless.
#[derive(Default)]
struct Ledger {
    entries: Vec<Option<(RequestId, Kind)>>,
    /// The places in `entries` that are free again.
    vacant: Vec<usize>,
}

enum Kind {
    Send,
    Receive(Buffer),
    Collective,
}

thread_local! {
    /// The last scope's empty ledger, so that a loop of scopes allocates nothing.
    static SPARE: Cell<Ledger> = Cell::default();
}

impl Communicator {
    /// Runs `body`, whose nonblocking operations may borrow buffers, and then waits for all of them.
    ///
    /// It returns the first error of an operation that `body` did not wait for itself. If `body` fails or
    /// panics, its sends and receives are cancelled first, and a message that had matched such a receive goes to
    /// the next. A collective cannot be cancelled, so a panic that leaves one unfinished stops this rank's MPI,
    /// and the job fails instead of hanging.
    ///
    /// ```
    /// let mpi = headway_mpi::init()?;
    /// let world = mpi.world();
    /// let right = (world.rank() + 1) % world.size();
    /// let left = (world.rank() + world.size() - 1) % world.size();
    /// let mut row = [0.0, 1.0, 2.0, 3.0f64];
    /// let (halo, inner) = row.split_at_mut(1);
    /// let sum = world.scope(|scope| {
    ///     scope.receive(halo, left, 0)?;
    ///     scope.send(&inner[2..], right, 0)?;
    ///     Ok(inner.iter().sum::<f64>()) // The messages travel meanwhile.
    /// })?;
    /// assert_eq!((row[0], sum), (3.0, 6.0));
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    ///
    /// A buffer must outlive the scope:
    ///
    /// ```compile_fail,E0597
    /// # let mpi = headway_mpi::init().unwrap();
    /// mpi.world().scope(|scope| {
    ///     let mut short_lived = [0u8; 4];
    ///     scope.receive(&mut short_lived, 0, 0).map(std::mem::forget)
    /// });
    /// ```
    #[inline]
    pub fn scope<'env, T>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>,
    ) -> Result<T> {
        /// Ends the scope if `body` unwinds.
        struct Unwinding<'a>(&'a Communicator, &'a RefCell<Ledger>);

        impl Drop for Unwinding<'_> {
            fn drop(&mut self) {
                let mut ledger = self.1.take();
                let engine = self.0.engine();
                let stuck = |(id, kind): &(RequestId, Kind)| {
                    matches!(kind, Kind::Collective) && !super::test(engine, *id)
                };
                if ledger.entries.iter().flatten().any(stuck) {
                    engine.abandon();
                }
                let _ = ledger.close(self.0, true);
            }
        }

        let ledger = RefCell::new(SPARE.try_with(Cell::take).unwrap_or_default());
        let scope = Scope { communicator: self, ledger, lifetimes: PhantomData };
        let unwinding = Unwinding(self, &scope.ledger);
        let result = body(&scope);
        std::mem::forget(unwinding);
        let mut ledger = scope.ledger.take();
        let closed = ledger.close(self, result.is_err());
        let _ = SPARE.try_with(|spare| spare.set(ledger));
        result.and_then(|value| closed.map(|()| value))
    }
}

impl Ledger {
    /// Releases every operation, whatever becomes of the others.
    fn close(&mut self, communicator: &Communicator, cancel: bool) -> Result {
        let (engine, mut outcome) = (communicator.engine(), Ok(()));
        if cancel {
            self.entries.iter().flatten().for_each(|&(id, _)| super::cancel(engine, id));
        }
        for (id, kind) in self.entries.drain(..).flatten() {
            match kind {
                // SAFETY: the scope still borrows the buffer.
                Kind::Receive(buffer) if cancel => unsafe { super::give_back(engine, id, buffer) },
                _ => outcome = outcome.and(super::wait(engine, id).map(drop)),
            }
        }
        self.vacant.clear();
        outcome
    }
}

impl<'scope, 'env> Scope<'scope, 'env> {
    /// The communicator that the operations run on.
    #[inline]
    pub fn communicator(&self) -> &'env Communicator {
        self.communicator
    }

    /// Starts to send `data`.
    #[inline]
    pub fn send(
        &'scope self,
        data: &'scope (impl Data + ?Sized),
        destination: usize,
        tag: u32,
    ) -> Result<Pending<'scope>> {
        self.send_in(SendMode::Standard, data, destination, tag)
    }

    /// Starts a send that is complete no sooner than a receive has matched it.
    #[inline]
    pub fn send_synchronous(
        &'scope self,
        data: &'scope (impl Data + ?Sized),
        destination: usize,
        tag: u32,
    ) -> Result<Pending<'scope>> {
        self.send_in(SendMode::Synchronous, data, destination, tag)
    }

    #[inline(always)]
    fn send_in(
        &'scope self,
        mode: SendMode,
        data: &'scope (impl Data + ?Sized),
        destination: usize,
        tag: u32,
    ) -> Result<Pending<'scope>> {
        let to = self.communicator.address(destination, tag)?;
        // SAFETY: `data` is borrowed until the scope has waited for the send.
        let id = unsafe { self.communicator.context().start_send(to.rank, to.tag, data.buffer(), mode) }?;
        Ok(self.enter(id, Kind::Send))
    }

    /// Starts to receive into the start of `data`.
    #[inline]
    pub fn receive<D: DataMut + ?Sized>(
        &'scope self,
        data: &'scope mut D,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Receiving<'scope, D>> {
        let (pattern, mut data) = (self.communicator.pattern(source, tag)?, NonNull::from(data));
        // SAFETY: it is the unique borrow that was passed.
        let buffer = unsafe { data.as_mut() }.buffer_mut();
        // SAFETY: `data` is borrowed until the scope has waited for the receive, and `Receiving` lends it
        // again only after its own wait.
        let id = unsafe { self.communicator.context().start_receive(pattern, buffer.clone()) }?;
        Ok(Receiving { pending: self.enter(id, Kind::Receive(buffer)), data, borrowed: PhantomData })
    }

    /// Makes the scope wait for a collective on its communicator.
    pub(crate) fn adopt(&'scope self, id: RequestId) -> Pending<'scope> {
        self.enter(id, Kind::Collective)
    }

    #[inline(always)]
    fn enter(&'scope self, id: RequestId, kind: Kind) -> Pending<'scope> {
        let mut ledger = self.ledger.borrow_mut();
        let place = ledger.vacant.pop().unwrap_or(ledger.entries.len());
        match ledger.entries.get_mut(place) {
            Some(entry) => *entry = Some((id, kind)),
            None => ledger.entries.push(Some((id, kind))),
        }
        Pending { communicator: self.communicator, ledger: &self.ledger, place, id }
    }
}

/// An operation in a [`Scope`]. If it is dropped, the scope waits for it.
pub struct Pending<'scope> {
    communicator: &'scope Communicator,
    ledger: &'scope RefCell<Ledger>,
    place: usize,
    id: RequestId,
}

impl Pending<'_> {
    /// Blocks until the operation is complete.
    #[inline]
    pub fn wait(self) -> Result {
        self.release().map(drop)
    }

    /// As [`Request::test`](crate::Request::test).
    #[inline]
    pub fn test(&self) -> bool {
        super::test(self.communicator.engine(), self.id)
    }

    /// As [`Request::cancel`](crate::Request::cancel).
    pub fn cancel(self) -> Result<bool> {
        super::cancel(self.communicator.engine(), self.id);
        Ok(self.release()?.is_cancelled())
    }

    #[inline]
    fn release(self) -> Result<Status> {
        let outcome = super::wait(self.communicator.engine(), self.id);
        let mut ledger = self.ledger.borrow_mut();
        ledger.entries[self.place] = None;
        ledger.vacant.push(self.place);
        outcome
    }
}

/// A receive in a [`Scope`]. If it is dropped, the scope waits for it.
pub struct Receiving<'scope, D: ?Sized> {
    pending: Pending<'scope>,
    data: NonNull<D>,
    borrowed: PhantomData<&'scope mut D>,
}

impl<'scope, D: ?Sized> Receiving<'scope, D> {
    /// Blocks until the receive is complete, and gives the buffer back.
    #[inline]
    pub fn wait(mut self) -> Result<(&'scope mut D, Status)> {
        let status = self.pending.release()?;
        // SAFETY: this was a unique borrow for `'scope`, and the receive is done with it.
        Ok((unsafe { self.data.as_mut() }, status))
    }

    /// As [`Request::test`](crate::Request::test).
    #[inline]
    pub fn test(&self) -> bool {
        self.pending.test()
    }

    /// Tries to withdraw the receive, and waits for the outcome, which the status tells.
    pub fn cancel(self) -> Result<(&'scope mut D, Status)> {
        super::cancel(self.pending.communicator.engine(), self.pending.id);
        self.wait()
    }
}
