//! Operations that run the program's own code.

use std::ptr;
use std::sync::Arc;

use super::{Kind, Op};
use crate::datatype::{Datatype, Element};

/// `inout[i] = input[i] op inout[i]` for a count of elements of a type.
type UserFunction = dyn Fn(*const u8, *mut u8, usize, &Datatype) + Send + Sync;

/// How much of a buffer is set aside at a time when the function cannot work in place.
const SCRATCH: usize = 64 << 10;

pub(super) struct User {
    pub commutative: bool,
    /// The one type that a Rust closure can read.
    only_for: Option<&'static Datatype>,
    function: Box<UserFunction>,
}

impl Op {
    /// An associative operation whose operands may be combined in any order.
    ///
    /// ```
    /// use headway_mpi::op::Op;
    ///
    /// let hypotenuse = Op::commutative(f64::hypot);
    /// let mut sides = [4.0];
    /// hypotenuse.apply(&[3.0], &mut sides)?;
    /// assert_eq!(sides, [5.0]);
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn commutative<T: Element>(combine: impl Fn(T, T) -> T + Send + Sync + 'static) -> Op {
        Op::of_closure(true, combine)
    }

    /// An associative operation whose left operand always comes from lower ranks than its right.
    pub fn ordered<T: Element>(combine: impl Fn(T, T) -> T + Send + Sync + 'static) -> Op {
        Op::of_closure(false, combine)
    }

    fn of_closure<T: Element>(commutative: bool, combine: impl Fn(T, T) -> T + Send + Sync + 'static) -> Op {
        let function = move |input: *const u8, inout: *mut u8, count: usize, datatype: &Datatype| {
            let (input, inout) = (input.cast::<T>(), inout.cast::<T>());
            let run = |input: *const T, inout: *mut T, count| {
                for index in 0..count {
                    // SAFETY: both hold `count` whole values, and any bytes in its fields make a valid `T`.
                    unsafe {
                        let (a, b) = (input.add(index), inout.add(index));
                        b.write_unaligned(combine(a.read_unaligned(), b.read_unaligned()));
                    }
                }
            };
            if datatype.size() == size_of::<T>() {
                return run(input, inout, count);
            }
            // Where a `T` has padding the buffers may have other data or no memory, so work on copies.
            let batch = (SCRATCH / size_of::<T>()).clamp(1, count);
            let mut scratch = Box::<[T]>::new_uninit_slice(2 * batch);
            let a = scratch.as_mut_ptr().cast::<T>();
            let b = a.wrapping_add(batch);
            for done in (0..count).step_by(batch) {
                let (input, inout, count) =
                    (input.wrapping_add(done), inout.wrapping_add(done), batch.min(count - done));
                // SAFETY: the kernel's caller lends these elements, and each half of the scratch holds a batch.
                unsafe {
                    datatype.copy(input.cast(), a.cast(), count);
                    datatype.copy(inout.cast(), b.cast(), count);
                    run(a, b, count);
                    datatype.copy(b.cast(), inout.cast(), count);
                }
            }
        };
        Op(Kind::User(Arc::new(User {
            commutative,
            only_for: Some(T::datatype()),
            function: Box::new(function),
        })))
    }

    /// An operation on any type, given `(input, inout, count, datatype)`.
    ///
    /// # Safety
    /// `function` touches only the elements that it is given, and writes only to `inout`.
    pub(crate) unsafe fn from_raw(
        commutative: bool,
        function: impl Fn(*const u8, *mut u8, usize, &Datatype) + Send + Sync + 'static,
    ) -> Op {
        Op(Kind::User(Arc::new(User { commutative, only_for: None, function: Box::new(function) })))
    }
}

impl User {
    pub fn accepts(&self, datatype: &Datatype) -> bool {
        self.only_for.is_none_or(|only| only == datatype)
    }

    /// As [`Kernel::combine`](super::Kernel::combine), with the same contract.
    pub unsafe fn combine(
        &self,
        a: *const u8,
        b: *const u8,
        out: *mut u8,
        count: usize,
        datatype: &Datatype,
    ) {
        if count == 0 {
            return;
        }
        if !ptr::eq(a, out) {
            // SAFETY: `out` is `b`, or overlaps neither operand.
            unsafe { datatype.copy(b, out, count) };
            return (self.function)(a, out, count, datatype);
        }
        let extent = datatype.extent();
        let batch = (SCRATCH / extent.unsigned_abs().max(1)).clamp(1, count);
        let span = datatype.span(batch).expect("fewer elements than the caller's buffers hold");
        // The function may treat an element as a whole struct, so the copy is aligned and has room for padding.
        let margin = extent.unsigned_abs().min(SCRATCH) + 64;
        let mut scratch = Box::<[u8]>::new_uninit_slice(span.len + 2 * margin + 64);
        let base = scratch
            .as_mut_ptr()
            .cast::<u8>()
            .wrapping_add(margin)
            .wrapping_offset(span.offset.wrapping_neg());
        let base = base.wrapping_add(base.addr().wrapping_neg() % 64);
        for done in (0..count).step_by(batch) {
            let (offset, count) = (done as isize * extent, batch.min(count - done));
            // SAFETY: the scratch spans a batch, and the caller's buffers hold this one.
            unsafe {
                datatype.copy(b.wrapping_offset(offset), base, count);
                (self.function)(a.wrapping_offset(offset), base, count, datatype);
                datatype.copy(base, out.wrapping_offset(offset), count);
            }
        }
    }
}
