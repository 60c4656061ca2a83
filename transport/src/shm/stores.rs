//! When a sender uses streaming stores, which pass by the cache.

use std::mem::MaybeUninit;
use std::time::Instant;

use crate::Buffer;
use crate::copy::{copy, copy_past_cache};

/// Shorter copies end in the processor's store buffer, where they cannot be timed.
const TIMED_FROM: usize = 8 << 10;
/// Nanoseconds a byte at which plain stores are good enough, so that the others are not even tried.
const GOOD: f32 = 0.1;
/// How many copies there are to each that is timed, and to each that tries the way not in use.
const INTERVALS: (u32, u32) = (16, 128);

/// How payload is written to lines that a peer has read last.
///
/// Where two cores share no cache, some processors take ten times as long to overwrite lines that the other
/// core has read as to stream past them. Elsewhere streaming is far slower. So both ways are timed.
#[derive(Default)]
pub struct Stores {
    copies: u32,
    /// The last two costs of plain and of streaming stores, in nanoseconds a byte; 0 before the first.
    costs: [[f32; 2]; 2],
    streams: bool,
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
                false => copy(from, out.as_mut_ptr().cast(), out.len()),
            }
        }
        if let Some(began) = began {
            self.record(streams, began.elapsed().as_nanos() as f32 / out.len() as f32);
        }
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
}
