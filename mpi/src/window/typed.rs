//! A window of values of one type, which owns its memory.

use std::collections::BTreeMap;
use std::fmt;
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use headway_engine::window;

use super::epoch::{self, Epoch, checked_rank, require_no_padding};
use super::parts::Flavor;
use super::untyped::Untyped;
use crate::datatype::Element;
use crate::error::{Result, error};
use crate::info::MEMORY_ALIGNMENT;
use crate::{Communicator, Group, Info, lock};

/// Memory that the ranks of a communicator open to each other. Each has a *part*, of any length.
///
/// Other ranks' parts are reached in an [`Epoch`], which [`lock`](Self::lock), [`lock_all`](Self::lock_all),
/// [`fence`](Self::fence) and [`access`](Self::access) lend to a closure. The first two need no call by the target.
///
/// Dropping it [frees](Self::free) it, which is *collective*.
///
/// ```
/// use headway_mpi::Op;
///
/// let mpi = headway_mpi::init()?;
/// let counter = mpi.world().allocate_window::<u64>(1)?;
/// let ticket = counter.lock_all(|epoch| epoch.fetch_and_op(1, &Op::SUM, 0, 0))?;
/// assert!(ticket < mpi.world().size() as u64);
/// # Ok::<(), headway_mpi::Error>(())
/// ```
///
/// A buffer must outlive its epoch:
///
/// ```compile_fail,E0597
/// # let mpi = headway_mpi::init().unwrap();
/// # let window = mpi.world().allocate_window::<u8>(4).unwrap();
/// window.lock_all(|epoch| {
///     let mut short_lived = [0; 4];
///     epoch.get(&mut short_lived, 0, 0).map(std::mem::forget)
/// });
/// ```
pub struct Window<T: Element> {
    /// `None` only while it is freed.
    untyped: Option<Untyped>,
    owned: Mutex<Owned<T>>,
}

/// The program's memory that the window has. Whatever is not freed is leaked, since other ranks may still write to it.
struct Owned<T> {
    by_address: BTreeMap<usize, NonNull<[T]>>,
    /// Detached, but an operation that began before may be under way until the next fence.
    retired: Vec<NonNull<[T]>>,
}

// SAFETY: these are boxes of elements.
unsafe impl<T: Element> Send for Owned<T> {}

/// Where a rank's part of a [`Window`] comes from. All ranks choose the same variant.
#[derive(Debug)]
pub enum WindowMemory<T> {
    /// So many zeros. The ranks of a host map each other's, which makes this the fastest.
    Allocated(usize),
    /// The same for ranks that are all on one host. The parts lie end to end.
    Shared(usize),
    /// These values.
    Given(Vec<T>),
    /// What is [attached](Window::attach) later.
    Dynamic,
}

/// How a rank's part is locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Together with other shared holders.
    Shared,
    /// Alone.
    Exclusive,
}

impl Communicator {
    /// A window in which this rank has `len` zeros. *Collective.*
    pub fn allocate_window<T: Element>(&self, len: usize) -> Result<Window<T>> {
        self.window(WindowMemory::Allocated(len), &Info::new())
    }

    /// A window in which this rank has `memory`, with the standard's hints in `info`. *Collective.*
    pub fn window<T: Element>(&self, memory: WindowMemory<T>, info: &Info) -> Result<Window<T>> {
        let (mut owned, mut info) =
            (Owned { by_address: BTreeMap::new(), retired: Vec::new() }, info.clone());
        let (flavor, len, unit) = match memory {
            WindowMemory::Allocated(len) => (Flavor::Allocated, len, size_of::<T>()),
            WindowMemory::Shared(len) => (Flavor::Shared, len, size_of::<T>()),
            WindowMemory::Given(values) => {
                let values = owned.keep(values);
                (Flavor::Created(values.as_ptr().cast()), values.len(), size_of::<T>())
            }
            WindowMemory::Dynamic => {
                require_no_padding::<T>("a dynamic window").map(|()| (Flavor::Dynamic, 0, 1))?
            }
        };
        if align_of::<T>() > 128 {
            info.set(MEMORY_ALIGNMENT, &align_of::<T>().to_string())?;
        }
        // SAFETY: given memory is freed only after the window has been closed.
        let untyped = unsafe { Untyped::new(self, flavor, len.saturating_mul(size_of::<T>()), unit, &info) }?;
        Ok(Window { untyped: Some(untyped), owned: Mutex::new(owned) })
    }
}

impl<T> Owned<T> {
    fn keep(&mut self, values: Vec<T>) -> NonNull<[T]> {
        let values = NonNull::from(Box::leak(values.into_boxed_slice()));
        self.by_address.insert(values.addr().get(), values);
        values
    }
}

/// # Safety
/// They must come from [`Owned::keep`], and no rank may be using them.
unsafe fn free<T>(all: impl IntoIterator<Item = NonNull<[T]>>) {
    // SAFETY: the caller's promise.
    all.into_iter().for_each(|values| drop(unsafe { Box::from_raw(values.as_ptr()) }));
}

impl<T: Element> Window<T> {
    fn untyped(&self) -> &Untyped {
        self.untyped.as_ref().expect("only freeing takes it")
    }

    /// Its ranks, which are those of the communicator that made it.
    pub fn group(&self) -> &Group {
        self.untyped().communicator().group()
    }

    /// Runs `body` with the part of `rank` locked. Locks are granted in the order in which they are asked for.
    pub fn lock<'env, R>(
        &'env self,
        lock: Lock,
        rank: usize,
        body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        let (window, rank) = (self.untyped(), checked_rank(rank)?);
        window.lock(
            rank,
            Some(if lock == Lock::Shared { window::Lock::Shared } else { window::Lock::Exclusive }),
        )?;
        epoch::run(window, body, || Ok(window.unlock(rank)?))
    }

    /// Runs `body` with a shared lock on every part.
    pub fn lock_all<'env, R>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        let window = self.untyped();
        window.lock_all(true)?;
        epoch::run(window, body, || Ok(window.unlock_all()?))
    }

    /// Runs `body` between two fences. Afterwards the operations of all ranks have taken effect. *Collective.*
    pub fn fence<'env, R>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        let (window, retired) = (self.untyped(), std::mem::take(&mut lock(&self.owned).retired));
        window.fence(true)?;
        // SAFETY: every rank has ended the operations that it began before they were detached.
        unsafe { free(retired) };
        epoch::run(window, body, || window.fence(false))
    }

    /// Runs `body` once each of `targets` has [exposed](Self::expose) its part to this rank.
    pub fn access<'env, R>(
        &'env self,
        targets: &Group,
        body: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        let window = self.untyped();
        window.start_access(&window.ranks_of(targets)?, true)?;
        epoch::run(window, body, || Ok(window.end_access()?))
    }

    /// Opens this rank's part for one [`access`](Self::access) by each of `origins`.
    pub fn expose(&self, origins: &Group) -> Result<Exposure<'_>> {
        let window = self.untyped();
        window.post(&window.ranks_of(origins)?, true)?;
        Ok(Exposure { window, is_over: false })
    }

    /// The part of `rank`, if it is in this address space. This rank's always is, unless the window is dynamic.
    /// Other ranks may change it at any time.
    pub fn as_ptr(&self, rank: usize) -> Option<*mut [T]> {
        let part = self.untyped().part(u32::try_from(rank).ok()?).filter(|part| part.is_mapped)?;
        Some(ptr::slice_from_raw_parts_mut(part.base.cast(), part.len.checked_div(size_of::<T>())?))
    }

    fn local(&self, index: usize, count: usize) -> Result<*mut u8> {
        let own = self.untyped().own();
        let len = own.len.checked_div(size_of::<T>()).unwrap_or(usize::MAX);
        match index.checked_add(count).is_some_and(|end| end <= len) {
            true => Ok(own.base.wrapping_add(index * size_of::<T>())),
            false => Err(error!(
                WindowRange,
                "{count} values from {index} on are not in this rank's part of {len}"
            )),
        }
    }

    /// Copies this rank's values from `index` on. One that another rank is changing just now comes out as a mixture.
    pub fn read(&self, index: usize, values: &mut [T]) -> Result {
        let from = self.local(index, values.len())?;
        self.untyped().sync();
        // SAFETY: they are in the part, and an element is valid whatever its bytes are.
        unsafe { ptr::copy(from, values.as_mut_ptr().cast(), size_of_val(values)) };
        Ok(())
    }

    /// Copies `values` into this rank's part from `index` on.
    pub fn write(&self, index: usize, values: &[T]) -> Result {
        let to = self.local(index, values.len())?;
        // SAFETY: they are in the part, to which there is no reference.
        unsafe { ptr::copy(values.as_ptr().cast(), to, size_of_val(values)) };
        self.untyped().sync();
        Ok(())
    }

    /// Adds `values` to a dynamic window, and returns their address. There, addresses take the place of indices.
    pub fn attach(&self, values: Vec<T>) -> Result<usize> {
        if size_of_val(&values[..]) == 0 {
            return Err(error!(WindowAttach, "there are no bytes to attach"));
        }
        let values = lock(&self.owned).keep(values);
        // SAFETY: they are freed only once no rank can be using them.
        unsafe { self.untyped().attach(values.as_ptr().cast(), values.len() * size_of::<T>()) }?;
        Ok(values.addr().get())
    }

    /// Removes what was attached at `address`, and returns a copy. The memory is freed at the next fence.
    pub fn detach(&self, address: usize) -> Result<Vec<T>> {
        let mut owned = lock(&self.owned);
        self.untyped().detach(ptr::without_provenance_mut(address))?;
        let values = owned.by_address.remove(&address).expect("what is attached is owned");
        owned.retired.push(values);
        let mut copy = Vec::<T>::with_capacity(values.len());
        // SAFETY: both hold that many.
        unsafe {
            ptr::copy(values.as_ptr().cast(), copy.as_mut_ptr(), values.len());
            copy.set_len(values.len());
        }
        Ok(copy)
    }

    /// The name that [`set_name`](Self::set_name) gave it, else nothing.
    pub fn name(&self) -> String {
        self.untyped().name()
    }

    /// Names the window on this rank, for errors and reports of hangs.
    pub fn set_name(&self, name: &str) {
        self.untyped().set_name(name);
    }

    /// The hints in force.
    pub fn info(&self) -> Info {
        self.untyped().info()
    }

    /// Changes the hints that `info` gives.
    pub fn set_info(&self, info: &Info) -> Result {
        self.untyped().set_info(info)
    }

    /// Frees the window once no rank uses it any more. *Collective.*
    pub fn free(mut self) -> Result {
        self.close()
    }

    fn close(&mut self) -> Result {
        let Some(window) = self.untyped.take() else { return Ok(()) };
        if std::thread::panicking() {
            // The other ranks may be waiting for this one anywhere.
            window.communicator().engine().abandon();
        }
        window.close()?;
        drop(window);
        let owned = &mut *lock(&self.owned);
        // SAFETY: every rank has ended its last epoch.
        unsafe { free(std::mem::take(&mut owned.by_address).into_values().chain(owned.retired.drain(..))) };
        Ok(())
    }
}

impl<T: Element> Drop for Window<T> {
    fn drop(&mut self) {
        // Whoever wants the error calls `free`.
        let _ = self.close();
    }
}

impl<T: Element> fmt::Debug for Window<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Window")
            .field("name", &self.name())
            .field("bytes", &self.untyped().own().len)
            .finish()
    }
}

/// This rank's part, open to some origins. Dropping it [waits](Self::wait).
#[must_use = "dropping this waits for the origins"]
pub struct Exposure<'a> {
    window: &'a Untyped,
    is_over: bool,
}

impl Exposure<'_> {
    fn end(&mut self, blocks: bool) -> Result<bool> {
        if !std::mem::replace(&mut self.is_over, true) {
            self.is_over = self.window.end_exposure(blocks)?;
        }
        Ok(self.is_over)
    }

    /// Whether all origins have ended their access. If not, this drives progress once and looks again.
    pub fn test(&mut self) -> Result<bool> {
        self.end(false)
    }

    /// Blocks until they have.
    pub fn wait(mut self) -> Result {
        self.end(true).map(drop)
    }
}

impl Drop for Exposure<'_> {
    fn drop(&mut self) {
        let _ = self.end(!std::thread::panicking());
    }
}
