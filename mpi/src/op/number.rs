//! Arithmetic on single values, and each predefined operation as a type that the loops can inline.

use std::ops::{BitAnd, BitOr, BitXor};

/// What sums, products and comparisons need.
pub(super) trait Number: Copy {
    fn add(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;
    fn less(self, other: Self) -> bool;
}

/// What the parts of a complex number need besides.
pub(super) trait Real: Number {
    fn subtract(self, other: Self) -> Self;
}

pub(super) trait Binary<T> {
    fn of(a: T, b: T) -> T;
}

macro_rules! binary {
    ($($name:ident<$number:ident: $bound:ident> for $operand:ty = |$a:pat_param, $b:pat_param| $result:expr;)*) => {$(
        pub(super) struct $name;

        impl<$number: $bound> Binary<$operand> for $name {
            #[inline(always)]
            fn of($a: $operand, $b: $operand) -> $operand {
                $result
            }
        }
    )*};
}

/// What the bitwise and logical operations need.
pub(super) trait Bits:
    Copy + Eq + From<bool> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    #[inline(always)]
    fn is_true(self) -> bool {
        self != Self::from(false)
    }
}

binary! {
    Sum<T: Number> for T = |a, b| a.add(b);
    Product<T: Number> for T = |a, b| a.multiply(b);
    Min<T: Number> for T = |a, b| if a.less(b) { a } else { b };
    Max<T: Number> for T = |a, b| if b.less(a) { a } else { b };
    BitwiseAnd<T: Bits> for T = |a, b| a & b;
    BitwiseOr<T: Bits> for T = |a, b| a | b;
    BitwiseXor<T: Bits> for T = |a, b| a ^ b;
    And<T: Bits> for T = |a, b| T::from(a.is_true() & b.is_true());
    Or<T: Bits> for T = |a, b| T::from(a.is_true() | b.is_true());
    Xor<T: Bits> for T = |a, b| T::from(a.is_true() ^ b.is_true());
    ComplexProduct<T: Real> for [T; 2] = |[a, b], [c, d]| {
        [a.multiply(c).subtract(b.multiply(d)), a.multiply(d).add(b.multiply(c))]
    };
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Number for $integer {
            #[inline(always)]
            fn add(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn multiply(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn less(self, other: Self) -> bool {
                self < other
            }
        }

        impl Bits for $integer {}
    )*};
}

integers!(i8, i16, i32, i64, i128, u8, u16, u32, u64);

// Of two NaNs the hardware keeps the first, and the compiler may swap the operands of a sum or product
// differently in each loop. Choosing the left one here makes the bits the same in all of them.
macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Number for $float {
            #[inline(always)]
            fn add(self, other: Self) -> Self {
                if self.is_nan() { self } else { self + other }
            }

            #[inline(always)]
            fn multiply(self, other: Self) -> Self {
                if self.is_nan() { self } else { self * other }
            }

            #[inline(always)]
            fn less(self, other: Self) -> bool {
                self < other
            }
        }

        impl Real for $float {
            #[inline(always)]
            fn subtract(self, other: Self) -> Self {
                self - other
            }
        }
    )*};
}

floats!(f32, f64);
