//! Copying bytes, in the way that suits their number and where they lie.

/// The most bytes that take the straight line. They share one cache line with their envelope.
pub const SHORT: usize = 40;

/// From this length `memcpy` may use `rep movsb`.
#[cfg(target_arch = "x86_64")]
const REP_MOVSB: usize = 2 << 10;

/// `memcpy`, with no call for short lengths.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { copy_in_streams::<1>(from, to, len) }
}

/// The same, for bytes that another core may have written.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy_in(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { copy_in_streams::<2>(from, to, len) }
}

#[inline(always)]
unsafe fn copy_in_streams<const STREAMS: usize>(from: *const u8, to: *mut u8, len: usize) {
    /// Copies the first and the last `N` bytes, which may overlap.
    #[inline(always)]
    unsafe fn ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller checked that `N <= len`.
        unsafe {
            to.copy_from_nonoverlapping(from, N);
            to.add(len - N).copy_from_nonoverlapping(from.add(len - N), N);
        }
    }
    // SAFETY: every arm stays within `len` bytes.
    unsafe {
        // One double, index or pointer is the commonest short message.
        if len == 8 {
            return to.copy_from_nonoverlapping(from, 8);
        }
        headway_sync::cold_path();
        if len > SHORT {
            copy_long::<STREAMS>(from, to, len);
        } else if len > 32 {
            ends::<32>(from, to, len);
        } else if len > 16 {
            ends::<16>(from, to, len);
        } else if len > 8 {
            ends::<8>(from, to, len);
        } else if len >= 4 {
            ends::<4>(from, to, len);
        } else if len >= 2 {
            ends::<2>(from, to, len);
        } else if len == 1 {
            ends::<1>(from, to, len);
        }
    }
}

/// Whether `rep movsb` is the fastest copy between cores, as it is from AMD's Zen 5 on. It then writes whole lines without
/// fetching them, and the C library may not know that.
#[inline(always)]
pub fn has_fast_strings() -> bool {
    // Only AMD's processors have SSE4a, and Zen 5 is their first with AVX-VNNI.
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("sse4a") && is_x86_feature_detected!("avxvnni");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// On AMD's processors, copies so many parts side by side with vectors, unless they [have fast strings](has_fast_strings).
///
/// Zen 3's `rep movsb` is seven times slower to a place just after the source's within a page, as from a parcel to a
/// large block of `malloc`. And it fetches few lines of one stream at a time, which limits reading from a far cache.
#[inline(never)]
unsafe fn copy_long<const STREAMS: usize>(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if len >= 2 * REP_MOVSB && has_fast_strings() {
        // SAFETY: the caller's promise.
        return unsafe { x86::string(from, to, len) };
    } else if len >= REP_MOVSB && is_x86_feature_detected!("sse4a") && is_x86_feature_detected!("avx") {
        // SAFETY: the caller's promise, and the processor has the feature.
        return unsafe { by_lines(from, to, len, 2, x86::pairs::<STREAMS>) };
    }
    // SAFETY: the caller's promise.
    unsafe { to.copy_from_nonoverlapping(from, len) }
}

/// Like [`std::ptr::copy_nonoverlapping`], with streaming stores where the processor has wide ones.
///
/// # Safety
/// As there.
pub unsafe fn copy_past_cache(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        let stream = if is_x86_feature_detected!("avx512f") { x86::stream_512 } else { x86::stream_256 };
        // SAFETY: the caller's promise, the processor has the features, and the fence follows.
        return unsafe {
            by_lines(from, to, len, 1, stream);
            std::arch::x86_64::_mm_sfence();
        };
    }
    // SAFETY: the caller's promise.
    unsafe { to.copy_from_nonoverlapping(from, len) }
}

/// Has `body` copy as many groups of so many `lines` as fit, aligned in the target, and copies the ends.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn by_lines(
    from: *const u8,
    to: *mut u8,
    len: usize,
    lines: usize,
    body: unsafe fn(*const u8, *mut u8, usize),
) {
    let head = to.align_offset(64).min(len);
    let groups = (len - head) / (64 * lines);
    let tail = head + 64 * lines * groups;
    // SAFETY: the three parts make up the caller's range.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        body(from.add(head), to.add(head), groups);
        to.add(tail).copy_from_nonoverlapping(from.add(tail), len - tail);
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        _mm256_loadu_si256, _mm256_storeu_si256, _mm256_stream_si256, _mm512_loadu_si512, _mm512_stream_si512,
    };

    /// # Safety
    /// As for [`std::ptr::copy_nonoverlapping`].
    pub unsafe fn string(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise, and the direction flag is clear in Rust.
        unsafe {
            std::arch::asm!(
                "rep movsb",
                inout("rsi") from => _,
                inout("rdi") to => _,
                inout("rcx") len => _,
                options(nostack, preserves_flags),
            );
        }
    }

    /// Copies `count` pairs of cache lines. With two streams, each pair has a line of either half.
    ///
    /// # Safety
    /// Both ranges must be valid for so many.
    #[target_feature(enable = "avx")]
    pub unsafe fn pairs<const STREAMS: usize>(from: *const u8, to: *mut u8, count: usize) {
        let (step, apart) = if STREAMS == 1 { (128, 64) } else { (64, 64 * count) };
        for pair in 0..count {
            let (first, second) = (step * pair, step * pair + apart);
            // SAFETY: the caller's promise.
            unsafe {
                let a = _mm256_loadu_si256(from.add(first).cast());
                let b = _mm256_loadu_si256(from.add(first + 32).cast());
                let c = _mm256_loadu_si256(from.add(second).cast());
                let d = _mm256_loadu_si256(from.add(second + 32).cast());
                _mm256_storeu_si256(to.add(first).cast(), a);
                _mm256_storeu_si256(to.add(first + 32).cast(), b);
                _mm256_storeu_si256(to.add(second).cast(), c);
                _mm256_storeu_si256(to.add(second + 32).cast(), d);
            }
        }
    }

    /// # Safety
    /// Both ranges must be valid for `lines` cache lines, and `to` aligned to one. A store fence must follow.
    #[target_feature(enable = "avx512f")]
    pub unsafe fn stream_512(from: *const u8, to: *mut u8, lines: usize) {
        for at in (0..lines).map(|line| 64 * line) {
            // SAFETY: the caller's promise.
            unsafe { _mm512_stream_si512(to.add(at).cast(), _mm512_loadu_si512(from.add(at).cast())) };
        }
    }

    /// # Safety
    /// As for [`stream_512`].
    #[target_feature(enable = "avx")]
    pub unsafe fn stream_256(from: *const u8, to: *mut u8, lines: usize) {
        for at in (0..2 * lines).map(|half| 32 * half) {
            // SAFETY: the caller's promise.
            unsafe { _mm256_stream_si256(to.add(at).cast(), _mm256_loadu_si256(from.add(at).cast())) };
        }
    }
}

#[cfg(all(test, not(loom)))]
#[test]
fn each_way_copies_exactly_its_range_at_any_alignment() {
    let from: Vec<u8> = (1..=250).cycle().take(9000).collect();
    let ways = [
        copy,
        copy_in,
        copy_past_cache,
        #[cfg(target_arch = "x86_64")]
        x86::string,
    ];
    for way in ways {
        for (start, len) in
            (0..70).flat_map(|start| [0, 1, 8, 33, 63, 64, 130, 2048, 3001, 8300].map(|len| (start, len)))
        {
            let (mut to, mut expected) = ([0; 9000], [0; 9000]);
            expected[start..][..len].copy_from_slice(&from[3..][..len]);
            // SAFETY: both ranges are within their arrays.
            unsafe { way(from[3..].as_ptr(), to[start..].as_mut_ptr(), len) };
            assert!(to == expected, "{len} bytes at {start}");
        }
    }
}
