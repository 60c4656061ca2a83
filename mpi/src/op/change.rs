//! What an accumulate can do to a value, and the engine's operator for that on each named type.

use std::num::Wrapping;
use std::sync::OnceLock;

use headway_engine::window::{Action, Operator as Bound};

use super::number::Binary;
use super::{Function, Kind, Op, Operator, loops, table};
use crate::datatype::{Class, Predefined, Scalar};
use crate::error::{Result, error};

/// A predefined operation, or one of the three that only windows have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Change(u8);

const TYPES: usize = Predefined::ALL.len();
const CHANGES: usize = Operator::ALL.len() + 3;

/// By code. Each is made when it is first needed.
static BOUND: [OnceLock<Option<Bound>>; CHANGES * TYPES] = [const { OnceLock::new() }; _];

/// For each type that is one number of 8 bytes, whether it is real.
const WORDS: [Option<bool>; TYPES] = {
    let (mut words, mut at) = ([None; TYPES], 0);
    while at < TYPES {
        words[at] = match (Predefined::ALL[at].class(), Predefined::ALL[at].scalar()) {
            (Class::Integer | Class::FortranInteger, Scalar::I64 | Scalar::U64) => Some(false),
            (Class::Real, Scalar::F64) => Some(true),
            _ => None,
        };
        at += 1;
    }
    words
};

const ADD_DOUBLES: Function = loops::vector::<f64, AnySum, 8>;

impl Change {
    /// `MPI_SUM`.
    pub const SUM: Self = Self(Operator::Sum as u8);
    /// `MPI_REPLACE`.
    pub const REPLACE: Self = Self(CHANGES as u8 - 3);
    /// `MPI_NO_OP`.
    pub const NONE: Self = Self(CHANGES as u8 - 2);
    /// The operand is the new value and then the expected one.
    pub const COMPARE_SWAP: Self = Self(CHANGES as u8 - 1);

    /// That of `op`, unless it is the program's own.
    #[inline(always)]
    pub fn of(op: &Op) -> Option<Self> {
        if let Kind::Predefined(operator) = op.0 { Some(Self(operator as u8)) } else { None }
    }

    /// The same, with an error.
    pub fn require(op: &Op) -> Result<Self> {
        Self::of(op).ok_or_else(|| error!(Op, "an accumulate takes only predefined operations"))
    }

    /// Its operator on `values`, if it is defined there.
    #[inline(always)]
    pub fn on(self, values: Predefined) -> Option<&'static Bound> {
        operator(self.code(values) as u16)
    }

    /// The same for the commonest changes of a number of 8 bytes. All but its action is known to the compiler, so
    /// one instruction of it needs few checks and no call.
    #[inline(always)]
    pub fn on_word(self, values: Predefined) -> Option<Bound> {
        let is_real = WORDS[values as usize]?;
        let action = match self {
            Self::SUM if is_real => Action::AddReal(ADD_DOUBLES),
            Self::SUM => Action::Add(loops::vector::<Wrapping<u64>, AnySum, 8>),
            Self::REPLACE => Action::Replace,
            Self::NONE => Action::Read,
            _ => return None,
        };
        Some(Bound {
            code: self.code(values) as u16,
            size: 8,
            gap: 0,
            head: 8,
            numbers: 1,
            is_dense: true,
            action,
        })
    }

    #[inline(always)]
    fn code(self, values: Predefined) -> usize {
        usize::from(self.0) * TYPES + values as usize
    }

    #[cold]
    pub(crate) fn undefined_on(self, values: Predefined) -> crate::Error {
        match Operator::ALL.get(usize::from(self.0)) {
            Some(operator) => error!(Op, "{} is not defined on {}", operator.name(), values.name()),
            None => error!(
                Type,
                "a compare-and-swap takes an integer, a logical or a byte, not {}",
                values.name()
            ),
        }
    }
}

/// The operator with this code.
#[inline(always)]
pub(crate) fn operator(code: u16) -> Option<&'static Bound> {
    BOUND.get(usize::from(code))?.get_or_init(|| bind(code.into())).as_ref()
}

/// A sum that may keep either of two NaNs. Accumulates come in no fixed order, so choosing one would only cost time.
struct AnySum;

impl<T: std::ops::Add<Output = T>> Binary<T> for AnySum {
    #[inline(always)]
    fn of(a: T, b: T) -> T {
        a + b
    }
}

fn bind(code: usize) -> Option<Bound> {
    let (change, values) = (Change((code / TYPES) as u8), Predefined::ALL[code % TYPES]);
    let is_integer = matches!(values.class(), Class::Integer | Class::FortranInteger);
    let (action, numbers) = match change {
        Change::REPLACE => (Action::Replace, 1),
        Change::NONE => (Action::Read, 1),
        Change::COMPARE_SWAP => (is_integer || matches!(values.class(), Class::Logical | Class::Byte))
            .then_some((Action::CompareSwap, 1))?,
        Change(index) => {
            let operator = Operator::ALL[usize::from(index)];
            let (function, numbers) = table::function(operator, values)?;
            let action = match (operator, values.scalar()) {
                (Operator::Sum, _) if is_integer => Action::Add(function),
                (Operator::Sum, Scalar::F64) if numbers == 1 => Action::AddReal(ADD_DOUBLES),
                (Operator::Sum, Scalar::F64) => Action::Combine(ADD_DOUBLES),
                (Operator::Sum, Scalar::F32) => Action::Combine(loops::vector::<f32, AnySum, 16>),
                _ => Action::Combine(function),
            };
            (action, numbers)
        }
    };
    let (size, head) = (values.size() as u8, values.scalar().size() as u8);
    let gap = values.datatype().true_span().len as u8 - size;
    let (code, numbers, is_dense) = (code as u16, numbers as u8, !values.has_padding());
    Some(Bound { code, size, gap, head, numbers, is_dense, action })
}
