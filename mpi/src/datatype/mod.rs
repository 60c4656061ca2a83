//! Datatypes: where in memory the bytes of a message lie.
//!
//! Most programs need only [`Element`], which makes slices of numbers, arrays and structs sendable.
//! A [`Datatype`] describes anything else, such as a column of a matrix, and a [`View`] applies it
//! to a slice.
//!
//! Read in this order: `predefined` (the named types), `constructor` (how a type is described),
//! `bounds` (its size and extents), `create`, `dataloop` (what commit compiles), `copy` (running a dataloop),
//! then `element` and `data` (the safe side).

mod array;
mod bounds;
mod constructor;
mod copy;
mod create;
mod data;
mod dataloop;
mod element;
mod external;
mod kinds;
mod packing;
mod predefined;
mod runs;
pub(crate) mod section;
mod signature;
mod statics;
#[cfg(test)]
mod tests;
mod tiling;

use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use headway_engine::Buffer;

pub use constructor::{Constructor, Dimension, Distribution, Field, Order, Share, Unit};
pub use data::{Data, DataMut, View, ViewMut};
pub(crate) use data::{Readable, Writable};
pub use element::Element;
pub use external::{pack_external, unpack_external};
pub use kinds::Family;
pub use packing::{pack, unpack};
pub use predefined::Predefined;
pub(crate) use predefined::{Class, Scalar};

use crate::error::{Error, Result, error, require_room};
use bounds::Bounds;
use dataloop::Compiled;

/// The layout of one element of a message: a sequence of predefined types and their displacements.
///
/// Clones are cheap and name the same type. A type stays alive while another type or an unfinished
/// operation uses it.
///
/// ```
/// use headway_mpi::datatype::Datatype;
///
/// // One column of a 4 x 10 matrix that is stored by rows.
/// let column = Datatype::vector(4, 1, 10, &Datatype::DOUBLE)?;
/// assert_eq!((column.size(), column.extent()), (32, 248));
/// # Ok::<(), headway_mpi::Error>(())
/// ```
pub struct Datatype(
    /// A static if the node is `Constructor::Predefined`, else one strong count of an `Arc<Node>`.
    NonNull<Node>,
);

// SAFETY: a `Datatype` is a `&'static Node` or an `Arc<Node>`, and `Node` is `Send` and `Sync`.
unsafe impl Send for Datatype {}
// SAFETY: as above.
unsafe impl Sync for Datatype {}

struct Node {
    constructor: Constructor,
    bounds: Bounds,
    /// Predefined and without gaps: any count of it is `count * size` bytes at the address given.
    plain: bool,
    /// How many constructors lie between this type and its deepest predefined one.
    depth: usize,
    /// The same type map in simpler terms, for the constructors that are only shorthand.
    equivalent: Option<Datatype>,
    committed: AtomicBool,
    /// A Rust array, which unlike other derived types takes predefined operations, value by value.
    elementwise: AtomicBool,
    /// Also set, with no commit, when a type built on this one is committed.
    compiled: OnceLock<Arc<Compiled>>,
    label: AtomicUsize,
}

/// The memory that some elements touch, gaps included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first byte touched, counted from the buffer's address.
    pub offset: isize,
    /// The distance from there to just past the last byte touched.
    pub len: usize,
}

impl Datatype {
    /// The deepest nesting of constructors accepted. A dimension of an array type counts as up to
    /// three levels.
    pub const MAX_DEPTH: usize = 1024;

    #[inline]
    fn node(&self) -> &Node {
        // SAFETY: the node is a static, or `self` holds one of its strong counts.
        unsafe { self.0.as_ref() }
    }

    fn from_node(node: Node) -> Datatype {
        // SAFETY: `Arc::into_raw` never returns null.
        Datatype(unsafe { NonNull::new_unchecked(Arc::into_raw(Arc::new(node)).cast_mut()) })
    }

    /// How this type was made.
    #[inline]
    pub fn constructor(&self) -> &Constructor {
        &self.node().constructor
    }

    /// Which predefined type this is, if any.
    #[inline]
    pub fn predefined(&self) -> Option<Predefined> {
        match self.node().constructor {
            Constructor::Predefined(predefined) => Some(predefined),
            _ => None,
        }
    }

    /// The bytes of data in one element, gaps left out.
    #[inline]
    pub fn size(&self) -> usize {
        self.node().bounds.size
    }

    /// Where an element begins, counted from its address.
    pub fn lower_bound(&self) -> isize {
        self.node().bounds.lower
    }

    /// The distance from one element to the next. It may be zero or negative.
    #[inline]
    pub fn extent(&self) -> isize {
        self.node().bounds.extent()
    }

    /// The memory that one element touches, whatever bounds it was resized to.
    pub fn true_span(&self) -> Span {
        let bounds = &self.node().bounds;
        Span { offset: bounds.true_lower, len: bounds.true_upper.abs_diff(bounds.true_lower) }
    }

    /// The memory that `count` elements touch.
    pub fn span(&self, count: usize) -> Result<Span> {
        let len = self.packed_size(count)?;
        if self.node().plain || len == 0 {
            return Ok(Span { offset: 0, len });
        }
        self.node().bounds.span(count).ok_or_else(|| self.too_many(count))
    }

    /// The bytes in a message of `count` elements.
    #[inline]
    pub fn packed_size(&self, count: usize) -> Result<usize> {
        match count.checked_mul(self.size()) {
            Some(bytes) if isize::try_from(bytes).is_ok() => Ok(bytes),
            _ => Err(self.too_many(count)),
        }
    }

    #[cold]
    fn too_many(&self, count: usize) -> Error {
        error!(Count, "{count} elements of {self:?} overflow the address space")
    }

    /// Compiles the type so that messages can use it. Committing again does nothing.
    pub fn commit(&self) {
        self.compiled();
        self.node().committed.store(true, Ordering::Relaxed);
    }

    /// [`commit`](Self::commit), but an error if memory is short.
    pub(crate) fn try_commit(&self) -> Result {
        self.try_compile().map(|()| self.commit())
    }

    fn try_compile(&self) -> Result {
        if self.node().compiled.get().is_some() {
            return Ok(());
        }
        let mut parts = Ok(());
        self.for_parts(|_, part| {
            parts = part.try_compile();
            parts.is_ok()
        });
        parts?;
        require_room(Compiled::most_bytes(self.constructor()), "commit the datatype")?;
        self.compiled();
        Ok(())
    }

    /// Whether messages can use the type. Predefined types always can.
    #[inline]
    pub fn is_committed(&self) -> bool {
        self.node().committed.load(Ordering::Relaxed)
    }

    /// Refuses a type that is not committed.
    #[inline]
    pub(crate) fn require_committed(&self) -> Result {
        #[cold]
        fn refuse(datatype: &Datatype) -> Error {
            error!(Type, "{datatype:?} is not committed; commit it before use")
        }
        if self.is_committed() { Ok(()) } else { Err(refuse(self)) }
    }

    /// Whether any number of elements lie in order and with no gaps, from the first one's true span on.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.node().plain || self.compiled().run(2).is_some()
    }

    #[inline]
    fn compiled(&self) -> &Arc<Compiled> {
        self.node().compiled.get().unwrap_or_else(|| self.compile())
    }

    #[cold]
    fn compile(&self) -> &Arc<Compiled> {
        // Parts first, so that deep nesting stacks this small frame and not the compiler's large ones.
        self.for_parts(|_, part| {
            part.compiled();
            true
        });
        self.node().compiled.get_or_init(|| Arc::new(Compiled::new(self)))
    }

    /// The engine's description of `count` elements at `base`, which may be null (`MPI_BOTTOM`).
    #[inline]
    pub(crate) fn buffer(&self, base: *const u8, count: usize) -> Result<Buffer> {
        if self.node().plain {
            return Ok(Buffer::contiguous(base, self.packed_size(count)?));
        }
        self.derived_buffer(base, count)
    }

    #[inline(never)]
    fn derived_buffer(&self, base: *const u8, count: usize) -> Result<Buffer> {
        self.require_committed()?;
        if count > 1 {
            // One element was checked when the type was made.
            self.span(count)?;
        }
        Ok(self.unchecked_buffer(base, count))
    }

    /// The same for elements that are known to exist, and so cannot overflow.
    #[inline]
    fn unchecked_buffer(&self, base: *const u8, count: usize) -> Buffer {
        let len = count * self.size();
        if self.node().plain {
            return Buffer::contiguous(base, len);
        }
        let compiled = self.compiled();
        match compiled.run(count) {
            Some(offset) => Buffer::contiguous(base.wrapping_offset(offset), len),
            None => Buffer::scattered(base, len, compiled.clone()),
        }
    }

    /// A word for a language binding's own use, shared by all clones and zero at first.
    pub(crate) fn label(&self) -> &AtomicUsize {
        &self.node().label
    }
}

impl Clone for Datatype {
    #[inline]
    fn clone(&self) -> Datatype {
        if self.predefined().is_none() {
            // SAFETY: a derived node came from `Arc::into_raw`, and `self` keeps it alive.
            unsafe { Arc::increment_strong_count(self.0.as_ptr()) };
        }
        Datatype(self.0)
    }
}

impl Drop for Datatype {
    #[inline]
    fn drop(&mut self) {
        if self.predefined().is_none() {
            // SAFETY: a derived node came from `Arc::into_raw`, and this gives up the count `self` held.
            unsafe { Arc::decrement_strong_count(self.0.as_ptr()) };
        }
    }
}

/// Identity: two types made by separate calls differ, even if they describe the same memory.
impl PartialEq for Datatype {
    fn eq(&self, other: &Datatype) -> bool {
        self.0 == other.0
    }
}

impl Eq for Datatype {}

impl fmt::Debug for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.predefined() {
            Some(predefined) => f.write_str(predefined.name()),
            None => write!(f, "a derived datatype (size {}, extent {})", self.size(), self.extent()),
        }
    }
}
