//! A type's signature: its basic values in order, with the displacements forgotten.

use super::{Class, Constructor, Datatype, Predefined};

impl Datatype {
    /// Visits the types that one element is a sequence of, each with its count, until `visit` says
    /// `false`. Parts with no data are left out, and a basic type has no parts.
    pub(super) fn for_parts(&self, mut visit: impl FnMut(usize, &Datatype) -> bool) {
        let mut part = |count: usize, part: &Datatype| count == 0 || part.size() == 0 || visit(count, part);
        match (self.pair(), self.constructor()) {
            (Some((value, index)), _) => _ = part(1, value.datatype()) && part(1, index.datatype()),
            (_, Constructor::Struct(fields)) => {
                _ = fields.iter().all(|field| part(field.count, &field.datatype))
            }

            (_, other) => {
                if let Some(element) = other.element().or(self.node().equivalent.as_ref()) {
                    part(self.size().checked_div(element.size()).unwrap_or(0), element);
                }
            }
        }
    }

    /// The value and index types, if this is a pair of them.
    pub(super) fn pair(&self) -> Option<(Predefined, Predefined)> {
        match self.predefined()?.class() {
            Class::Pair(value, index) => Some((value, index)),
            _ => None,
        }
    }

    /// How many elements a message of `bytes` holds, or `None` if it ends inside one.
    #[inline]
    pub fn count_in(&self, bytes: usize) -> Option<usize> {
        match self.size() {
            0 => (bytes == 0).then_some(0),
            size => bytes.is_multiple_of(size).then(|| bytes / size),
        }
    }

    /// How many basic values a message of `bytes` holds, or `None` if it ends inside one.
    pub fn values_in(&self, bytes: usize) -> Option<usize> {
        self.convert(bytes, |datatype| (datatype.size(), datatype.node().bounds.elements))
    }

    /// The bytes in a message of `values` basic values, or `None` if there can be no such message.
    pub fn size_of_values(&self, values: usize) -> Option<usize> {
        self.convert(values, |datatype| (datatype.node().bounds.elements, datatype.size()))
    }

    /// Measures the start of a message in another unit. `measure` gives an element in the old and the new.
    fn convert(&self, amount: usize, measure: fn(&Datatype) -> (usize, usize)) -> Option<usize> {
        let (old, new) = measure(self);
        if old == 0 {
            return (amount == 0).then_some(0);
        }
        let (mut total, mut left) = ((amount / old).checked_mul(new), amount % old);
        self.for_parts(|count, part| {
            let taken = left.min(count * measure(part).0);
            if taken > 0 {
                total = total.and_then(|total| total.checked_add(part.convert(taken, measure)?));
                left -= taken;
            }
            left > 0
        });
        total.filter(|_| left == 0)
    }
}
