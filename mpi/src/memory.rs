//! Memory that stays registered with the network.

use std::alloc::{self, Layout};
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use headway_engine::Engine;

use crate::datatype::{Datatype, Element, Readable, Writable};
use crate::error::{Result, error};
use crate::{Mpi, Owned};

/// Keeps a buffer off its neighbours' cache lines.
const ALIGNMENT: usize = 64;

/// A slice that an RDMA card can reach without registering it for each message (`MPI_Alloc_mem`).
///
/// On other transports it is ordinary memory. It stays usable after MPI has stopped.
pub struct Memory<T> {
    start: NonNull<u8>,
    len: usize,
    /// What the allocator gave, which has room to align the start.
    block: NonNull<u8>,
    layout: Layout,
    engine: Arc<Engine>,
    owns: PhantomData<T>,
}

// SAFETY: it owns its elements, as a `Box<[T]>` does.
unsafe impl<T: Send> Send for Memory<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Memory<T> {}

impl Mpi {
    /// Allocates `len` values, all zero.
    ///
    /// ```
    /// let mpi = headway_mpi::init()?;
    /// let mut field = mpi.allocate::<f64>(1 << 20)?;
    /// field[1] = 2.5;
    /// assert_eq!(field[..2], [0.0, 2.5]);
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn allocate<T: Element>(&self, len: usize) -> Result<Memory<T>> {
        self.allocate_aligned(len, ALIGNMENT)
    }

    /// Allocates `len` values, all zero, at a multiple of `alignment`, which is a power of two.
    pub fn allocate_aligned<T: Element>(&self, len: usize, alignment: usize) -> Result<Memory<T>> {
        // SAFETY: zeros are a valid element.
        unsafe { self.allocate_with(alloc::alloc_zeroed, len, alignment) }
    }

    /// The same with no values, which touches no page.
    pub(crate) fn allocate_bytes(&self, len: usize, alignment: usize) -> Result<Memory<MaybeUninit<u8>>> {
        // SAFETY: these need no value.
        unsafe { self.allocate_with(alloc::alloc, len, alignment) }
    }

    /// # Safety
    /// `allocate` must be the global allocator's, and what it gives must be valid values.
    unsafe fn allocate_with<T>(
        &self,
        allocate: unsafe fn(Layout) -> *mut u8,
        len: usize,
        alignment: usize,
    ) -> Result<Memory<T>> {
        if !alignment.is_power_of_two() {
            return Err(error!(Argument, "the alignment {alignment} is not a power of two"));
        }
        let no_memory = || error!(NoMemory, "no memory for {len} values of {} bytes", size_of::<T>());
        let bytes = len.saturating_mul(size_of::<T>()).max(1);
        let alignment = alignment.max(ALIGNMENT).max(align_of::<T>());
        // Asked for aligned zeros, the allocator would write them even to fresh pages, which the program may never use.
        let layout = Layout::array::<u8>(bytes.saturating_add(alignment - 1)).map_err(|_| no_memory())?;
        // SAFETY: the layout is not empty.
        let block = NonNull::new(unsafe { allocate(layout) }).ok_or_else(no_memory)?;
        // SAFETY: the block has that much to spare.
        let start = unsafe { block.add(block.addr().get().wrapping_neg() % alignment) };
        // SAFETY: dropping the result unpins the memory before it frees it.
        unsafe { self.engine().pin(start.as_ptr(), bytes) };
        Ok(Memory { start, len, block, layout, engine: self.engine().clone(), owns: PhantomData })
    }
}

impl<T> Drop for Memory<T> {
    fn drop(&mut self) {
        self.engine.unpin(self.start.as_ptr(), (self.len * size_of::<T>()).max(1));
        // SAFETY: it was allocated with this layout, and no operation uses it while it is owned here.
        unsafe { alloc::dealloc(self.block.as_ptr(), self.layout) };
    }
}

impl<T> Deref for Memory<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: there are `len` aligned values, and an element is valid whatever its bytes are.
        unsafe { std::slice::from_raw_parts(self.start.cast().as_ptr(), self.len) }
    }
}

impl<T> DerefMut for Memory<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `self` is borrowed uniquely.
        unsafe { std::slice::from_raw_parts_mut(self.start.cast().as_ptr(), self.len) }
    }
}

// SAFETY: this is the slice's own description.
unsafe impl<T: Element> Readable for Memory<T> {
    #[inline]
    fn parts(&self) -> (*const u8, usize, &Datatype) {
        (**self).parts()
    }
}

// SAFETY: as above.
unsafe impl<T: Element> Writable for Memory<T> {
    #[inline]
    fn parts_mut(&mut self) -> (*mut u8, usize, &Datatype) {
        (**self).parts_mut()
    }
}

// SAFETY: the elements are on the heap.
unsafe impl<T: Element> Owned for Memory<T> {}

impl<T: fmt::Debug> fmt::Debug for Memory<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(f)
    }
}
