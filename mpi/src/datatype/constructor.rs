//! The ways to describe a type. A type keeps its description, and nothing that grows with its counts.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::{Bounds, Datatype, Dimension, Family, Node, Order, Predefined, Share, array};
use crate::error::{Error, Result, error};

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

impl Constructor {
    /// Spells the types that need no code of their own in terms of those that do.
    fn equivalent(&self) -> Result<Option<Datatype>> {
        Ok(Some(match self {
            Constructor::Duplicate(original) => original.clone(),
            Constructor::Subarray { dimensions, order, element } => {
                array::subarray(dimensions, *order, element)?
            }
            Constructor::DistributedArray { rank, shares, order, element } => {
                array::distributed(*rank, shares, *order, element)?
            }
            Constructor::FortranKind { family, precision, range } => {
                family.select(*precision, *range)?.datatype().clone()
            }
            _ => return Ok(None),
        }))
    }
}

impl Field {
    /// The two members of a value-index pair.
    pub(super) fn pair(value: Predefined, index: Predefined) -> [Field; 2] {
        let (value, index) = (value.datatype().clone(), index.datatype().clone());
        let offset = value.size().next_multiple_of(index.size()) as isize;
        [Field { offset: 0, count: 1, datatype: value }, Field { offset, count: 1, datatype: index }]
    }
}

impl Datatype {
    /// Makes the type described, not yet committed.
    ///
    /// Refuses a description that contradicts itself, a size or bound that overflows an `isize`, and
    /// nesting past [`Datatype::MAX_DEPTH`].
    ///
    /// ```
    /// use headway_mpi::datatype::{Constructor, Datatype, Unit};
    ///
    /// // The upper triangle of a 3 x 3 matrix.
    /// let triangle = Datatype::new(Constructor::Indexed {
    ///     blocks: vec![3, 2, 1],
    ///     displacements: vec![0, 4, 8],
    ///     unit: Unit::Elements,
    ///     element: Datatype::FLOAT,
    /// })?;
    /// assert_eq!(triangle.size(), 24);
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn new(constructor: Constructor) -> Result<Datatype> {
        let committed = match &constructor {
            Constructor::Predefined(predefined) => return Ok(predefined.datatype().clone()),
            Constructor::Indexed { blocks, displacements, .. } if blocks.len() != displacements.len() => {
                return Err(invalid(format!(
                    "{} blocks have {} displacements",
                    blocks.len(),
                    displacements.len()
                )));
            }
            Constructor::Duplicate(original) => original.is_committed(),
            Constructor::FortranKind { .. } => true,
            _ => false,
        };
        let equivalent = constructor.equivalent()?;
        let depth = 1 + match (&equivalent, &constructor) {
            (Some(equivalent), _) => equivalent.node().depth,
            (None, Constructor::Struct(fields)) => {
                fields.iter().map(|f| f.datatype.node().depth).max().unwrap_or(0)
            }
            (None, other) => other.element().map_or(0, |element| element.node().depth),
        };
        if depth > Datatype::MAX_DEPTH {
            return Err(error!(
                Type,
                "datatypes nest at most {} deep; use a flatter one",
                Datatype::MAX_DEPTH
            ));
        }
        let bounds = Bounds::of(&constructor, equivalent.as_ref()).ok_or_else(overflow)?;
        Ok(Datatype::from_node(Node {
            constructor,
            bounds,
            depth,
            plain: false,
            equivalent,
            committed: AtomicBool::new(committed),
            elementwise: AtomicBool::new(false),
            compiled: OnceLock::new(),
            label: AtomicUsize::new(0),
        }))
    }

    /// `count` elements in a row.
    pub fn contiguous(count: usize, element: &Datatype) -> Result<Datatype> {
        Datatype::new(Constructor::Contiguous { count, element: element.clone() })
    }

    /// `count` blocks of `block` elements, each starting `stride` elements after the one before.
    pub fn vector(count: usize, block: usize, stride: isize, element: &Datatype) -> Result<Datatype> {
        Datatype::new(Constructor::Vector {
            count,
            block,
            stride,
            unit: Unit::Elements,
            element: element.clone(),
        })
    }

    /// A box inside an array, such as one face of a grid.
    pub fn subarray(dimensions: &[Dimension], order: Order, element: &Datatype) -> Result<Datatype> {
        Datatype::new(Constructor::Subarray {
            dimensions: dimensions.to_vec(),
            order,
            element: element.clone(),
        })
    }

    /// The same data with another lower bound and extent, in bytes.
    pub fn resized(&self, lower_bound: isize, extent: isize) -> Result<Datatype> {
        Datatype::new(Constructor::Resized { lower_bound, extent, element: self.clone() })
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
