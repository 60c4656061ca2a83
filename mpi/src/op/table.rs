//! Which predefined operation is defined on which named type, and by what code.

use super::number::{
    And, BitwiseAnd, BitwiseOr, BitwiseXor, ComplexProduct, Max, Min, Or, Product, Sum, Xor,
};
use super::wide::{Half, LongDouble, Quad};
use super::{Function, Operator, located, loops};
use crate::datatype::{Class, Predefined, Scalar};

/// A loop that takes 64 bytes at a time.
macro_rules! vector {
    ($number:ty, $operation:ty) => {
        loops::vector::<$number, $operation, { 64 / size_of::<$number>() }> as Function
    };
}

/// For the operations that do not care about sign.
macro_rules! by_width {
    ($scalar:expr, $operation:ty) => {
        match $scalar.size() {
            1 => vector!(u8, $operation),
            2 => vector!(u16, $operation),
            4 => vector!(u32, $operation),
            8 => vector!(u64, $operation),
            _ => loops::scalar::<i128, $operation>,
        }
    };
}

/// For reals. Other scalars take the last argument.
macro_rules! by_real {
    ($scalar:expr, $operation:ty, $otherwise:expr) => {
        match $scalar {
            Scalar::F32 => vector!(f32, $operation),
            Scalar::F64 => vector!(f64, $operation),
            Scalar::F16 => loops::scalar::<Half, $operation>,
            Scalar::F128 => loops::scalar::<Quad, $operation>,
            Scalar::LongDouble => loops::scalar::<LongDouble, $operation>,
            _ => $otherwise,
        }
    };
}

macro_rules! by_order {
    ($scalar:expr, $operation:ty) => {
        match $scalar {
            Scalar::I8 => vector!(i8, $operation),
            Scalar::I16 => vector!(i16, $operation),
            Scalar::I32 => vector!(i32, $operation),
            Scalar::I64 => vector!(i64, $operation),
            other => by_real!(other, $operation, by_width!(other, $operation)),
        }
    };
}

/// The code for `operator` on a named type, and how many values it sees in one element.
pub(super) fn function(operator: Operator, operand: Predefined) -> Option<(Function, usize)> {
    use Class::{Byte, Complex, FortranInteger, Integer, Logical, Real};
    match operator {
        Operator::MinLocation => return Some((located::function::<false>(operand)?, 1)),
        Operator::MaxLocation => return Some((located::function::<true>(operand)?, 1)),
        _ => {}
    }
    let (class, scalar) = (operand.class(), operand.scalar());
    let function = match (operator, class) {
        (Operator::Sum, Integer | FortranInteger | Real | Complex) => {
            return Some((
                by_real!(scalar, Sum, by_width!(scalar, Sum)),
                if class == Complex { 2 } else { 1 },
            ));
        }
        (Operator::Product, Integer | FortranInteger | Real) => {
            by_real!(scalar, Product, by_width!(scalar, Product))
        }
        (Operator::Product, Complex) => match scalar {
            Scalar::F32 => vector!([f32; 2], ComplexProduct),
            Scalar::F64 => vector!([f64; 2], ComplexProduct),
            Scalar::F16 => loops::scalar::<[Half; 2], ComplexProduct>,
            Scalar::F128 => loops::scalar::<[Quad; 2], ComplexProduct>,
            _ => loops::scalar::<[LongDouble; 2], ComplexProduct>,
        },
        (Operator::Min, Integer | FortranInteger | Real) => by_order!(scalar, Min),
        (Operator::Max, Integer | FortranInteger | Real) => by_order!(scalar, Max),
        (Operator::BitAnd, Integer | FortranInteger | Byte) => {
            return Some((vector!(u8, BitwiseAnd), scalar.size()));
        }
        (Operator::BitOr, Integer | FortranInteger | Byte) => {
            return Some((vector!(u8, BitwiseOr), scalar.size()));
        }
        (Operator::BitXor, Integer | FortranInteger | Byte) => {
            return Some((vector!(u8, BitwiseXor), scalar.size()));
        }
        (Operator::And, Integer | Logical) => by_width!(scalar, And),
        (Operator::Or, Integer | Logical) => by_width!(scalar, Or),
        (Operator::Xor, Integer | Logical) => by_width!(scalar, Xor),
        _ => return None,
    };
    Some((function, 1))
}
