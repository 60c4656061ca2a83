//! Reduction operations.
//!
//! An [`Op`] meets a datatype once per call and becomes a `Kernel`, a plain function over buffers.
//! `table` says which pairs are valid, `loops` holds the vector loops, `number` and `wide` the
//! arithmetic, and `located` the two operations on value-index pairs.

pub(crate) mod change;
pub(crate) mod kernel;
mod located;
mod loops;
mod number;
mod table;
#[cfg(test)]
mod tests;
mod user;
mod wide;

use std::fmt;
use std::sync::Arc;

use crate::datatype::{Datatype, Element};
use crate::error::{Error, Result, error};
use kernel::Code;
pub(crate) use kernel::Kernel;
use user::User;

/// How a reduction combines two values.
///
/// Integer arithmetic wraps. Results depend only on the operands and their order, never on the
/// processor's vector width or a value's place in its buffer. On arrays, predefined operations apply
/// value by value.
///
/// ```
/// use headway_mpi::op::Op;
///
/// let mut highest = [1, 50, 3];
/// Op::MAX.apply(&[10, 20, 30], &mut highest)?;
/// assert_eq!(highest, [10, 50, 30]);
/// # Ok::<(), headway_mpi::Error>(())
/// ```
#[derive(Clone)]
pub struct Op(Kind);

#[derive(Clone)]
enum Kind {
    Predefined(Operator),
    User(Arc<User>),
}

macro_rules! operators {
    ($($variant:ident $constant:ident $doc:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        enum Operator {
            $($variant,)*
        }

        impl Operator {
            const ALL: &[Self] = &[$(Self::$variant),*];

            fn name(self) -> &'static str {
                [$(concat!("MPI_", stringify!($constant))),*][self as usize]
            }
        }

        impl Op {
            $(#[doc = $doc] pub const $constant: Op = Op(Kind::Predefined(Operator::$variant));)*
        }
    };
}

operators! {
    Sum SUM "The sum of integers, reals or complex numbers.",
    Product PROD "The product of integers, reals or complex numbers.",
    Min MIN "The least of integers or reals.",
    Max MAX "The greatest of integers or reals.",
    BitAnd BAND "Bitwise and, of integers or bytes.",
    BitOr BOR "Bitwise or, of integers or bytes.",
    BitXor BXOR "Bitwise exclusive or, of integers or bytes.",
    And LAND "Logical and: 1 if no operand is zero, else 0.",
    Or LOR "Logical or: 1 if any operand is not zero, else 0.",
    Xor LXOR "Logical exclusive or: 1 if an odd number of operands are not zero, else 0.",
    MinLocation MINLOC "The least value and the lowest index that has it, of [`Located`] values.",
    MaxLocation MAXLOC "The greatest value and the lowest index that has it, of [`Located`] values.",
}

pub use located::Located;

/// `out[i] = a[i] op b[i]` for `count` values. `out` is `a`, `b` or apart from both.
type Function = unsafe fn(a: *const u8, b: *const u8, out: *mut u8, count: usize);

impl Op {
    /// Whether operands may be combined in any order. If not, they are combined in rank order.
    #[inline]
    pub fn is_commutative(&self) -> bool {
        match &self.0 {
            Kind::Predefined(_) => true,
            Kind::User(user) => user.commutative,
        }
    }

    /// Whether it runs the program's own code.
    #[inline]
    pub fn is_user(&self) -> bool {
        matches!(self.0, Kind::User(_))
    }

    /// Sets `inout[i]` to `input[i] op inout[i]`, on this rank alone.
    pub fn apply<T: Element>(&self, input: &[T], inout: &mut [T]) -> Result {
        if input.len() != inout.len() {
            return Err(error!(Count, "cannot combine {} values with {}", input.len(), inout.len()));
        }
        let kernel = self.kernel(T::datatype())?;
        // SAFETY: both slices hold that many elements of the kernel's type, and one is borrowed uniquely.
        unsafe { kernel.apply(input.as_ptr().cast(), inout.as_mut_ptr().cast(), input.len()) };
        Ok(())
    }

    /// The code for this operation on `datatype`. Refuses a pair that the standard does not define.
    #[inline]
    pub(crate) fn kernel(&self, datatype: &Datatype) -> Result<Kernel> {
        datatype.require_committed()?;
        let kernel = match &self.0 {
            Kind::Predefined(operator) => datatype.operand().and_then(|(operand, each)| {
                let (function, parts) = table::function(*operator, operand)?;
                Some(Kernel(Code::Native { function, each: each * parts }))
            }),
            Kind::User(user) => {
                user.accepts(datatype).then(|| Kernel(Code::User(user.clone(), datatype.clone())))
            }
        };
        kernel.ok_or_else(|| self.undefined_on(datatype))
    }

    #[cold]
    fn undefined_on(&self, datatype: &Datatype) -> Error {
        let cure = match (self.is_user(), datatype.operand()) {
            (true, _) => "it was made for another element type",
            (false, Some(_)) => "choose another type or operation",
            (false, None) => "a derived type needs an operation of your own",
        };
        error!(Op, "{self:?} is not defined on {datatype:?}: {cure}")
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.0 {
            Kind::Predefined(operator) => operator.name(),
            Kind::User(_) => "a user operation",
        })
    }
}
