//! The ways to describe a type. A type keeps its description, and nothing that grows with its counts.

use super::{Datatype, Family, Predefined};
use crate::error::{Error, error};

/// The description of a type: what [`Datatype::new`] takes and [`Datatype::constructor`] gives back.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's sentence names its fields")]
pub enum Constructor {
    /// A named type.
    Predefined(Predefined),
    /// The same layout as another type, and committed if that one is.
    Duplicate(Datatype),
    /// `count` of `element` in a row.
    Contiguous { count: usize, element: Datatype },
    /// `count` blocks of `block` elements, each starting `stride` units after the one before.
    Vector { count: usize, block: usize, stride: isize, unit: Unit, element: Datatype },
    /// For each `i`, `blocks[i]` elements at `displacements[i]` units.
    Indexed { blocks: Vec<usize>, displacements: Vec<isize>, unit: Unit, element: Datatype },
    /// `block` elements at each of `displacements`, in units.
    IndexedBlock { block: usize, displacements: Vec<isize>, unit: Unit, element: Datatype },
    /// Fields of differing types.
    Struct(Vec<Field>),
    /// A box inside an array of `element`. Its extent is the whole array's.
    Subarray { dimensions: Vec<Dimension>, order: Order, element: Datatype },
    /// The part of an array that falls to `rank` in a grid of ranks, which is numbered by rows.
    DistributedArray { rank: usize, shares: Vec<Share>, order: Order, element: Datatype },
    /// `element` with another lower bound and extent, in bytes.
    Resized { lower_bound: isize, extent: isize, element: Datatype },
    /// The kind of a Fortran `family`, as selected by decimal `precision` and exponent `range`.
    FortranKind { family: Family, precision: Option<i32>, range: Option<i32> },
}

/// What strides and displacements count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Extents of the element type.
    Elements,
    /// Bytes.
    Bytes,
}

impl Unit {
    pub(super) fn bytes(self, amount: isize, element: &Datatype) -> Option<isize> {
        match self {
            Unit::Elements => amount.checked_mul(element.extent()),
            Unit::Bytes => Some(amount),
        }
    }
}

/// A member of a [`Constructor::Struct`].
#[derive(Clone, Debug)]
pub struct Field {
    /// Where it starts, in bytes.
    pub offset: isize,
    /// How many elements lie there in a row.
    pub count: usize,
    /// Their type.
    pub datatype: Datatype,
}

/// How an array of several dimensions lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last index varies fastest, as in C and Rust.
    RowMajor,
    /// The first index varies fastest, as in Fortran.
    ColumnMajor,
}

/// One dimension of a subarray, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// The length of the whole array.
    pub size: usize,
    /// The first index taken.
    pub start: usize,
    /// How many indices are taken.
    pub len: usize,
}

/// One dimension of a distributed array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    /// The length of the whole array, in elements.
    pub size: usize,
    /// The length of the grid of ranks.
    pub ranks: usize,
    /// How the indices are dealt out to those ranks.
    pub distribution: Distribution,
    /// The length of a block, or `None` for the distribution's default.
    pub block: Option<usize>,
}

/// How the indices of one dimension are dealt out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Not at all: one block holds them all.
    None,
    /// One block for each rank, by default the shortest that covers the array.
    Block,
    /// Blocks in turn, by default of one element.
    Cyclic,
}

impl Field {
    /// The two members of a value-index pair.
    pub(super) fn pair(value: Predefined, index: Predefined) -> [Field; 2] {
        let (value, index) = (value.datatype().clone(), index.datatype().clone());
        let offset = value.size().next_multiple_of(index.size()) as isize;
        [Field { offset: 0, count: 1, datatype: value }, Field { offset, count: 1, datatype: index }]
    }
}

impl Constructor {
    /// The type that this one is built from, if it names exactly one.
    pub fn element(&self) -> Option<&Datatype> {
        match self {
            Constructor::Duplicate(element)
            | Constructor::Contiguous { element, .. }
            | Constructor::Vector { element, .. }
            | Constructor::Indexed { element, .. }
            | Constructor::IndexedBlock { element, .. }
            | Constructor::Subarray { element, .. }
            | Constructor::DistributedArray { element, .. }
            | Constructor::Resized { element, .. } => Some(element),
            _ => None,
        }
    }
}

pub(super) fn invalid(message: String) -> Error {
    error!(Argument, "{message}")
}

pub(super) fn overflow() -> Error {
    invalid("the datatype's size or extent overflows 63 bits; check its counts and strides".into())
}
