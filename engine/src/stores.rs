//! Copying into memory that is too large to stay in the cache, without reading it first.

/// Like [`std::ptr::copy_nonoverlapping`], with streaming stores where the processor has wide ones.
///
/// # Safety
/// As there.
pub unsafe fn copy_past_cache(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        let head = to.align_offset(64).min(len);
        let lines = (len - head) / 64;
        let tail = head + 64 * lines;
        // SAFETY: the three parts make up the caller's range, the middle one is aligned, and the
        // processor has the features.
        unsafe {
            to.copy_from_nonoverlapping(from, head);
            let stream = if is_x86_feature_detected!("avx512f") { x86::stream_512 } else { x86::stream_256 };
            stream(from.add(head), to.add(head), lines);
            std::arch::x86_64::_mm_sfence();
            return to.add(tail).copy_from_nonoverlapping(from.add(tail), len - tail);
        }
    }
    // SAFETY: the caller's promise.
    unsafe { to.copy_from_nonoverlapping(from, len) }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        _mm256_loadu_si256, _mm256_stream_si256, _mm512_loadu_si512, _mm512_stream_si512,
    };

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
mod tests {
    #[test]
    fn it_copies_exactly_its_range_at_any_alignment() {
        let from: Vec<u8> = (1..=250).cycle().take(600).collect();
        for (start, len) in (0..70).flat_map(|start| [0, 1, 63, 64, 130, 500].map(|len| (start, len))) {
            let (mut to, mut expected) = ([0; 600], [0; 600]);
            expected[start..][..len].copy_from_slice(&from[3..][..len]);
            // SAFETY: both ranges are within their arrays.
            unsafe { super::copy_past_cache(from[3..].as_ptr(), to[start..].as_mut_ptr(), len) };
            assert_eq!(to, expected);
        }
    }
}
