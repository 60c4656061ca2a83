//! A type's size and extents, worked out from those of its parts with every step checked for overflow.

use super::{Class, Constructor, Datatype, Predefined, Span};

/// No difference between an upper and a lower bound overflows, and `size` fits an `isize`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub size: usize,
    pub external_size: usize,
    /// How many basic values one element holds.
    pub elements: usize,
    pub lower: isize,
    pub upper: isize,
    /// The first byte of data and just past the last; both zero if there is none.
    pub true_lower: isize,
    pub true_upper: isize,
    /// Whether `lower` and `upper` come from a resized type or a marker, and so override the data. A marked
    /// `upper` is never padded.
    marked: [bool; 2],
    alignment: usize,
}

impl Bounds {
    pub const fn of_predefined(predefined: Predefined) -> Bounds {
        let scalar = predefined.scalar().size();
        match predefined.class() {
            Class::Pair(value, index) => Bounds {
                external_size: value.external_width() + index.external_width(),
                ..Bounds::of_pair(scalar, index.scalar().size())
            },
            Class::Complex => Bounds::of_basic(2 * scalar, scalar),
            _ => Bounds { external_size: predefined.external_width(), ..Bounds::of_basic(scalar, scalar) },
        }
    }

    const EMPTY: Bounds = Bounds { elements: 0, ..Bounds::of_basic(0, 1) };

    /// No data, and a mark for the lower or the `upper` bound alone.
    pub fn of_marker(upper: bool) -> Bounds {
        Bounds { marked: [!upper, upper], ..Bounds::EMPTY }
    }

    const fn of_basic(size: usize, alignment: usize) -> Bounds {
        let upper = size as isize;
        Bounds {
            size,
            external_size: size,
            elements: 1,
            lower: 0,
            upper,
            true_lower: 0,
            true_upper: upper,
            marked: [false; 2],
            alignment,
        }
    }

    /// A C struct of two numbers of these sizes.
    const fn of_pair(value: usize, index: usize) -> Bounds {
        let end = value.next_multiple_of(index) + index;
        let alignment = if value > index { value } else { index };
        let upper = end.next_multiple_of(alignment) as isize;
        Bounds { size: value + index, elements: 2, upper, ..Bounds::of_basic(end, alignment) }
    }

    /// The bounds of a derived type, or `None` on overflow. Array types have those of their equivalent.
    pub fn of(constructor: &Constructor, equivalent: Option<&Datatype>) -> Option<Bounds> {
        let of = |datatype: &Datatype| datatype.node().bounds;
        let block = |len, displacement, element: &Datatype| {
            of(element).repeated(len, element.extent())?.shifted(displacement)
        };
        let unpadded = match constructor {
            Constructor::Contiguous { count, element } => block(*count, 0, element)?,
            Constructor::Vector { count: 0, .. } => Bounds::EMPTY,
            Constructor::Vector { count, block: len, stride, unit, element } => {
                let stride = if *count > 1 { unit.bytes(*stride, element)? } else { 0 };
                block(*len, 0, element)?.repeated(*count, stride)?
            }
            Constructor::Indexed { blocks, displacements, unit, element } => {
                blocks.iter().zip(displacements).try_fold(Bounds::EMPTY, |all, (&len, &at)| {
                    all.joined(block(len, unit.bytes(at, element)?, element)?)
                })?
            }
            Constructor::IndexedBlock { block: len, displacements, unit, element } => {
                displacements.iter().try_fold(Bounds::EMPTY, |all, &at| {
                    all.joined(block(*len, unit.bytes(at, element)?, element)?)
                })?
            }
            Constructor::Struct(fields) => fields.iter().try_fold(Bounds::EMPTY, |all, field| {
                all.joined(block(field.count, field.offset, &field.datatype)?)
            })?,
            Constructor::Resized { lower_bound, extent, element } => Bounds {
                lower: *lower_bound,
                upper: lower_bound.checked_add(*extent)?,
                marked: [true; 2],
                ..of(element)
            },
            _ => of(equivalent?),
        };
        unpadded.padded()
    }

    #[inline]
    pub fn extent(&self) -> isize {
        self.upper - self.lower
    }

    /// The memory that `count` elements touch, or `None` on overflow.
    pub fn span(&self, count: usize) -> Option<Span> {
        let all = self.repeated(count, self.extent())?;
        Some(Span { offset: all.true_lower, len: all.true_upper.checked_sub(all.true_lower)? as usize })
    }

    fn is_empty(&self) -> bool {
        self.size == 0 && self.marked == [false; 2]
    }

    fn shifted(self, by: isize) -> Option<Bounds> {
        self.stretched(by, by)
    }

    fn stretched(mut self, lower: isize, upper: isize) -> Option<Bounds> {
        if !self.is_empty() {
            self.lower = self.lower.checked_add(lower)?;
            self.upper = self.upper.checked_add(upper)?;
        }
        if self.size > 0 {
            self.true_lower = self.true_lower.checked_add(lower)?;
            self.true_upper = self.true_upper.checked_add(upper)?;
        }
        Some(self)
    }

    fn repeated(self, count: usize, stride: isize) -> Option<Bounds> {
        if count == 0 || self.is_empty() {
            return Some(Bounds::EMPTY);
        }
        let last = isize::try_from(count - 1).ok()?.checked_mul(stride)?;
        let size = self.size.checked_mul(count)?;
        Some(Bounds {
            size,
            external_size: self.external_size * count,
            elements: self.elements * count,
            ..self.stretched(last.min(0), last.max(0))?
        })
    }

    fn joined(self, next: Bounds) -> Option<Bounds> {
        let rank = |bounds: &Bounds, side: usize| (bounds.marked[side], !bounds.is_empty());
        let by_rank = |side| match rank(&self, side).cmp(&rank(&next, side)) {
            std::cmp::Ordering::Less => (next.lower, next.upper),
            std::cmp::Ordering::Greater => (self.lower, self.upper),
            std::cmp::Ordering::Equal => (self.lower.min(next.lower), self.upper.max(next.upper)),
        };
        let (lower, upper) = (by_rank(0).0, by_rank(1).1);
        let (true_lower, true_upper) = match (self.size, next.size) {
            (0, _) => (next.true_lower, next.true_upper),
            (_, 0) => (self.true_lower, self.true_upper),
            _ => (self.true_lower.min(next.true_lower), self.true_upper.max(next.true_upper)),
        };
        Some(Bounds {
            size: self.size.checked_add(next.size)?,
            external_size: self.external_size + next.external_size,
            elements: self.elements + next.elements,
            lower,
            upper,
            true_lower,
            true_upper,
            marked: [0, 1].map(|side| self.marked[side] || next.marked[side]),
            alignment: self.alignment.max(next.alignment),
        })
    }

    /// Rounds the extent up to the strictest alignment inside, and establishes the type's invariant.
    fn padded(mut self) -> Option<Bounds> {
        let extent = self.upper.checked_sub(self.lower)?;
        if !self.marked[1] {
            let padded = isize::try_from((extent as usize).next_multiple_of(self.alignment)).ok()?;
            self.upper = self.lower.checked_add(padded)?;
        }
        self.true_upper.checked_sub(self.true_lower)?;
        isize::try_from(self.size).ok()?;
        Some(self)
    }
}
