//! Streaming stores, which pass by the cache, and when a sender uses them.

use std::mem::MaybeUninit;
use std::time::Instant;

use crate::Buffer;

/// Shorter copies end in the processor's store buffer, where they cannot be timed.
const TIMED_FROM: usize = 8 << 10;
/// Nanoseconds a byte at which plain stores are good enough, so that the others are not even tried.
const GOOD: f32 = 0.1;
/// Nanoseconds a byte up to which the ring is fast.
const FAST: f32 = 0.045;
/// Nanoseconds a byte beyond which it is slow: the lines pass through a far cache, and a single copy may win.
const SLOW: f32 = 0.07;
/// How many more timings must be slow than fast, or the reverse, for the ring to count as that.
const EVIDENCE: i8 = 4;
/// One in this many messages takes a slow ring all the same, to time it.
const PROBES: u32 = 256;
/// How many copies there are to each that is timed, and to each that tries the way not in use.
const INTERVALS: (u32, u32) = (16, 128);

/// How payload is written to one peer's shared memory.
///
/// Where two cores share no cache, some processors take ten times as long to overwrite lines that the other
/// core has read as to stream past them. Elsewhere streaming is far slower. So both ways are timed.
#[derive(Default)]
pub struct Stores {
    copies: u32,
    /// The last two costs of plain and of streaming stores, in nanoseconds a byte; 0 before the first.
    costs: [[f32; 2]; 2],
    streams: bool,
    /// The fast timings less the slow ones, within twice the evidence.
    speed: i8,
    /// Messages that have asked whether to avoid the ring.
    asked: u32,
    respite: Respite,
}

/// Keeps to the ring with a peer that is often slow to come for a single copy.
#[derive(Default)]
struct Respite {
    /// How many more messages take the ring.
    left: u8,
    /// The same after the next late answer. Each of those doubles it, and each copy takes one off.
    next: u8,
}

impl Respite {
    fn allows_copy(&mut self) -> bool {
        let is_over = self.left == 0;
        let count = if is_over { &mut self.next } else { &mut self.left };
        *count = count.saturating_sub(1);
        is_over
    }
}

impl Stores {
    /// [`Buffer::read`], in the better way.
    ///
    /// # Safety
    /// As there.
    #[inline(always)]
    pub unsafe fn fill(&mut self, buffer: &Buffer, offset: usize, out: &mut [MaybeUninit<u8>]) {
        // SAFETY: the caller's promise.
        unsafe {
            match buffer.start().filter(|_| out.len() >= TIMED_FROM) {
                Some(start) => self.fill_timed(start.add(offset), out),
                None => buffer.read(offset, out),
            }
        }
    }

    #[inline(never)]
    unsafe fn fill_timed(&mut self, from: *const u8, out: &mut [MaybeUninit<u8>]) {
        let (streams, is_timed) = self.next();
        let began = is_timed.then(Instant::now);
        // SAFETY: the caller's promise.
        unsafe {
            match streams {
                true => copy_past_cache(from, out.as_mut_ptr().cast(), out.len()),
                false => from.copy_to_nonoverlapping(out.as_mut_ptr().cast(), out.len()),
            }
        }
        if let Some(began) = began {
            self.record(streams, began.elapsed().as_nanos() as f32 / out.len() as f32);
        }
    }

    /// Whether a wide ring pays. Where the far cache is slow, one that fits the cores' own caches does better.
    pub fn is_fast(&self) -> bool {
        self.speed >= EVIDENCE
    }

    pub(super) fn is_slow(&self) -> bool {
        self.speed <= -EVIDENCE
    }

    /// Whether the next message should be copied straight from process to process, where it can be.
    pub fn avoids_ring(&mut self) -> bool {
        self.asked = self.asked.wrapping_add(1);
        let probes = self.asked.is_multiple_of(PROBES);
        if probes {
            self.copies |= INTERVALS.0 - 1;
        }
        self.is_slow() && !probes && self.respite.allows_copy()
    }

    /// Notes that the peer was slow to come for a message that avoided the ring.
    pub fn note_late_copy(&mut self) {
        let Respite { next, .. } = self.respite;
        self.respite = Respite { left: next, next: next.saturating_add(2).saturating_mul(2) };
    }

    /// Whether the next copy streams, and whether it is timed.
    fn next(&mut self) -> (bool, bool) {
        self.copies = self.copies.wrapping_add(1);
        let is_slow = self.cost(false) > GOOD;
        let tries_other = is_slow && self.copies.is_multiple_of(INTERVALS.1);
        (self.streams != tries_other, self.copies.is_multiple_of(INTERVALS.0))
    }

    /// The lower of the last two, since an interrupt or a page fault may have spoilt one.
    fn cost(&self, streams: bool) -> f32 {
        let [last, before] = self.costs[usize::from(streams)];
        last.min(before)
    }

    fn record(&mut self, streamed: bool, cost: f32) {
        let costs = &mut self.costs[usize::from(streamed)];
        *costs = [cost, costs[0]];
        // The reader pays for streaming too, so it must be much faster for the writer.
        self.streams = self.cost(true) > 0.0 && self.cost(false) > GOOD.max(2.0 * self.cost(true));
        let is_untried = self.cost(false) > GOOD && self.cost(true) == 0.0;
        if !is_untried {
            let step = match self.cost(false) {
                cost if self.streams || cost <= FAST => 1,
                cost if cost > SLOW => -1,
                _ => -self.speed.signum(),
            };
            self.speed = (self.speed + step).clamp(-2 * EVIDENCE, 2 * EVIDENCE);
        }
    }
}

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
    fn a_sender_streams_only_while_that_is_much_faster() {
        let mut stores = super::Stores::default();
        for (costs, expected) in
            [([0.02, 0.005], 0..=0), ([0.5, 0.05], 990..=1000), ([0.15, 0.1], 1..=10), ([0.02, 0.05], 0..=0)]
        {
            let mut streamed = 0;
            for copy in 0..2000 {
                let (streams, is_timed) = stores.next();
                if is_timed {
                    stores.record(streams, costs[usize::from(streams)]);
                }
                streamed += usize::from(streams && copy >= 1000);
            }
            assert!(expected.contains(&streamed), "{streamed} with {costs:?}");
        }
    }

    #[test]
    fn a_ring_is_avoided_only_while_it_is_slow() {
        let mut stores = super::Stores::default();
        for (costs, is_slow) in
            [([0.02, 0.1], false), ([0.08, 0.1], true), ([0.02, 0.1], false), ([0.5, 0.05], false)]
        {
            let mut avoided = 0;
            for message in 0..10_000 {
                if stores.avoids_ring() {
                    avoided += usize::from(message >= 9000);
                } else if let (streams, true) = stores.next() {
                    stores.record(streams, costs[usize::from(streams)]);
                }
            }
            assert_eq!(
                (avoided > 990, avoided == 0, stores.is_fast()),
                (is_slow, !is_slow, !is_slow),
                "{costs:?}"
            );
        }
    }

    #[test]
    fn a_middling_ring_is_neither_widened_nor_avoided() {
        for earlier in [0.02, 0.09] {
            let mut stores = super::Stores::default();
            [[earlier; 20], [0.055; 20]].concat().into_iter().for_each(|cost| stores.record(false, cost));
            assert!(!stores.is_fast() && !stores.is_slow(), "after {earlier}");
        }
    }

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
