//! The operations of an epoch, whose buffers are borrowed until it ends.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use headway_engine::{Buffer, RequestId};

use super::untyped::{At, Typed, Untyped};
use crate::datatype::{Data, DataMut, Datatype, Element, Readable};
use crate::error::{Result, error};
use crate::op::Op;
use crate::op::change::Change;

/// Access to the parts of some ranks. See [`Window`](crate::Window) for the calls that lend one.
///
/// An operation names a rank and an index into that rank's part. It has taken effect after a
/// [`flush`](Self::flush), or when the epoch ends. Threads may share an epoch.
pub struct Epoch<'scope, 'env: 'scope, T> {
    window: &'env Untyped,
    /// Both lifetimes are invariant, as in `std::thread::Scope`, so that no borrow can end early.
    lifetimes: PhantomData<(&'scope mut &'scope T, &'env mut &'env ())>,
}

/// Runs `body` in an epoch that is open, and then `close`. Whatever happens, no borrowed buffer is in use afterwards.
pub(super) fn run<'env, T: Element, R>(
    window: &'env Untyped,
    body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<R>,
    close: impl FnOnce() -> Result,
) -> Result<R> {
    struct Unclosed<'a>(&'a Untyped);

    impl Drop for Unclosed<'_> {
        fn drop(&mut self) {
            // Not even a request to wait with could be made, so stopping is the only way to free the buffers.
            if self
                .0
                .complete(None, false)
                .is_err_and(|why| why.kind() == headway_engine::ErrorKind::NoMemory)
            {
                self.0.communicator().engine().abandon();
            }
        }
    }

    let unclosed = Unclosed(window);
    let made = body(&Epoch { window, lifetimes: PhantomData });
    let closed = close();
    if closed.is_ok() {
        std::mem::forget(unclosed);
    }
    made.and_then(|made| closed.map(|()| made))
}

pub(super) fn checked_rank(rank: usize) -> Result<u32> {
    u32::try_from(rank).map_err(|_| error!(Rank, "there is no rank {rank} in the window"))
}

/// Fails if other ranks could read a `T`'s padding, which has no value.
pub(super) fn require_no_padding<T: Element>(what: &str) -> Result {
    match T::datatype().size() == size_of::<T>() {
        true => Ok(()),
        false => {
            Err(error!(Type, "{what} cannot lie over {}, which has padding", std::any::type_name::<T>()))
        }
    }
}

fn at(rank: usize, index: usize, count: usize, datatype: &Datatype) -> Result<At<'_>> {
    Ok(At { rank: checked_rank(rank)?, displacement: index as isize, count, datatype })
}

fn typed(data: &(impl Data + ?Sized)) -> Typed<'_> {
    (data.buffer(), data.parts().2)
}

impl<'scope, T: Element> Epoch<'scope, '_, T> {
    /// Writes `values` from `index` on.
    pub fn put(&'scope self, values: &'scope [T], rank: usize, index: usize) -> Result {
        // SAFETY: `values` is borrowed until the epoch has ended.
        unsafe { self.window.put(values.buffer(), at(rank, index, values.len(), T::datatype())?) }
    }

    /// Reads into `values` from `index` on.
    pub fn get(
        &'scope self,
        values: &'scope mut [T],
        rank: usize,
        index: usize,
    ) -> Result<Fetching<'scope, [T]>> {
        let at = at(rank, index, values.len(), T::datatype())?;
        // SAFETY: as in `put`.
        self.fetch(values, at, |(buffer, _)| unsafe { self.window.get(buffer, at) })
    }

    /// Combines `values` into those from `index` on, each one atomically.
    pub fn accumulate(&'scope self, values: &'scope [T], op: &Op, rank: usize, index: usize) -> Result {
        self.change(Change::require(op)?, values, at(rank, index, values.len(), T::datatype())?)
    }

    /// As [`put`](Self::put), but each value is written atomically, and in order with accumulates.
    pub fn replace(&'scope self, values: &'scope [T], rank: usize, index: usize) -> Result {
        self.change(Change::REPLACE, values, at(rank, index, values.len(), T::datatype())?)
    }

    /// As [`accumulate`](Self::accumulate), and reads what was there into `old`.
    pub fn get_accumulate(
        &'scope self,
        values: &'scope [T],
        old: &'scope mut [T],
        op: &Op,
        rank: usize,
        index: usize,
    ) -> Result<Fetching<'scope, [T]>> {
        let (change, at) = (Change::require(op)?, at(rank, index, values.len(), T::datatype())?);
        // SAFETY: as in `put`.
        self.fetch(old, at, |old| unsafe {
            self.window.accumulate(change, Some(typed(values)), Some(old), at)
        })
    }

    /// As [`put`](Self::put), where `datatype` says where the values lie from `index` on.
    pub fn put_as(
        &'scope self,
        data: &'scope (impl Data + ?Sized),
        rank: usize,
        index: usize,
        datatype: &Datatype,
    ) -> Result {
        // SAFETY: as in `put`.
        unsafe { self.window.put(data.buffer(), Self::laid_out(rank, index, datatype)?) }
    }

    /// The same for [`get`](Self::get).
    pub fn get_as<D: DataMut + ?Sized>(
        &'scope self,
        data: &'scope mut D,
        rank: usize,
        index: usize,
        datatype: &Datatype,
    ) -> Result<Fetching<'scope, D>> {
        let at = Self::laid_out(rank, index, datatype)?;
        // SAFETY: as in `put`.
        self.fetch(data, at, |(buffer, _)| unsafe { self.window.get(buffer, at) })
    }

    /// The same for [`accumulate`](Self::accumulate).
    pub fn accumulate_as(
        &'scope self,
        data: &'scope (impl Data + ?Sized),
        op: &Op,
        rank: usize,
        index: usize,
        datatype: &Datatype,
    ) -> Result {
        self.change(Change::require(op)?, data, Self::laid_out(rank, index, datatype)?)
    }

    /// Combines `value` into the one at `index` atomically, and returns what was there. It blocks.
    pub fn fetch_and_op(&self, value: T, op: &Op, rank: usize, index: usize) -> Result<T> {
        self.atomic(Change::require(op)?, &[value], rank, index)
    }

    /// Stores `value` at `index` atomically, and returns what was there. It blocks.
    pub fn swap(&self, value: T, rank: usize, index: usize) -> Result<T> {
        self.atomic(Change::REPLACE, &[value], rank, index)
    }

    /// Reads the value at `index` atomically. It blocks.
    pub fn load(&self, rank: usize, index: usize) -> Result<T> {
        self.atomic(Change::NONE, &[], rank, index)
    }

    /// Stores `new` at `index` if the integer there is `expected`, and returns what was there. It blocks.
    pub fn compare_and_swap(&self, expected: T, new: T, rank: usize, index: usize) -> Result<T> {
        if T::datatype().predefined().is_none() {
            return Err(error!(Type, "a compare-and-swap takes an integer"));
        }
        self.atomic(Change::COMPARE_SWAP, &[new, expected], rank, index)
    }

    /// Waits until the operations on `rank` so far have taken effect there.
    pub fn flush(&self, rank: usize) -> Result {
        let rank = checked_rank(rank)?;
        self.window.check_rank(rank)?;
        Ok(self.window.complete(Some(rank), true)?)
    }

    /// The same for all ranks.
    pub fn flush_all(&self) -> Result {
        Ok(self.window.complete(None, true)?)
    }

    fn laid_out(rank: usize, index: usize, datatype: &Datatype) -> Result<At<'_>> {
        require_no_padding::<T>("a datatype")?;
        datatype.commit();
        at(rank, index, 1, datatype)
    }

    fn change(&'scope self, change: Change, data: &'scope (impl Data + ?Sized), at: At<'_>) -> Result {
        // SAFETY: as in `put`.
        unsafe { self.window.accumulate(change, Some(typed(data)), None, at) }
    }

    fn fetch<D: DataMut + ?Sized>(
        &'scope self,
        data: &'scope mut D,
        at: At<'_>,
        start: impl FnOnce(Typed<'_>) -> Result,
    ) -> Result<Fetching<'scope, D>> {
        let mut data = NonNull::from(data);
        // SAFETY: it has just been a unique borrow, and `Fetching` lends it again only after its own wait.
        let unique = unsafe { data.as_mut() };
        let datatype = unique.parts().2.clone();
        start((unique.buffer_mut(), &datatype))?;
        Ok(Fetching { window: self.window, rank: at.rank, flush: None, data, borrowed: PhantomData })
    }

    fn atomic(&self, change: Change, operand: &[T], rank: usize, index: usize) -> Result<T> {
        let (at, mut old) = (at(rank, index, 1, T::datatype())?, MaybeUninit::<T>::zeroed());
        let result: Buffer = T::datatype().buffer(old.as_mut_ptr().cast(), 1)?;
        let (start, operand) =
            (operand.as_ptr().cast(), Some(typed(operand)).filter(|_| change != Change::NONE));
        // SAFETY: both buffers outlive the wait, and an element is valid whatever its bytes are.
        unsafe {
            let operator = T::datatype().predefined().and_then(|it| change.on(it)).filter(|it| it.is_dense);
            let started = match operator
                .and_then(|it| self.window.try_value(at.rank, at.displacement, it, start, result.base()))
            {
                Some(()) => Ok(()),
                None => self.window.accumulate(change, operand, Some((result, T::datatype())), at),
            };
            let finished =
                self.window.check_rank(at.rank).and_then(|()| self.window.complete(Some(at.rank), false));
            started.and(finished.map_err(Into::into)).map(|()| old.assume_init())
        }
    }
}

/// A buffer that an operation of an [`Epoch`] reads into. If this is dropped, the end of the epoch waits for that.
pub struct Fetching<'scope, D: ?Sized> {
    window: &'scope Untyped,
    rank: u32,
    flush: Option<RequestId>,
    data: NonNull<D>,
    borrowed: PhantomData<&'scope mut D>,
}

impl<'scope, D: ?Sized> Fetching<'scope, D> {
    fn flush(&mut self) -> Result<RequestId> {
        let id = self.flush.map_or_else(|| self.window.start_flush(Some(self.rank)), Ok)?;
        Ok(*self.flush.insert(id))
    }

    /// Whether [`wait`](Self::wait) will return at once. If not, this drives progress once and looks again.
    pub fn test(&mut self) -> Result<bool> {
        Ok(self.window.communicator().engine().test(self.flush()?)?)
    }

    /// Blocks until the values have arrived, and gives the buffer back.
    pub fn wait(mut self) -> Result<&'scope mut D> {
        let id = self.flush()?;
        self.flush = None;
        self.window.communicator().engine().wait(id)?.into_result()?;
        // SAFETY: this was a unique borrow for `'scope`, and the operation is done with it.
        Ok(unsafe { self.data.as_mut() })
    }
}

impl<D: ?Sized> Drop for Fetching<'_, D> {
    fn drop(&mut self) {
        self.flush.into_iter().for_each(|id| drop(self.window.communicator().engine().detach(id, ())));
    }
}
