//! An array with a stride in each dimension, which a program uses as if it were contiguous.

use std::ops::Range;

use headway_engine::window::Shape;

use super::{Constructor, Datatype, Field, Unit};
use crate::error::{Result, error, require_room};

/// Where the bytes of a Fortran array section lie, counted from its first element.
#[derive(Clone, Debug)]
pub struct Section {
    /// The length of each contiguous run.
    run: usize,
    /// How often the runs repeat and how many bytes apart, fastest dimension first.
    repeats: Vec<(usize, isize)>,
}

impl Section {
    /// The section with these lengths and strides in bytes, fastest dimension first. It must not be empty.
    pub fn new(element_len: usize, dimensions: impl Iterator<Item = (usize, isize)>) -> Self {
        let mut section = Self { run: element_len, repeats: Vec::new() };
        for (len, stride) in dimensions.filter(|&(len, _)| len > 1) {
            if section.repeats.is_empty() && stride == section.run as isize {
                section.run *= len;
            } else {
                section.repeats.push((len, stride));
            }
        }
        section
    }

    /// The bytes in its elements.
    pub fn size(&self) -> usize {
        self.repeats.iter().fold(self.run, |size, (len, _)| size * len)
    }

    /// Visits `range` of the contiguous array, with each run's place there, its true place and its length.
    pub fn runs(&self, range: Range<usize>, mut visit: impl FnMut(usize, isize, usize)) {
        let mut start = range.start;
        while start < range.end {
            let (mut index, within) = (start / self.run, start % self.run);
            let mut offset = within as isize;
            for &(len, stride) in &self.repeats {
                offset += (index % len) as isize * stride;
                index /= len;
            }
            let len = (self.run - within).min(range.end - start);
            visit(start, offset, len);
            start += len;
        }
    }

    /// A new, committed type, of which one element is what `count` of `datatype` would be in the contiguous array.
    pub fn datatype(&self, count: usize, datatype: &Datatype) -> Result<Datatype> {
        let (span, len) = (datatype.span(count)?, datatype.packed_size(count)?);
        if span.offset < 0 || span.offset as usize + span.len > self.size() {
            return Err(error!(
                Count,
                "{count} of {datatype:?} reach outside an array section of {} bytes; pass a larger section",
                self.size()
            ));
        }
        let fields = match datatype.uniform().map(|value| value.datatype()) {
            _ if len == 0 => Vec::new(),
            _ if self.is_tiled_by(datatype) => self.first(count, datatype)?,
            Some(value) if span.offset == 0 && datatype.is_contiguous() && value.is_contiguous() => {
                let unit = if self.is_tiled_by(value) { value } else { &Datatype::BYTE };
                self.first(len / unit.size(), unit)?
            }
            _ => {
                let mut listing = Listing { section: self, whole: datatype, packed: 0, fields: Vec::new() };
                listing.add(count, datatype)?;
                listing.fields
            }
        };
        let laid = Datatype::new(Constructor::Struct(fields))?;
        laid.try_commit().map(|()| laid)
    }

    /// Whether each run holds a whole number of elements of `unit`.
    fn is_tiled_by(&self, unit: &Datatype) -> bool {
        let (span, extent) = (unit.true_span(), unit.extent());
        extent > 0
            && span.offset >= 0
            && span.offset + span.len as isize <= extent
            && self.run.is_multiple_of(extent as usize)
    }

    /// The first `count` of a `unit` that tiles the runs: whole planes, then whole rows, and so on.
    fn first(&self, mut count: usize, unit: &Datatype) -> Result<Vec<Field>> {
        // For each dimension, one step's type, the units in it and its stride.
        let mut steps = vec![(unit.clone(), 1, unit.extent())];
        let repeated = |count, (element, _, stride): &(Datatype, usize, isize)| {
            Datatype::new(Constructor::Vector {
                count,
                block: 1,
                stride: *stride,
                unit: Unit::Bytes,
                element: element.clone(),
            })
        };
        let mut len = self.run / unit.extent() as usize;
        for &(next_len, stride) in &self.repeats {
            let below = &steps[steps.len() - 1];
            steps.push((repeated(len, below)?, below.1 * len, stride));
            len = next_len;
        }
        let (mut fields, mut offset) = (Vec::new(), 0);
        for step in steps.iter().rev() {
            let whole = count / step.1;
            if whole > 0 {
                fields.push(Field { offset, count: 1, datatype: repeated(whole, step)? });
            }
            offset += whole as isize * step.2;
            count %= step.1;
        }
        Ok(fields)
    }
}

/// The runs of a type that does not fit a section's own, one by one.
struct Listing<'a> {
    section: &'a Section,
    whole: &'a Datatype,
    /// How many bytes of the message are listed.
    packed: usize,
    fields: Vec<Field>,
}

impl Listing<'_> {
    /// Lists the next `count` of `part`, under the types of their values wherever no gap cuts through one.
    fn add(&mut self, count: usize, part: &Datatype) -> Result {
        let mut result = Ok(());
        let Some(value) = part.uniform().map(|value| value.datatype()).filter(|value| value.is_contiguous())
        else {
            for _ in 0..count {
                part.for_parts(|count, part| {
                    result = self.add(count, part);
                    result.is_ok()
                });
                result.clone()?;
            }
            return Ok(());
        };
        let range = self.packed..self.packed + count * part.size();
        self.packed = range.end;
        self.whole.compiled().runs(range, &mut |start, len| {
            self.section.runs(start as usize..start as usize + len, |_, offset, len| {
                if result.is_ok() && self.fields.len() == self.fields.capacity() {
                    result = require_room(2 * size_of_val(&self.fields[..]), "describe the array section");
                }
                if result.is_ok() {
                    let unit = if len.is_multiple_of(value.size()) { value } else { &Datatype::BYTE };
                    self.fields.push(Field { offset, count: len / unit.size(), datatype: unit.clone() });
                }
            });
            result.is_ok()
        });
        result
    }
}
