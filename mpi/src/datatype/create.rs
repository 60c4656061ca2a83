//! Making a type from its description.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::constructor::{invalid, overflow};
use super::{Bounds, Constructor, Datatype, Dimension, Node, Order, Unit, array};
use crate::error::{Result, error};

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
        Ok(Datatype::derived(constructor, bounds, depth, equivalent, committed))
    }

    /// The first standard's `MPI_LB`, or with `upper` its `MPI_UB`: where it lies in a type, that bound lies.
    pub(crate) fn marker(upper: bool) -> Datatype {
        Datatype::derived(Constructor::Struct(Vec::new()), Bounds::of_marker(upper), 1, None, true)
    }

    fn derived(
        constructor: Constructor,
        bounds: Bounds,
        depth: usize,
        equivalent: Option<Datatype>,
        committed: bool,
    ) -> Datatype {
        Datatype::from_node(Node {
            constructor,
            bounds,
            depth,
            plain: false,
            equivalent,
            committed: AtomicBool::new(committed),
            elementwise: AtomicBool::new(false),
            compiled: OnceLock::new(),
            label: AtomicUsize::new(0),
        })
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
