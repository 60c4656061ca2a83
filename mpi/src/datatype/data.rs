//! What the safe API sends from and receives into.

use std::marker::PhantomData;

use headway_engine::Buffer;

use super::{Datatype, Element};
use crate::error::{Result, error};

/// Something to send: one [`Element`], a slice or vector of them, or a [`View`].
#[expect(private_bounds, reason = "what the engine is told stays in this crate")]
pub trait Data: Readable {}

impl<D: Readable + ?Sized> Data for D {}

/// Something to receive into: one [`Element`], a slice or vector of them, or a [`ViewMut`].
/// A vector keeps its length.
#[expect(private_bounds, reason = "as for `Data`")]
pub trait DataMut: Data + Writable {}

impl<D: Writable + ?Sized> DataMut for D {}

/// Where [`Data`] lies.
///
/// # Safety
/// The methods describe initialised memory, by a committed type, that stays unchanged while `self` is
/// borrowed.
pub(crate) unsafe trait Readable {
    /// The address, the count and the type.
    fn parts(&self) -> (*const u8, usize, &Datatype);

    /// The same for the engine.
    fn buffer(&self) -> Buffer {
        let (base, count, datatype) = self.parts();
        datatype.unchecked_buffer(base, count)
    }
}

/// Where [`DataMut`] lies.
///
/// # Safety
/// As for [`Readable`]; the memory is also writable, and valid whatever bytes it is given.
pub(crate) unsafe trait Writable: Readable {
    /// The address, the count and the type.
    fn parts_mut(&mut self) -> (*mut u8, usize, &Datatype);

    /// The same for the engine.
    fn buffer_mut(&mut self) -> Buffer {
        let (base, count, datatype) = self.parts_mut();
        datatype.unchecked_buffer(base, count)
    }
}

/// The engine's description of a slice.
#[inline(always)]
fn elements<T: Element>(base: *const T, count: usize) -> Buffer {
    if T::PLAIN {
        Buffer::contiguous(base.cast(), count * size_of::<T>())
    } else {
        T::datatype().unchecked_buffer(base.cast(), count)
    }
}

macro_rules! slices {
    ($($owner:ty, |$this:ident| $shared:expr, $unique:expr;)*) => {$(
        // SAFETY: these are the address and length of a slice of elements that `self` lends.
        unsafe impl<T: Element> Readable for $owner {
            #[inline]
            fn parts(&self) -> (*const u8, usize, &Datatype) {
                let $this = self;
                let slice: &[T] = $shared;
                (slice.as_ptr().cast(), slice.len(), T::datatype())
            }

            #[inline]
            fn buffer(&self) -> Buffer {
                let $this = self;
                let slice: &[T] = $shared;
                elements(slice.as_ptr(), slice.len())
            }
        }

        // SAFETY: as above, and an element accepts any bytes.
        unsafe impl<T: Element> Writable for $owner {
            #[inline]
            fn parts_mut(&mut self) -> (*mut u8, usize, &Datatype) {
                let $this = self;
                let slice: &mut [T] = $unique;
                (slice.as_mut_ptr().cast(), slice.len(), T::datatype())
            }

            #[inline]
            fn buffer_mut(&mut self) -> Buffer {
                let $this = self;
                let slice: &mut [T] = $unique;
                elements(slice.as_mut_ptr(), slice.len())
            }
        }
    )*};
}

slices! {
    T, |value| std::slice::from_ref(value), std::slice::from_mut(value);
    [T], |slice| slice, slice;
    Vec<T>, |vector| vector, vector;
    Box<[T]>, |boxed| boxed, boxed;
}

/// The part of a slice that a [`Datatype`] picks out, to send with no copy of the program's own.
///
/// ```
/// use headway_mpi::datatype::{Datatype, View, pack};
///
/// let matrix: [u8; 9] = [1, 2, 3, 4, 5, 6, 7, 8, 9];
/// let column = Datatype::vector(3, 1, 3, &Datatype::UINT8_T)?;
/// let mut packed = Vec::new();
/// pack(&View::new(&matrix[1..], 1, &column)?, &mut packed);
/// assert_eq!(packed, [2, 5, 8]);
/// # Ok::<(), headway_mpi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct View<'a> {
    base: *mut u8,
    count: usize,
    datatype: Datatype,
    borrowed: PhantomData<&'a [u8]>,
}

// SAFETY: a view is a borrowed slice of elements, which are `Send` and `Sync`.
unsafe impl Send for View<'_> {}
// SAFETY: as above.
unsafe impl Sync for View<'_> {}

/// The part of a slice that a [`Datatype`] picks out, to receive into. The rest stays as it is.
#[derive(Debug)]
pub struct ViewMut<'a>(View<'a>);

impl<'a> View<'a> {
    /// `count` elements of `datatype` from the start of `slice`. Commits the type.
    ///
    /// Refuses a type that reaches outside the slice, and a `T` with padding, which the type could
    /// touch.
    pub fn new<T: Element>(slice: &'a [T], count: usize, datatype: &Datatype) -> Result<View<'a>> {
        View::checked(std::ptr::from_ref(slice).cast_mut(), count, datatype)
    }

    fn checked<T: Element>(slice: *mut [T], count: usize, datatype: &Datatype) -> Result<View<'a>> {
        if !T::PLAIN && T::datatype().size() != size_of::<T>() {
            let name = std::any::type_name::<T>();
            return Err(error!(Type, "a view cannot lie over {name}, which has padding"));
        }
        let (span, len) = (datatype.span(count)?, slice.len() * size_of::<T>());
        if span.offset < 0 || span.offset as usize + span.len > len {
            let (offset, touched) = (span.offset, span.len);
            return Err(error!(
                Buffer,
                "a view of {touched} bytes from byte {offset} on is outside its slice of {len}"
            ));
        }
        datatype.commit();
        Ok(View { base: slice.cast(), count, datatype: datatype.clone(), borrowed: PhantomData })
    }
}

impl<'a> ViewMut<'a> {
    /// As [`View::new`].
    pub fn new<T: Element>(slice: &'a mut [T], count: usize, datatype: &Datatype) -> Result<ViewMut<'a>> {
        View::checked(slice, count, datatype).map(ViewMut)
    }
}

// SAFETY: `View::checked` saw that the elements lie inside a borrowed slice with no padding.
unsafe impl Readable for View<'_> {
    fn parts(&self) -> (*const u8, usize, &Datatype) {
        (self.base, self.count, &self.datatype)
    }
}

// SAFETY: as for `View`.
unsafe impl Readable for ViewMut<'_> {
    fn parts(&self) -> (*const u8, usize, &Datatype) {
        self.0.parts()
    }
}

// SAFETY: the slice is borrowed uniquely, and its elements accept any bytes.
unsafe impl Writable for ViewMut<'_> {
    fn parts_mut(&mut self) -> (*mut u8, usize, &Datatype) {
        (self.0.base, self.0.count, &self.0.datatype)
    }
}
