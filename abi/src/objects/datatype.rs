//! Datatype handles. A type has at most one live handle, which its label remembers, so
//! `MPI_Type_get_contents` and a user's operation see the handle that the program knows.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use headway_mpi::Datatype;
use headway_mpi::datatype::Constructor;
use headway_mpi_internal::raw::Buffer;

use super::attributes::Attributes;
use crate::args::FIRST_PAGE;
use crate::prelude::*;

static TYPES: HandleTable<TypeObject> = HandleTable::new(HandleKind::Type);

/// Held to change a label or a count of holders.
static HOLDING: Mutex<()> = Mutex::new(());

/// In a label, beside the handle: the type came from a large-count constructor.
const LARGE: usize = 1 << 32;

/// In a label: the type describes a whole buffer, however many partitions that has.
const WHOLE: usize = 1 << 33;

pub struct TypeObject {
    datatype: Datatype,
    name: Mutex<String>,
    attributes: Attributes,
    /// How often the handle was given out and not yet freed.
    holders: AtomicUsize,
}

impl TypeObject {
    fn new(datatype: Datatype) -> Self {
        let name = datatype.predefined().map_or("", |named| named.name()).to_owned();
        Self { datatype, name: Mutex::new(name), attributes: Attributes::new(), holders: AtomicUsize::new(1) }
    }

    pub fn name(&self) -> MutexGuard<'_, String> {
        lock(&self.name)
    }
}

/// Makes `MPI_LB` and `MPI_UB`, which are named but hold no data.
pub fn predefine_markers() {
    for (handle, name) in [(MPI_LB, "MPI_LB"), (MPI_UB, "MPI_UB")] {
        let object = TypeObject::new(Datatype::marker(handle == MPI_UB));
        object.name().push_str(name);
        object.datatype.label().store(handle.0, Relaxed);
        TYPES.predefine(handle.0, object);
    }
}

/// Whether the standard counts the type as predefined, although it may have no name.
fn is_permanent(datatype: &Datatype) -> bool {
    matches!(datatype.constructor(), Constructor::Predefined(_) | Constructor::FortranKind { .. })
}

impl TypeHandle {
    /// A handle for a type just made, by a large-count constructor if `large`.
    pub fn create(datatype: Datatype, large: bool) -> Result<Self> {
        datatype.label().fetch_or(if large { LARGE } else { 0 }, Relaxed);
        Self::hold(&datatype)
    }

    /// A handle for a type just made, of which one element is a whole buffer.
    pub fn of_whole_buffer(datatype: Datatype) -> Result<Self> {
        datatype.label().store(WHOLE, Relaxed);
        Self::hold(&datatype)
    }

    pub fn is_whole_buffer(self) -> bool {
        self.get().is_ok_and(|datatype| datatype.label().load(Relaxed) & WHOLE != 0)
    }

    /// The type's handle, or a new one if that was freed. To be [released](Self::release).
    pub fn hold(datatype: &Datatype) -> Result<Self> {
        if let Some(named) = datatype.predefined() {
            return Ok(named.into());
        }
        let _holding = lock(&HOLDING);
        let label = datatype.label().load(Relaxed);
        if let Some(object) = TYPES.get(label % LARGE) {
            object.holders.fetch_add(1, Relaxed);
            return Ok(Self(label % LARGE));
        }
        let handle = TYPES.insert(TypeObject::new(datatype.clone()))?;
        datatype.label().store(label & (LARGE | WHOLE) | handle, Relaxed);
        Ok(Self(handle))
    }

    /// Gives up one hold. The last one ends the handle; the type lives on wherever it is in use.
    pub fn release(self) -> Result {
        if self.is_permanent()? {
            return Ok(());
        }
        let object = TYPES.share(self.0).ok_or_else(|| self.invalid())?;
        if object.holders.load(Relaxed) == 1 {
            object.attributes.clear(self.0)?;
        }
        let _holding = lock(&HOLDING);
        if object.holders.fetch_sub(1, Relaxed) == 1 {
            object.datatype.label().fetch_and(LARGE, Relaxed);
            TYPES.remove(self.0);
        }
        Ok(())
    }

    pub fn is_permanent(self) -> Result<bool> {
        Ok(self.is_marker() || is_permanent(self.get()?))
    }

    pub fn is_marker(self) -> bool {
        matches!(self, MPI_LB | MPI_UB)
    }

    /// Whether a large-count constructor made the type.
    pub fn is_large(self) -> Result<bool> {
        Ok(self.get()?.label().load(Relaxed) & LARGE != 0)
    }

    /// What the handle has besides its type. Predefined types get theirs on first use.
    pub fn object(self) -> Result<&'static TypeObject> {
        if let (Some(named), None) = (self.named(), TYPES.get(self.0)) {
            TYPES.predefine(self.0, TypeObject::new(named.datatype().clone()));
        }
        TYPES.get(self.0).ok_or_else(|| self.invalid())
    }

    pub fn attributes(self) -> Result<&'static Attributes> {
        Ok(&self.object()?.attributes)
    }

    /// The type, committed or not.
    #[inline]
    pub fn get(self) -> Result<&'static Datatype> {
        match self.named() {
            Some(named) => Ok(named.datatype()),
            None => TYPES.get(self.0).map(|object| &object.datatype).ok_or_else(|| self.invalid()),
        }
    }

    #[inline]
    pub fn committed(self) -> Result<&'static Datatype> {
        let datatype = self.get()?;
        datatype.require_committed()?;
        Ok(datatype)
    }

    /// The committed type, if `count` of it can lie at `address`.
    #[inline]
    pub fn check(self, address: Address, count: usize) -> Result<&'static Datatype> {
        match self.named() {
            Some(named) if address.addr() >= FIRST_PAGE => Ok(named.datatype()),
            _ => self.check_span(address, count),
        }
    }

    /// `MPI_BOTTOM` is null, so only the place of the first byte tells it from a missing buffer.
    #[inline(never)]
    fn check_span(self, address: Address, count: usize) -> Result<&'static Datatype> {
        let datatype = self.committed()?;
        let span = datatype.span(count)?;
        if span.len > 0
            && address.addr() < FIRST_PAGE
            && address.wrapping_offset(span.offset).addr() < FIRST_PAGE
        {
            let what =
                if address == MPI_IN_PLACE { "MPI_IN_PLACE, which is not allowed here" } else { "null" };
            return Err(fail!(MPI_ERR_BUFFER, "the buffer for {count} of {datatype:?} is {what}"));
        }
        Ok(datatype)
    }

    /// The engine's description of `count` elements at `address`.
    #[inline(always)]
    pub fn buffer(self, address: Address, count: usize) -> Result<Buffer> {
        match self.plain_len(address, count as i64) {
            Some(len) => Ok(Buffer::contiguous(address, len)),
            None => self.any_buffer(address, count),
        }
    }

    #[cold]
    #[inline(never)]
    fn any_buffer(self, address: Address, count: usize) -> Result<Buffer> {
        // Older programs send and receive empty messages so, and other libraries accept it.
        if count == 0 && self == MPI_DATATYPE_NULL {
            return Ok(Buffer::empty());
        }
        // Making the buffer checks all that `check` does, but for the address.
        let datatype = if address.addr() < FIRST_PAGE { self.check(address, count)? } else { self.get()? };
        Ok(datatype.buffer(address, count)?)
    }

    #[inline]
    pub fn size(self) -> Result<usize> {
        self.get().map(Datatype::size)
    }

    #[cold]
    #[inline(never)]
    fn invalid(self) -> Failure {
        match self {
            MPI_DATATYPE_NULL => fail!(MPI_ERR_TYPE, "the datatype is MPI_DATATYPE_NULL"),
            _ => fail!(MPI_ERR_TYPE, "{:#x} is not a datatype, or has been freed", self.0),
        }
    }
}
