//! `MINLOC` and `MAXLOC`: the extreme value, with the lowest index that has it.

use std::ptr;

use super::Function;
use super::number::Number;
use super::wide::{Half, LongDouble, Quad};
use crate::datatype::{Datatype, Element, Predefined, Scalar};

/// A value and where it came from, for [`Op::MINLOC`](super::Op::MINLOC) and
/// [`Op::MAXLOC`](super::Op::MAXLOC). An [`Element`] for `i16`, `i32`, `i64`, `f32` and `f64`.
///
/// ```
/// use headway_mpi::op::{Located, Op};
///
/// let mut best = [Located { value: 2.5, index: 7 }];
/// Op::MINLOC.apply(&[Located { value: 2.5, index: 3 }], &mut best)?;
/// assert_eq!(best[0].index, 3);
/// # Ok::<(), headway_mpi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Located<T> {
    /// What is compared.
    pub value: T,
    /// Usually a rank or a position. The lower one wins a tie.
    pub index: i32,
}

macro_rules! elements {
    ($($value:ty: $pair:ident),*) => {$(
        // SAFETY: the named pair is this C struct of two numbers, without its padding.
        unsafe impl Element for Located<$value> {
            fn datatype() -> &'static Datatype {
                Predefined::$pair.datatype()
            }
        }
    )*};
}

elements!(i16: ShortInt, i32: TwoInt, i64: LongInt, f32: FloatInt, f64: DoubleInt);

/// Calls a generic function with the Rust type of a scalar.
macro_rules! with_number {
    ($scalar:expr, $function:ident $(, $argument:ident)?) => {
        match $scalar {
            Scalar::I8 => $function::<i8 $(, $argument)?>,
            Scalar::I16 => $function::<i16 $(, $argument)?>,
            Scalar::I32 => $function::<i32 $(, $argument)?>,
            Scalar::I64 => $function::<i64 $(, $argument)?>,
            Scalar::I128 => $function::<i128 $(, $argument)?>,
            Scalar::U8 => $function::<u8 $(, $argument)?>,
            Scalar::U16 => $function::<u16 $(, $argument)?>,
            Scalar::U32 => $function::<u32 $(, $argument)?>,
            Scalar::U64 => $function::<u64 $(, $argument)?>,
            Scalar::F16 => $function::<Half $(, $argument)?>,
            Scalar::F32 => $function::<f32 $(, $argument)?>,
            Scalar::F64 => $function::<f64 $(, $argument)?>,
            Scalar::F128 => $function::<Quad $(, $argument)?>,
            Scalar::LongDouble => $function::<LongDouble $(, $argument)?>,
        }
    };
}

pub(super) fn function<const MAX: bool>(operand: &Datatype) -> Option<Function> {
    Some(with_number!(operand.pair()?.0.scalar(), extreme, MAX))
}

/// # Safety
/// Both addresses hold a `T`.
unsafe fn less<T: Number>(a: *const u8, b: *const u8) -> bool {
    // SAFETY: the caller's promise.
    unsafe { a.cast::<T>().read_unaligned().less(b.cast::<T>().read_unaligned()) }
}

/// Only the value's type is compiled in, since indices are compared on ties alone.
unsafe fn extreme<V: Number, const MAX: bool>(
    a: *const u8,
    b: *const u8,
    out: *mut u8,
    count: usize,
    pair: &Datatype,
) {
    let index = pair.pair().expect("chosen for a pair").1.scalar();
    let index_less: unsafe fn(*const u8, *const u8) -> bool = with_number!(index, less);
    let (index_at, extent) = (size_of::<V>().next_multiple_of(index.size()), pair.extent() as usize);
    for at in (0..count).map(|number| number * extent) {
        // SAFETY: each buffer holds `count` pairs, and only their two members are touched.
        unsafe {
            let (a, b, out) = (a.add(at), b.add(at), out.add(at));
            let (low, high) = if MAX { (b, a) } else { (a, b) };
            let a_wins = less::<V>(low, high)
                || (!less::<V>(high, low) && index_less(a.add(index_at), b.add(index_at)));
            let winner = if a_wins { a } else { b };
            ptr::copy(winner, out, size_of::<V>());
            match index.size() {
                4 => ptr::copy(winner.add(index_at), out.add(index_at), 4),
                size => ptr::copy(winner.add(index_at), out.add(index_at), size),
            }
        }
    }
}
