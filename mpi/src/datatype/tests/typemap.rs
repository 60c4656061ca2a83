//! The standard's definition of each constructor, one entry for each basic value.

use crate::datatype::{Constructor, Datatype, Distribution, Field, Order, Predefined, Unit};

#[derive(Default)]
pub struct TypeMap {
    pub entries: Vec<(Predefined, isize)>,
    pub lower: isize,
    upper: isize,
    marked: bool,
}

impl TypeMap {
    pub fn extent(&self) -> isize {
        self.upper - self.lower
    }

    pub fn of(datatype: &Datatype) -> TypeMap {
        if let Some((value, index)) = datatype.pair() {
            return TypeMap::of_fields(&Field::pair(value, index));
        }
        let constructor = datatype.constructor();
        let inner = constructor.element().map(TypeMap::of).unwrap_or_default();
        let blocks = |unit: Unit, blocks: Vec<(usize, isize)>| {
            let unit = if unit == Unit::Bytes { 1 } else { inner.extent() };
            let copies = blocks.iter().flat_map(|&(len, at)| (0..len as isize).map(move |index| (at, index)));
            TypeMap::join(copies.map(|(at, index)| (&inner, at * unit + index * inner.extent())).collect())
        };
        let array = |sizes: Vec<usize>, order: Order, taken: &dyn Fn(usize, usize) -> bool| {
            let total: usize = sizes.iter().product();
            let is_taken = |mut position: usize| {
                (0..sizes.len()).all(|step| {
                    let dimension = if order == Order::ColumnMajor { step } else { sizes.len() - 1 - step };
                    let index = position % sizes[dimension];
                    position /= sizes[dimension];
                    taken(dimension, index)
                })
            };
            let chosen =
                (0..total).filter(|&position| is_taken(position)).map(|position| (1, position as isize));
            blocks(Unit::Elements, chosen.collect()).resized(0, total as isize * inner.extent())
        };
        match constructor {
            Constructor::Predefined(basic) => {
                TypeMap { entries: vec![(*basic, 0)], upper: basic.size() as isize, ..TypeMap::default() }
            }
            Constructor::Duplicate(_) => inner,
            Constructor::Resized { lower_bound, extent, .. } => inner.resized(*lower_bound, *extent),
            Constructor::Contiguous { count, .. } => blocks(Unit::Bytes, vec![(*count, 0)]),
            Constructor::Vector { count, block, stride, unit, .. } => {
                blocks(*unit, (0..*count as isize).map(|index| (*block, index * stride)).collect())
            }
            Constructor::Indexed { blocks: lens, displacements, unit, .. } => {
                blocks(*unit, lens.iter().copied().zip(displacements.iter().copied()).collect())
            }
            Constructor::IndexedBlock { block, displacements, unit, .. } => {
                blocks(*unit, displacements.iter().map(|&at| (*block, at)).collect())
            }
            Constructor::Struct(fields) => TypeMap::of_fields(fields),
            Constructor::Subarray { dimensions, order, .. } => array(
                dimensions.iter().map(|dimension| dimension.size).collect(),
                *order,
                &|number, index| {
                    (dimensions[number].start..dimensions[number].start + dimensions[number].len)
                        .contains(&index)
                },
            ),
            Constructor::DistributedArray { rank, shares, order, .. } => {
                array(shares.iter().map(|share| share.size).collect(), *order, &|number, index| {
                    let share = shares[number];
                    let later: usize = shares[number + 1..].iter().map(|share| share.ranks).product();
                    let block = match share.distribution {
                        Distribution::None => share.size,
                        Distribution::Block => share.block.unwrap_or(share.size.div_ceil(share.ranks)),
                        Distribution::Cyclic => share.block.unwrap_or(1),
                    };
                    index / block % share.ranks == rank / later % share.ranks
                })
            }
            other => unreachable!("{other:?} is never generated"),
        }
    }

    fn of_fields(fields: &[Field]) -> TypeMap {
        let maps: Vec<_> = fields.iter().map(|field| TypeMap::of(&field.datatype)).collect();
        let copies = fields.iter().zip(&maps).flat_map(|(field, map)| {
            (0..field.count as isize).map(move |index| (map, field.offset + index * map.extent()))
        });
        TypeMap::join(copies.collect())
    }

    fn resized(self, lower: isize, extent: isize) -> TypeMap {
        TypeMap { lower, upper: lower + extent, marked: true, ..self }
    }

    fn join(copies: Vec<(&TypeMap, isize)>) -> TypeMap {
        let entries =
            copies.iter().flat_map(|(map, at)| map.entries.iter().map(move |entry| (entry.0, entry.1 + at)));
        let entries: Vec<_> = entries.collect();
        let marked = copies.iter().any(|(map, _)| map.marked);
        let bounding =
            copies.iter().filter(|(map, _)| if marked { map.marked } else { !map.entries.is_empty() });
        let lower = bounding.clone().map(|(map, at)| map.lower + at).min().unwrap_or(0);
        let mut upper = bounding.map(|(map, at)| map.upper + at).max().unwrap_or(0);
        let alignment = entries.iter().map(|entry| entry.0.scalar().size()).max().unwrap_or(1);
        while !marked && (upper - lower) % alignment as isize != 0 {
            upper += 1;
        }
        TypeMap { entries, lower, upper, marked }
    }
}
