//! Random nested types, with empty, overlapping, backward and touching blocks all likely.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::datatype::{
    Constructor, Datatype, Dimension, Distribution, Field, Order, Predefined, Share, Unit,
};

pub fn datatype() -> impl Strategy<Value = Datatype> {
    let named = select(Predefined::ALL).prop_map(|named| named.datatype().clone());
    let bytes = (1..150_usize).prop_map(|len| Datatype::contiguous(len, &Datatype::BYTE).unwrap());
    let leaf = prop_oneof![3 => named, 1 => Just(Datatype::BYTE), 1 => bytes];
    leaf.prop_recursive(4, 24, 3, |inner| {
        let derived = constructor(inner).prop_map(|constructor| Datatype::new(constructor).unwrap());
        derived.prop_filter("small enough to list", |made| made.size() < 3000 && made.extent().abs() < 20_000)
    })
}

fn constructor(inner: BoxedStrategy<Datatype>) -> impl Strategy<Value = Constructor> {
    let unit = select(&[Unit::Elements, Unit::Bytes][..]);
    let order = select(&[Order::RowMajor, Order::ColumnMajor][..]);
    let (len, place) = (0..5_usize, -6..12_isize);
    let field = (-2..8_isize, len.clone(), inner.clone()).prop_map(|(at, count, datatype)| Field {
        offset: at * 4,
        count,
        datatype,
    });
    prop_oneof![
        inner.clone().prop_map(Constructor::Duplicate),
        (len.clone(), inner.clone()).prop_map(|(count, element)| Constructor::Contiguous { count, element }),
        (0..9_usize, len.clone(), place.clone(), unit.clone(), inner.clone()).prop_map(
            |(count, block, stride, unit, element)| Constructor::Vector {
                count,
                block,
                stride,
                unit,
                element
            }
        ),
        (vec((len.clone(), place.clone()), 0..6), unit.clone(), inner.clone()).prop_map(
            |(list, unit, element)| {
                let (blocks, displacements) = list.into_iter().unzip();
                Constructor::Indexed { blocks, displacements, unit, element }
            }
        ),
        (len, vec(place.clone(), 0..6), unit, inner.clone()).prop_map(
            |(block, displacements, unit, element)| {
                Constructor::IndexedBlock { block, displacements, unit, element }
            }
        ),
        vec(field, 0..4).prop_map(Constructor::Struct),
        (place, -16..48_isize, inner.clone())
            .prop_map(|(lower_bound, extent, element)| Constructor::Resized { lower_bound, extent, element }),
        (vec(dimension(), 1..4), order.clone(), inner.clone())
            .prop_map(|(dimensions, order, element)| Constructor::Subarray { dimensions, order, element }),
        (0..64_usize, vec(share(), 1..3), order, inner).prop_map(|(rank, shares, order, element)| {
            let rank = rank % shares.iter().map(|share| share.ranks).product::<usize>();
            Constructor::DistributedArray { rank, shares, order, element }
        }),
    ]
}

fn dimension() -> impl Strategy<Value = Dimension> {
    (0..2_usize, 1..4_usize, 0..2_usize).prop_map(|(start, len, after)| Dimension {
        size: start + len + after,
        start,
        len,
    })
}

fn share() -> impl Strategy<Value = Share> {
    let distribution = select(&[Distribution::None, Distribution::Block, Distribution::Cyclic][..]);
    (1..12_usize, 1..4_usize, distribution, prop::option::of(1..4_usize)).prop_map(
        |(size, ranks, distribution, block)| {
            let least = if distribution == Distribution::Block { size.div_ceil(ranks) - 1 } else { 0 };
            Share { size, ranks, distribution, block: block.map(|block| least + block) }
        },
    )
}
