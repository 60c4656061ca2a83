//! Subarrays and distributed arrays, spelt one dimension at a time with vectors and structs.

use super::constructor::{invalid, overflow};
use super::{Constructor, Datatype, Dimension, Distribution, Field, Order, Share};
use crate::error::Result;

/// Of `size` indices: `blocks` runs of `block`, `stride` apart from `start` on, then a run of `rest`.
struct Selection {
    size: usize,
    start: usize,
    blocks: usize,
    block: usize,
    stride: usize,
    rest: usize,
}

pub(super) fn subarray(dimensions: &[Dimension], order: Order, element: &Datatype) -> Result<Datatype> {
    let select = |(number, &Dimension { size, start, len }): (usize, &Dimension)| {
        if size == 0 || len > size || start > size - len {
            return Err(invalid(format!(
                "dimension {number} of a subarray takes {len} indices from {start} on, but the array has {size}"
            )));
        }
        Ok(Selection { size, start, blocks: 1, block: len, stride: 0, rest: 0 })
    };
    nest(dimensions.iter().enumerate().map(select).collect::<Result<_>>()?, order, element)
}

pub(super) fn distributed(
    rank: usize,
    shares: &[Share],
    order: Order,
    element: &Datatype,
) -> Result<Datatype> {
    let mut selections = Vec::new();
    let mut outer = rank;
    for (number, &Share { size, ranks, distribution, block }) in shares.iter().enumerate().rev() {
        let refuse = |why: &str| Err(invalid(format!("dimension {number} of a distributed array {why}")));
        if size == 0 || ranks == 0 {
            return refuse("needs at least one element and one rank");
        }
        let block = match distribution {
            Distribution::None => size,
            Distribution::Block => block.unwrap_or(size.div_ceil(ranks)),
            Distribution::Cyclic => block.unwrap_or(1),
        }
        .min(size);
        let stride = block.checked_mul(ranks).ok_or_else(overflow)?;
        if block == 0 || (distribution == Distribution::Block && stride < size) {
            return refuse(&format!("has {size} elements, too many for {ranks} blocks of {block}"));
        }
        let start = (outer % ranks * block).min(size);
        outer /= ranks;
        let (rounds, left) = ((size - start) / stride, (size - start) % stride);
        let (blocks, rest) = if left >= block { (rounds + 1, 0) } else { (rounds, left) };
        selections.push(Selection { size, start, blocks, block, stride, rest });
    }
    if outer > 0 {
        return Err(invalid(format!("rank {rank} is outside the distributed array's grid of ranks")));
    }
    selections.reverse();
    nest(selections, order, element)
}

fn nest(mut selections: Vec<Selection>, order: Order, element: &Datatype) -> Result<Datatype> {
    if selections.is_empty() {
        return Err(invalid("an array type needs at least one dimension".into()));
    }
    if order == Order::RowMajor {
        selections.reverse();
    }
    selections.iter().try_fold(element.clone(), |inner, selection| selection.of(inner))
}

impl Selection {
    fn of(&self, element: Datatype) -> Result<Datatype> {
        let signed = |index: usize| isize::try_from(index).map_err(|_| overflow());
        let extent = element.extent();
        let bytes = |index: usize| signed(index)?.checked_mul(extent).ok_or_else(overflow);
        let whole = Datatype::vector(self.blocks, self.block, signed(self.stride)?, &element)?;
        let mut fields = vec![Field { offset: bytes(self.start)?, count: 1, datatype: whole }];
        if self.rest > 0 {
            let offset = bytes(self.start + self.blocks * self.stride)?;
            fields.push(Field { offset, count: self.rest, datatype: element });
        }
        Datatype::new(Constructor::Struct(fields))?.resized(0, bytes(self.size)?)
    }
}
