//! What an accumulate can do to a value, and the engine's operator for that on each named type.

use std::sync::LazyLock;

use headway_engine::window::{Action, Operator as Bound};

use super::{Kind, Op, Operator, table};
use crate::datatype::{Class, Predefined};
use crate::error::{Result, error};

/// A predefined operation, or one of the three that only windows have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Change(u8);

const TYPES: usize = Predefined::ALL.len();
const CHANGES: usize = Operator::ALL.len() + 3;

/// By code.
static BOUND: LazyLock<Box<[Option<Bound>]>> = LazyLock::new(|| (0..CHANGES * TYPES).map(bind).collect());

impl Change {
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
        operator((usize::from(self.0) * TYPES + values as usize) as u16)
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
    BOUND.get(usize::from(code))?.as_ref()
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
            let adds = operator == Operator::Sum && is_integer;
            (if adds { Action::Add(function) } else { Action::Combine(function) }, numbers)
        }
    };
    let (size, head) = (values.size() as u8, values.scalar().size() as u8);
    let gap = values.datatype().true_span().len as u8 - size;
    let (code, numbers, is_dense) = (code as u16, numbers as u8, !values.has_padding());
    Some(Bound { code, size, gap, head, numbers, is_dense, action })
}
