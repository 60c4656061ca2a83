//! The loop around an operation, compiled for the baseline processor and for wider vectors.
//!
//! Every function here has the contract of [`Function`](super::Function), for values of type `T`.

use super::number::Binary;

/// One value at a time, for arithmetic that no vector unit has.
#[inline(always)]
pub(super) unsafe fn scalar<T: Copy, O: Binary<T>>(a: *const u8, b: *const u8, out: *mut u8, count: usize) {
    let (a, b, out) = (a.cast::<T>(), b.cast::<T>(), out.cast::<T>());
    for index in 0..count {
        // SAFETY: each buffer holds `count` values, and both operands are read before the write.
        unsafe {
            out.add(index)
                .write_unaligned(O::of(a.add(index).read_unaligned(), b.add(index).read_unaligned()))
        };
    }
}

/// `LANES` values at a time, on the widest vectors worth using here.
pub(super) unsafe fn vector<T: Copy, O: Binary<T>, const LANES: usize>(
    a: *const u8,
    b: *const u8,
    out: *mut u8,
    count: usize,
) {
    #[cfg(target_arch = "x86_64")]
    if count >= LANES && is_x86_feature_detected!("avx2") {
        // SAFETY: the caller's promise, and the processor has AVX2.
        return unsafe { avx2::<T, O, LANES>(a, b, out, count) };
    }
    // SAFETY: the caller's promise.
    unsafe { baseline::<T, O, LANES>(a, b, out, count) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn avx2<T: Copy, O: Binary<T>, const LANES: usize>(
    a: *const u8,
    b: *const u8,
    out: *mut u8,
    count: usize,
) {
    // SAFETY: the caller's promise.
    unsafe { baseline::<T, O, LANES>(a, b, out, count) }
}

/// Reading whole groups before writing lets the compiler use vectors although `out` may be an operand.
#[inline(always)]
pub(super) unsafe fn baseline<T: Copy, O: Binary<T>, const LANES: usize>(
    a: *const u8,
    b: *const u8,
    out: *mut u8,
    count: usize,
) {
    let groups = count / LANES;
    let done = groups * size_of::<[T; LANES]>();
    // SAFETY: the groups and the rest together are the caller's `count` values.
    unsafe {
        scalar::<[T; LANES], Lanes<O>>(a, b, out, groups);
        scalar::<T, O>(a.add(done), b.add(done), out.add(done), count % LANES);
    }
}

struct Lanes<O>(O);

impl<T: Copy, O: Binary<T>, const LANES: usize> Binary<[T; LANES]> for Lanes<O> {
    #[inline(always)]
    fn of(a: [T; LANES], mut b: [T; LANES]) -> [T; LANES] {
        for lane in 0..LANES {
            b[lane] = O::of(a[lane], b[lane]);
        }
        b
    }
}
