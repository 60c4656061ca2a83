//! Rust types that can travel in messages.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{PoisonError, RwLock};

use super::{Constructor, Datatype, Field, Predefined};

/// A type whose values can be sent and received: a number, an array of elements, or a struct named to
/// [`element!`](crate::element).
///
/// `bool`, `char`, enums and references are not elements, because a peer could send bytes that are
/// no value of theirs. Send an integer and convert it.
///
/// ```compile_fail
/// headway_mpi::datatype::pack(&true, &mut Vec::new());
/// ```
///
/// # Safety
/// [`datatype`](Element::datatype) is committed, has the extent `size_of::<Self>()`, and covers each
/// byte of a value once except for padding, which it leaves out. Whatever those bytes hold, the value
/// is valid.
pub unsafe trait Element: Copy + Send + Sync + 'static {
    /// Whether a value is known to be its own packed form, which saves looking at the datatype. It may be
    /// true only if the datatype is all of the value's bytes, in order.
    const PLAIN: bool = false;

    /// The layout of one value.
    fn datatype() -> &'static Datatype;
}

macro_rules! numbers {
    ($($number:ty: $predefined:ident,)*) => {$(
        // SAFETY: a number has no padding and no invalid values, and the named type has its size.
        unsafe impl Element for $number {
            const PLAIN: bool = true;

            #[inline]
            fn datatype() -> &'static Datatype {
                Predefined::$predefined.datatype()
            }
        }
    )*};
}

numbers! {
    i8: Int8, i16: Int16, i32: Int32, i64: Int64, i128: Integer16, isize: Int64,
    u8: Uint8, u16: Uint16, u32: Uint32, u64: Uint64, usize: Uint64,
    f32: Float, f64: Double,
}

// SAFETY: an array is its elements in a row, with no padding of its own.
unsafe impl<T: Element, const N: usize> Element for [T; N] {
    const PLAIN: bool = T::PLAIN;

    fn datatype() -> &'static Datatype {
        // A generic function cannot have a static for each of its types, so arrays share a table.
        static ARRAYS: RwLock<BTreeMap<TypeId, &'static Datatype>> = RwLock::new(BTreeMap::new());
        let key = TypeId::of::<Self>();
        if let Some(datatype) = ARRAYS.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return datatype;
        }
        let array = Datatype::of_array(N, T::datatype());
        let mut arrays = ARRAYS.write().unwrap_or_else(PoisonError::into_inner);
        arrays.entry(key).or_insert_with(|| Box::leak(Box::new(array)))
    }
}

/// Makes a struct an [`Element`]. Name every field; each must be an element itself.
///
/// Fields travel in the order named, wherever the compiler put them, and padding is never read.
///
/// ```
/// #[derive(Clone, Copy)]
/// struct Particle {
///     kind: u8,
///     position: [f64; 3],
/// }
/// headway_mpi::element!(Particle { kind, position });
///
/// let mut packed = Vec::new();
/// headway_mpi::datatype::pack(&Particle { kind: 1, position: [0.0; 3] }, &mut packed);
/// assert_eq!((size_of::<Particle>(), packed.len()), (32, 25));
/// ```
///
/// A field that is left out, or that could receive an invalid value, does not compile:
///
/// ```compile_fail
/// #[derive(Clone, Copy)]
/// struct Cell { heat: f32, alive: bool }
/// headway_mpi::element!(Cell { heat });
/// ```
///
/// ```compile_fail
/// #[derive(Clone, Copy)]
/// struct Cell { heat: f32, alive: bool }
/// headway_mpi::element!(Cell { heat, alive });
/// ```
#[macro_export]
macro_rules! element {
    ($name:ty { $($field:tt),* $(,)? }) => {
        // SAFETY: the pattern below compiles only if it names each field of a struct once. Each field
        // is an element, and the datatype puts it at the compiler's own offset.
        unsafe impl $crate::datatype::Element for $name {
            fn datatype() -> &'static $crate::datatype::Datatype {
                static DATATYPE: ::std::sync::OnceLock<$crate::datatype::Datatype> = ::std::sync::OnceLock::new();
                let _ = |Self { $($field: _),* }: Self| ();
                DATATYPE.get_or_init(|| {
                    $crate::datatype::Datatype::of_struct::<Self>(::std::vec![$(
                        $crate::datatype::Field::of(::std::mem::offset_of!(Self, $field), |value: Self| value.$field)
                    ),*])
                })
            }
        }
    };
}

impl Field {
    /// The field at `offset`, for [`element!`](crate::element). The accessor only names its type.
    pub fn of<S, T: Element>(offset: usize, _accessor: fn(S) -> T) -> Field {
        Field { offset: offset as isize, count: 1, datatype: T::datatype().clone() }
    }
}

impl Datatype {
    /// The committed type of the struct `S`, for [`element!`](crate::element).
    pub fn of_struct<S>(fields: Vec<Field>) -> Datatype {
        let datatype = Datatype::new(Constructor::Struct(fields))
            .and_then(|fields| fields.resized(0, size_of::<S>() as isize))
            .expect("a Rust struct neither overflows nor nests past the limit");
        datatype.commit();
        datatype
    }

    fn of_array(count: usize, element: &Datatype) -> Datatype {
        let array = Datatype::contiguous(count, element)
            .expect("a Rust array neither overflows nor nests past the limit");
        array.node().elementwise.store(true, Ordering::Relaxed);
        array.commit();
        array
    }

    /// What a predefined operation sees in one element: a named type, and how many of it.
    pub(crate) fn operand(&self) -> Option<(Predefined, usize)> {
        match self.constructor() {
            Constructor::Predefined(named) => Some((*named, 1)),
            Constructor::FortranKind { .. } | Constructor::Duplicate(_) => {
                self.node().equivalent.as_ref()?.operand()
            }
            Constructor::Contiguous { count, element } if self.node().elementwise.load(Ordering::Relaxed) => {
                element.operand().map(|(operand, each)| (operand, each * count))
            }
            _ => None,
        }
    }
}
