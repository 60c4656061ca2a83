//! `MINLOC` and `MAXLOC`: the extreme value, with the lowest index that has it.

use std::mem::offset_of;

use super::Function;
use super::number::Number;
use super::wide::LongDouble;
use crate::datatype::{Datatype, Element, Predefined};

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

pub(super) fn function<const MAX: bool>(pair: Predefined) -> Option<Function> {
    Some(match pair {
        Predefined::ShortInt => extreme::<i16, i32, MAX>,
        Predefined::TwoInt | Predefined::TwoInteger => extreme::<i32, i32, MAX>,
        Predefined::LongInt => extreme::<i64, i32, MAX>,
        Predefined::FloatInt => extreme::<f32, i32, MAX>,
        Predefined::DoubleInt => extreme::<f64, i32, MAX>,
        Predefined::LongDoubleInt => extreme::<LongDouble, i32, MAX>,
        Predefined::TwoReal => extreme::<f32, f32, MAX>,
        Predefined::TwoDoublePrecision => extreme::<f64, f64, MAX>,
        _ => return None,
    })
}

#[repr(C)]
struct Pair<V, I>(V, I);

/// Goes member by member, because the last pair's padding may lie outside its buffer.
unsafe fn extreme<V: Number, I: Number, const MAX: bool>(
    a: *const u8,
    b: *const u8,
    out: *mut u8,
    count: usize,
) {
    let index_at = offset_of!(Pair<V, I>, 1);
    for at in (0..count).map(|number| number * size_of::<Pair<V, I>>()) {
        // SAFETY: each buffer holds `count` pairs, and only their two members are touched.
        unsafe {
            let read = |pairs: *const u8| {
                Pair(
                    pairs.add(at).cast::<V>().read_unaligned(),
                    pairs.add(at + index_at).cast::<I>().read_unaligned(),
                )
            };
            let (a, b) = (read(a), read(b));
            let (low, high) = if MAX { (b.0, a.0) } else { (a.0, b.0) };
            let winner = if low.less(high) || (!high.less(low) && a.1.less(b.1)) { a } else { b };
            out.add(at).cast::<V>().write_unaligned(winner.0);
            out.add(at + index_at).cast::<I>().write_unaligned(winner.1);
        }
    }
}
