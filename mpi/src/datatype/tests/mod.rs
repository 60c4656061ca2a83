//! Compiled types against their slow twin, a plain list of every basic value.

mod cases;
mod generate;
mod typemap;

use std::mem::MaybeUninit;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Datatype;
use typemap::TypeMap;

/// Where each packed byte of `count` elements lies, in memory that starts at their span.
fn places(datatype: &Datatype, count: usize) -> (Vec<usize>, isize, usize) {
    let (map, span) = (TypeMap::of(datatype), datatype.span(count).unwrap());
    let mut places = Vec::new();
    for element in 0..count as isize {
        for &(basic, at) in &map.entries {
            let first = usize::try_from(element * map.extent() + at - span.offset).unwrap();
            places.extend(first..first + basic.size());
        }
    }
    assert_eq!(places.iter().min().unwrap_or(&0), &0);
    assert_eq!(places.iter().max().map_or(0, |last| last + 1), span.len);
    (places, span.offset, span.len)
}

fn noise(len: usize) -> Vec<u8> {
    (0..len as u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 17) as u8).collect()
}

/// Splits `0..len` into pieces of these lengths in turn, last piece first.
fn pieces(len: usize, lengths: &[usize]) -> Vec<std::ops::Range<usize>> {
    let mut start = 0;
    let piece = |length: &usize| {
        let piece = start..len.min(start + length);
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    };
    let mut pieces: Vec<_> = lengths.iter().cycle().map_while(piece).collect();
    pieces.reverse();
    pieces
}

fn counts() -> impl Strategy<Value = usize> {
    prop_oneof![4 => 0..6_usize, 1 => 60..140_usize]
}

fn piece_lengths() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(prop_oneof![1..20_usize, 20..400_usize, Just(1 << 20)], 1..4)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn bounds_are_the_type_maps(datatype in generate::datatype()) {
        let map = TypeMap::of(&datatype);
        prop_assert_eq!(datatype.size(), map.entries.iter().map(|entry| entry.0.size()).sum::<usize>());
        prop_assert_eq!((datatype.lower_bound(), datatype.extent()), (map.lower, map.extent()));
        let (_, offset, len) = places(&datatype, 1);
        prop_assert_eq!(datatype.true_span(), super::Span { offset, len });
        let external = map.entries.iter().map(|entry| entry.0.datatype().external_size(1).unwrap());
        prop_assert_eq!(datatype.external_size(1).unwrap(), external.sum::<usize>());
    }

    #[test]
    fn packing_in_any_pieces_follows_the_type_map(
        datatype in generate::datatype(), count in counts(), lengths in piece_lengths(),
    ) {
        datatype.commit();
        let (places, offset, len) = places(&datatype, count);
        let memory = noise(len);
        let buffer = datatype.buffer(memory.as_ptr().wrapping_offset(-offset), count).unwrap();
        prop_assert_eq!(buffer.len(), places.len());
        for piece in pieces(places.len(), &lengths) {
            let mut out = vec![MaybeUninit::new(0xAA); piece.len() + 2];
            // SAFETY: the memory is the elements' whole span, and `out` began initialised.
            let out = unsafe {
                buffer.read(piece.start, &mut out[1..=piece.len()]);
                out.assume_init_ref()
            };
            let expected: Vec<u8> = places[piece].iter().map(|&place| memory[place]).collect();
            prop_assert_eq!(out, [&[0xAA], &expected[..], &[0xAA]].concat());
        }
    }

    #[test]
    fn unpacking_in_any_pieces_writes_the_type_map_and_nothing_else(
        datatype in generate::datatype(), count in counts(), lengths in piece_lengths(),
    ) {
        datatype.commit();
        let (places, offset, len) = places(&datatype, count);
        // Bytes depend on their place alone, so that entries which overlap agree.
        let (source, mut memory, mut expected) = (noise(len), vec![0xAA; len + 2], vec![0xAA; len + 2]);
        let buffer = datatype.buffer(memory.as_mut_ptr().wrapping_offset(1 - offset), count).unwrap();
        for piece in pieces(places.len(), &lengths).into_iter().step_by(2) {
            let bytes: Vec<u8> = places[piece.clone()].iter().map(|&place| source[place]).collect();
            // SAFETY: the memory covers the elements' whole span.
            unsafe { buffer.write(piece.start, &bytes) };
            places[piece].iter().for_each(|&place| expected[place + 1] = source[place]);
        }
        prop_assert_eq!(memory, expected);
    }

    #[test]
    fn values_are_counted_in_every_prefix(datatype in generate::datatype()) {
        let (entries, mut bytes) = (TypeMap::of(&datatype).entries, 0);
        for (values, (basic, _)) in entries.iter().chain(&entries).enumerate().take(300) {
            prop_assert_eq!(datatype.values_in(bytes), Some(values));
            prop_assert_eq!(datatype.size_of_values(values), Some(bytes));
            prop_assert!(basic.size() == 1 || datatype.values_in(bytes + 1).is_none());
            bytes += basic.size();
        }
    }
}
