//! Limits, and cases with known answers.

use crate::ErrorClass;
use crate::datatype::*;

fn class<T>(result: crate::Result<T>) -> Option<ErrorClass> {
    result.err().map(|error| error.class())
}

#[test]
fn overflow_is_refused_wherever_it_arises() {
    let huge = Datatype::contiguous(1 << 59, &Datatype::DOUBLE).unwrap();
    let far = |offset| Field { offset, count: 1, datatype: Datatype::INT };
    let dimension = Dimension { size: 1 << 32, start: 0, len: 1 };
    for refused in [
        Datatype::contiguous(2, &huge),
        Datatype::contiguous(usize::MAX, &Datatype::BYTE),
        Datatype::vector(2, 1, 0, &huge),
        Datatype::vector(2, 1, isize::MAX, &Datatype::INT),
        Datatype::vector(3, 1, isize::MIN / 2 - 1, &Datatype::BYTE),
        Datatype::INT.resized(isize::MAX, 1),
        Datatype::new(Constructor::Struct(vec![far(isize::MIN), far(0)])),
        Datatype::new(Constructor::Struct(vec![far(isize::MAX - 2)])),
        Datatype::subarray(&[dimension; 2], Order::RowMajor, &Datatype::BYTE),
    ] {
        assert_eq!(class(refused), Some(ErrorClass::Argument));
    }
    let sparse = Datatype::BYTE.resized(0, 1 << 61).unwrap();
    sparse.commit();
    assert_eq!(class(sparse.buffer(std::ptr::null(), 2)), None);
    assert_eq!(class(sparse.buffer(std::ptr::null(), 5)), Some(ErrorClass::Count));
    assert_eq!(class(Datatype::DOUBLE.buffer(std::ptr::null(), 1 << 60)), Some(ErrorClass::Count));
}

#[test]
fn the_deepest_type_works_on_a_default_stack_and_one_deeper_is_refused() {
    let nest = || {
        let byte = Field { offset: 0, count: 1, datatype: Datatype::BYTE };
        let wrap = |datatype| {
            Datatype::new(Constructor::Struct(vec![byte.clone(), Field { offset: 2, count: 1, datatype }]))
        };
        let deepest = (0..Datatype::MAX_DEPTH).fold(Datatype::BYTE, |inner, _| wrap(inner).unwrap());
        let memory: Vec<u8> = (0..=2 * Datatype::MAX_DEPTH).map(|at| at as u8).collect();
        let (view, mut packed) = (View::new(&memory, 1, &deepest).unwrap(), Vec::new());
        pack(&view, &mut packed);
        pack_external(&view, &mut packed);
        assert_eq!(packed, memory.iter().copied().step_by(2).collect::<Vec<_>>().repeat(2));
        assert_eq!(deepest.values_in(Datatype::MAX_DEPTH), Some(Datatype::MAX_DEPTH));
        assert_eq!(class(wrap(deepest)), Some(ErrorClass::Type));
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(nest).unwrap().join().unwrap();
}

/// Either type would need petabytes if commit listed its blocks.
#[test]
fn commit_follows_the_description_and_not_the_element_count() {
    let twice = |inner: Datatype| {
        let field = |offset| Field { offset, count: 1, datatype: inner.clone() };
        Datatype::new(Constructor::Struct(vec![field(0), field(inner.extent() + 1)])).unwrap()
    };
    let doubled = (0..50).fold(Datatype::BYTE, |inner, _| twice(inner));
    for datatype in [doubled, Datatype::vector(1 << 50, 1, 2, &Datatype::BYTE).unwrap()] {
        datatype.commit();
        assert_eq!(datatype.values_in((1 << 50) - 1), Some((1 << 50) - 1));
        let (tail, mut out) = ([7_u8, 0, 9], [std::mem::MaybeUninit::new(0); 2]);
        let buffer = datatype.buffer(tail.as_ptr().wrapping_offset(3 - datatype.extent()), 1).unwrap();
        // SAFETY: the last two packed bytes lie in `tail`, and `out` began initialised.
        let out = unsafe {
            buffer.read((1 << 50) - 2, &mut out);
            out.assume_init_ref()
        };
        assert_eq!(out, [7, 9]);
    }
}

#[test]
fn a_type_without_gaps_reaches_the_engine_as_plain_bytes() {
    let rows = [Dimension { size: 8, start: 2, len: 3 }, Dimension { size: 5, start: 0, len: 5 }];
    let rows = Datatype::subarray(&rows, Order::RowMajor, &Datatype::INT).unwrap();
    assert_eq!(class(rows.buffer(std::ptr::null(), 1)), Some(ErrorClass::Type));
    rows.commit();
    let start = |count| rows.buffer(std::ptr::null(), count).unwrap().start().map(<*mut u8>::addr);
    assert_eq!((start(1), start(2)), (Some(40), None));
    assert!(Datatype::vector(4, 3, 3, &Datatype::TWO_INT).unwrap().is_contiguous());
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Inner(u8, u32);
crate::element!(Inner { 0, 1 });

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Outer {
    flag: u8,
    inner: [Inner; 2],
    weight: u64,
}
crate::element!(Outer { flag, inner, weight });

#[test]
fn structs_travel_in_the_order_named_without_padding() {
    let sent = [Outer { flag: 1, inner: [Inner(2, 3), Inner(4, 5)], weight: 6 }; 5];
    let (mut packed, mut received) = (Vec::new(), [Outer::default(); 5]);
    pack(&sent, &mut packed);
    assert_eq!(packed, [1, 2, 3, 0, 0, 0, 4, 5, 0, 0, 0, 6, 0, 0, 0, 0, 0, 0, 0].repeat(5));
    assert_eq!(class(unpack(&packed[1..], &mut received)), Some(ErrorClass::Truncated));
    assert!(unpack(&packed, &mut received).unwrap().is_empty());
    assert_eq!(received, sent);
}

#[test]
fn views_stay_inside_their_slice_and_off_padding() {
    let every_other = |stride| Datatype::vector(3, 1, stride, &Datatype::INT).unwrap();
    assert_eq!(class(View::new(&[0; 4], 1, &every_other(2))), Some(ErrorClass::Buffer));
    assert_eq!(class(View::new(&[0; 9], 1, &every_other(-2))), Some(ErrorClass::Buffer));
    assert_eq!(class(View::new(&[Inner(0, 0); 9], 1, &every_other(2))), Some(ErrorClass::Type));
    let mut memory = [0; 5];
    unpack(&[0xff; 12], &mut ViewMut::new(&mut memory, 1, &every_other(2)).unwrap()).unwrap();
    assert_eq!(memory, [-1, 0, -1, 0, -1]);
}

#[test]
fn external32_has_the_standards_sizes_and_byte_order() {
    let minus_one_and_a_half = 0xbfff_8000_u128 << 96;
    let long_double = if cfg!(target_arch = "x86_64") { 0xbfff_c000 << 48 } else { minus_one_and_a_half };
    for (datatype, native, external) in [
        (Datatype::LONG, &(-2_i64).to_le_bytes()[..], &[0xff, 0xff, 0xff, 0xfe][..]),
        (Datatype::UNSIGNED_LONG, &0xffff_fffe_u64.to_le_bytes(), &[0xff, 0xff, 0xff, 0xfe]),
        (Datatype::WCHAR, &0x20ac_u32.to_le_bytes(), &[0x20, 0xac]),
        (Datatype::COMPLEX, &[1, 2, 3, 4, 5, 6, 7, 8], &[4, 3, 2, 1, 8, 7, 6, 5]),
        (Datatype::SHORT_INT, &[1, 2, 0, 0, 3, 4, 5, 6], &[2, 1, 6, 5, 4, 3]),
        (Datatype::LONG_DOUBLE, &long_double.to_le_bytes(), &minus_one_and_a_half.to_be_bytes()),
    ] {
        let (native, mut packed) = (native.repeat(1500), Vec::new());
        pack_external(&View::new(&native, 1500, &datatype).unwrap(), &mut packed);
        assert_eq!(packed, external.repeat(1500), "{datatype:?}");
        let mut back = vec![0; native.len()];
        unpack_external(&packed, &mut ViewMut::new(&mut back, 1500, &datatype).unwrap()).unwrap();
        assert_eq!(back, native, "{datatype:?}");
    }
}

#[test]
fn markers_keep_their_bounds_in_a_representation() {
    let fields = [(-4, Datatype::marker(false)), (0, Datatype::LONG), (20, Datatype::marker(true))];
    let fields = fields.map(|(offset, datatype)| Field { offset, count: 1, datatype });
    let stored = Datatype::new(Constructor::Struct(fields.into())).unwrap().stored_as(&|_| Ok(4)).unwrap();
    assert_eq!((stored.size(), stored.lower_bound(), stored.extent()), (4, -4, 24));
}
