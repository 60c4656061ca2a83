//! What files need of a type: its copies laid end to end, its values in order, and its form in another
//! representation.

use std::ops::Range;

use headway_engine::window::Shape;

use super::{Class, Constructor, Datatype, Field, Predefined};
use crate::error::Result;

impl Datatype {
    /// Visits the runs of the packed bytes in `range`, which is not empty, until `visit` says `false`.
    pub(crate) fn for_runs(&self, range: Range<usize>, visit: &mut dyn FnMut(isize, usize) -> bool) {
        if self.is_contiguous() {
            visit(self.true_span().offset + range.start as isize, range.len());
        } else {
            self.compiled().runs(range, visit);
        }
    }

    /// Visits the basic values of `count` elements in runs of one type, and tells whether `visit` wants more.
    pub(crate) fn for_values(&self, count: usize, visit: &mut dyn FnMut(Predefined, usize) -> bool) -> bool {
        match self.uniform().filter(|basic| !matches!(basic.class(), Class::Pair(..))) {
            _ if count == 0 || self.size() == 0 => true,
            Some(basic) => visit(basic, count * (self.size() / basic.size())),
            None => (0..count).all(|_| {
                let mut goes_on = true;
                self.for_parts(|count, part| {
                    goes_on = part.for_values(count, visit);
                    goes_on
                });
                goes_on
            }),
        }
    }

    /// Whether the bytes of `count` elements lie at ever higher addresses.
    pub(crate) fn ascends(&self, count: usize) -> bool {
        if count == 0 || self.size() == 0 {
            return true;
        }
        let mut end = isize::MIN;
        // Whether a block begins after the one before it has ended.
        let mut follows = |offset: Option<isize>, count: usize, element: &Datatype| {
            let Some((offset, span)) = offset.zip(element.span(count).ok()).filter(|it| it.1.len > 0) else {
                return true;
            };
            let start = offset + span.offset;
            element.repeats_in_order(count) && std::mem::replace(&mut end, start + span.len as isize) <= start
        };
        self.repeats_in_order(count)
            && match (&self.node().equivalent, self.constructor()) {
                (Some(same), _) => same.ascends(1),
                (_, Constructor::Struct(fields)) => fields.iter().all(|Field { offset, count, datatype }| {
                    follows(Some(*offset), *count, datatype) && datatype.ascends(1.min(*count))
                }),
                (_, Constructor::Contiguous { count, element }) => element.ascends(*count),
                (_, Constructor::Vector { count, block, stride, unit, element }) => {
                    let starts = [Some(0), unit.bytes(*stride, element)];
                    element.ascends(1)
                        && starts.into_iter().take(*count).all(|at| follows(at, *block, element))
                }
                (_, Constructor::Indexed { blocks, displacements, unit, element }) => {
                    let mut blocks = blocks.iter().zip(displacements);
                    element.ascends(1)
                        && blocks.all(|(&len, &at)| follows(unit.bytes(at, element), len, element))
                }
                (_, Constructor::IndexedBlock { block, displacements, unit, element }) => {
                    element.ascends(1)
                        && displacements.iter().all(|&at| follows(unit.bytes(at, element), *block, element))
                }
                (_, other) => other.element().is_none_or(|element| element.ascends(1)),
            }
    }

    /// Whether each of `count` elements begins after the one before it has ended.
    pub(crate) fn repeats_in_order(&self, count: usize) -> bool {
        count <= 1 || self.extent() >= self.true_span().len as isize
    }

    /// The same type where each basic value is `width` unaligned bytes. Displacements in bytes stay as they are.
    pub(crate) fn stored_as(&self, width: &dyn Fn(Predefined) -> Result<usize>) -> Result<Datatype> {
        if let Some(basic) = self.predefined() {
            let len = match self.pair() {
                Some((value, index)) => width(value)?.saturating_add(width(index)?),
                None => width(basic)?,
            };
            return Datatype::contiguous(len, &Datatype::BYTE);
        }
        let mut constructor = self.constructor().clone();
        match &mut constructor {
            // This may be a marker of a bound, which its constructor does not show.
            Constructor::Struct(fields) if fields.is_empty() => return Ok(self.clone()),
            Constructor::Struct(fields) => {
                for field in fields {
                    field.datatype = field.datatype.stored_as(width)?;
                }
            }
            Constructor::Duplicate(element)
            | Constructor::Contiguous { element, .. }
            | Constructor::Vector { element, .. }
            | Constructor::Indexed { element, .. }
            | Constructor::IndexedBlock { element, .. }
            | Constructor::Subarray { element, .. }
            | Constructor::DistributedArray { element, .. }
            | Constructor::Resized { element, .. } => *element = element.stored_as(width)?,
            Constructor::Predefined(_) | Constructor::FortranKind { .. } => {
                return self.node().equivalent.as_ref().expect("a kind names a type").stored_as(width);
            }
        }
        Datatype::new(constructor)
    }
}
