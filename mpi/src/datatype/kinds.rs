//! Types chosen by their properties: Fortran's kinds, and value-index pairs.

use super::{Class, Predefined};
use crate::error::{Result, error};

/// A family of Fortran's numeric types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// `INTEGER`
    Integer,
    /// `REAL`
    Real,
    /// `COMPLEX`
    Complex,
}

impl Family {
    /// The member whose values take `size` bytes.
    pub fn sized(self, size: usize) -> Option<Predefined> {
        use Predefined::*;
        let members: &[Predefined] = match self {
            Family::Integer => &[Integer1, Integer2, Integer4, Integer8, Integer16],
            Family::Real => &[Real2, Real4, Real8, Real16],
            Family::Complex => &[Complex4, Complex8, Complex16, Complex32],
        };
        members.iter().copied().find(|member| member.size() == size)
    }

    /// The kinds that gfortran selects from, in its order, each with its decimal precision and range.
    fn kinds(self) -> &'static [(Predefined, i32, i32)] {
        use Predefined::*;
        match self {
            Family::Integer => {
                &[(Integer1, 0, 2), (Integer2, 0, 4), (Integer4, 0, 9), (Integer8, 0, 18), (Integer16, 0, 38)]
            }
            Family::Real => &[(Real4, 6, 37), (Real8, 15, 307), (LongDouble, 18, 4931), (Real16, 33, 4931)],
            Family::Complex => &[
                (Complex8, 6, 37),
                (Complex16, 15, 307),
                (CLongDoubleComplex, 18, 4931),
                (Complex32, 33, 4931),
            ],
        }
    }

    /// The member that `SELECTED_REAL_KIND` or `SELECTED_INT_KIND` picks.
    pub(super) fn select(self, precision: Option<i32>, range: Option<i32>) -> Result<Predefined> {
        if precision.is_none() && range.is_none() {
            return Err(error!(Argument, "a Fortran kind needs a precision or a range"));
        }
        let (precision, range) = (precision.unwrap_or(0), range.unwrap_or(0));
        let kind = self.kinds().iter().find(|kind| precision <= kind.1 && range <= kind.2);
        kind.map(|kind| kind.0).ok_or_else(|| {
            error!(Argument, "no Fortran {self:?} kind has precision {precision} and range {range}")
        })
    }
}

impl Predefined {
    /// The named pair of these two types, for [`Op::MINLOC`](crate::Op::MINLOC) and
    /// [`Op::MAXLOC`](crate::Op::MAXLOC), if there is one.
    pub fn pair(value: Predefined, index: Predefined) -> Option<Predefined> {
        Predefined::ALL.iter().copied().find(|named| named.class() == Class::Pair(value, index))
    }
}
