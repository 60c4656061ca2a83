//! Every kernel against arithmetic done one value at a time.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::number::Sum;
use super::wide::{Half, Quad};
use super::{Located, Op, loops};
use crate::datatype::Element;
use crate::{Datatype, ErrorClass};

/// All three ways to alias the result, on misaligned buffers with a guard byte at each end.
fn combine(op: &Op, datatype: &Datatype, a: &[u8], b: &[u8]) -> Vec<u8> {
    let (kernel, count) = (op.kernel(datatype).unwrap(), a.len() / datatype.extent() as usize);
    let results = [0, 1, 2].map(|target| {
        let mut buffers = [a, b, b].map(|bytes| [&[0xAA], bytes, &[0xAA]].concat());
        let starts = buffers.each_mut().map(|buffer| buffer.as_mut_ptr().wrapping_add(1));
        // SAFETY: each buffer holds `count` elements.
        unsafe { kernel.combine(starts[0], starts[1], starts[target], count) };
        assert_eq!((buffers[target][0], buffers[target][a.len() + 1]), (0xAA, 0xAA));
        buffers[target][1..=a.len()].to_vec()
    });
    assert!(results[0] == results[1] && results[1] == results[2], "{op:?} on {datatype:?}");
    results[0].clone()
}

macro_rules! check {
    ($number:ty, $bytes:expr, $($op:ident: $expected:expr),+) => {{
        const SIZE: usize = size_of::<$number>();
        let (a, b): (Vec<u8>, Vec<u8>) = $bytes[..$bytes.len() / SIZE * SIZE].iter().copied().unzip();
        let number = |bytes: &[u8]| <$number>::from_ne_bytes(bytes.try_into().unwrap());
        $(
            let expected: fn($number, $number) -> $number = $expected;
            let pairs = a.chunks(SIZE).zip(b.chunks(SIZE));
            let expected: Vec<u8> = pairs.flat_map(|(a, b)| expected(number(a), number(b)).to_ne_bytes()).collect();
            assert_eq!(combine(&Op::$op, <$number>::datatype(), &a, &b), expected, stringify!($op, $number));
        )+
    }};
}

fn operands() -> impl Strategy<Value = Vec<(u8, u8)>> {
    // Many zeros and ones, for false values and for NaNs.
    let byte = || prop_oneof![Just(0_u8), Just(0xff), any::<u8>()];
    prop::collection::vec((byte(), byte()), 0..600)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn integers_wrap_and_compare_by_sign(bytes in operands()) {
        macro_rules! each {
            ($($integer:ty)*) => {$(
                check!($integer, bytes, SUM: |a, b| a.wrapping_add(b), PROD: |a, b| a.wrapping_mul(b));
                check!($integer, bytes, MIN: Ord::min, MAX: Ord::max);
                check!($integer, bytes, BAND: |a, b| a & b, BOR: |a, b| a | b, BXOR: |a, b| a ^ b);
            )*};
        }
        macro_rules! logical {
            ($($integer:ty)*) => {$(
                check!($integer, bytes, LAND: |a, b| (a != 0 && b != 0).into(), LOR: |a, b| (a | b != 0).into());
                check!($integer, bytes, LXOR: |a, b| ((a != 0) != (b != 0)).into());
            )*};
        }
        each!(i8 i16 i32 i64 i128 u8 u16 u32 u64);
        logical!(i8 u16 i32 u64);
    }

    #[test]
    fn reals_have_the_same_bits_in_every_lane(bytes in operands()) {
        macro_rules! each {
            ($($real:ty)*) => {$(
                check!($real, bytes, SUM: |a, b| if a.is_nan() { a } else { a + b });
                check!($real, bytes, PROD: |a, b| if a.is_nan() { a } else { a * b });
                check!($real, bytes, MIN: |a, b| if a < b { a } else { b }, MAX: |a, b| if a > b { a } else { b });
            )*};
        }
        each!(f32 f64);
    }

    #[test]
    fn the_baseline_loop_agrees_with_the_one_chosen(bytes in operands()) {
        let (a, b): (Vec<u8>, Vec<u8>) = bytes[..bytes.len() / 4 * 4].iter().copied().unzip();
        let mut out = vec![0; a.len()];
        // SAFETY: each buffer holds that many floats.
        unsafe { loops::baseline::<f32, Sum, 16>(a.as_ptr(), b.as_ptr(), out.as_mut_ptr(), a.len() / 4) };
        prop_assert_eq!(out, combine(&Op::SUM, &Datatype::FLOAT, &a, &b));
    }

    #[cfg(target_arch = "x86_64")]
    #[test]
    fn the_x87_unit_agrees_with_software(a: (bool, u8, u64), b: (bool, u8, u64)) {
        use super::number::{Number, Real};
        use super::wide::{LongDouble, SoftwareX87};
        let bits = |(negative, exponent, fraction): (bool, u8, u64)| {
            u128::from(negative) << 79 | (0x3ff0 + u128::from(exponent % 32)) << 64 | u128::from(fraction | 1 << 63)
        };
        let hard = [a, b].map(|number| LongDouble(std::mem::MaybeUninit::new(bits(number))));
        let soft = [a, b].map(|number| SoftwareX87(bits(number)));
        let results = [hard[0].add(hard[1]), hard[0].subtract(hard[1]), hard[0].multiply(hard[1])];
        let expected = [soft[0].add(soft[1]).0, soft[0].subtract(soft[1]).0, soft[0].multiply(soft[1]).0];
        // SAFETY: a result's padding is zeros.
        prop_assert_eq!(results.map(|result| unsafe { result.0.assume_init() }), expected);
        prop_assert_eq!(hard[0].less(hard[1]), soft[0].less(soft[1]));
    }
}

#[test]
fn complex_numbers_multiply_as_such_in_every_width() {
    // 1, 2, 3, 4, -5 and 10: (1 + 2i)(3 + 4i) = -5 + 10i.
    let half =
        [0x3c00, 0x4000, 0x4200, 0x4400, 0xc500, 0x4900].map(|bits| Half(bits).0.to_ne_bytes().to_vec());
    let quad = [0x3fff0, 0x40000, 0x40008, 0x40010, 0xc0014, 0x40024]
        .map(|top| Quad(top << 108).0.to_ne_bytes().to_vec());
    let single = [1_f32, 2., 3., 4., -5., 10.].map(|value| value.to_ne_bytes().to_vec());
    let double = [1_f64, 2., 3., 4., -5., 10.].map(|value| value.to_ne_bytes().to_vec());
    let types = [Datatype::COMPLEX4, Datatype::COMPLEX32, Datatype::COMPLEX, Datatype::C_DOUBLE_COMPLEX];
    for (datatype, parts) in types.iter().zip([half, quad, single, double]) {
        let [a, b, product] = [0, 2, 4].map(|at| parts[at..at + 2].concat().repeat(21));
        assert_eq!(combine(&Op::PROD, datatype, &a, &b), product, "{datatype:?}");
    }
}

#[test]
fn a_tie_goes_to_the_lower_index() {
    let located = |pairs: [(f64, i32); 4]| pairs.map(|(value, index)| Located { value, index });
    let (input, inout) = (located([(1., 9), (2., -1), (2., 5), (3., 9)]), located([(2., 4); 4]));
    for (op, expected) in [
        (Op::MINLOC, [(1., 9), (2., -1), (2., 4), (2., 4)]),
        (Op::MAXLOC, [(2., 4), (2., -1), (2., 4), (3., 9)]),
    ] {
        let mut inout = inout;
        op.apply(&input, &mut inout).unwrap();
        assert_eq!(inout, located(expected));
    }
}

#[test]
fn an_ordered_operation_keeps_its_operands_in_order_past_the_scratch_size() {
    let op = Op::ordered(|a: u16, b: u16| a.wrapping_sub(b));
    let (a, b) = (9_u16.to_ne_bytes().repeat(100_000), 2_u16.to_ne_bytes().repeat(100_000));
    assert_eq!(combine(&op, u16::datatype(), &a, &b), 7_u16.to_ne_bytes().repeat(100_000));
    assert!(!op.is_commutative());
}

#[test]
fn a_closure_leaves_the_gaps_of_its_type_alone() {
    let op = Op::ordered(|a: Located<i16>, b: Located<i16>| Located { value: a.value, index: b.index });
    let (a, b) = ([1, 1, 7, 7, 2, 2, 2, 2].repeat(10_000), [3, 3, 7, 7, 4, 4, 4, 4].repeat(10_000));
    assert_eq!(combine(&op, &Datatype::SHORT_INT, &a, &b), [1, 1, 7, 7, 4, 4, 4, 4].repeat(10_000));
}

#[test]
fn arrays_reduce_value_by_value() {
    let mut sums = [[1.0, 2.0], [3.0, 4.0]];
    Op::SUM.apply(&[[10.0, 20.0], [30.0, 40.0]], &mut sums).unwrap();
    assert_eq!(sums, [[11.0, 22.0], [33.0, 44.0]]);
}

#[test]
fn undefined_pairs_are_refused() {
    let derived = Datatype::contiguous(2, &Datatype::INT).unwrap();
    derived.commit();
    for (op, datatype) in [
        (Op::SUM, Datatype::BYTE),
        (Op::SUM, Datatype::C_BOOL),
        (Op::SUM, Datatype::TWO_INT),
        (Op::SUM, derived),
        (Op::MAX, Datatype::COMPLEX),
        (Op::BAND, Datatype::DOUBLE),
        (Op::LAND, Datatype::FLOAT),
        (Op::BOR, Datatype::PACKED),
        (Op::MINLOC, Datatype::INT),
        (Op::commutative(f32::max), Datatype::DOUBLE),
    ] {
        assert_eq!(
            op.kernel(&datatype).err().map(|error| error.class()),
            Some(ErrorClass::Op),
            "{op:?} {datatype:?}"
        );
    }
}
