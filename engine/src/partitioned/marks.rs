//! A bit for each partition, which any thread may set or read with no lock.

use std::ops::Range;

use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::error::{Error, Result};

/// `len` copies of what `make` gives, if there is memory for a program's number of them.
pub fn table<T>(len: usize, make: impl FnMut() -> T) -> Result<Vec<T>> {
    let mut table = Vec::new();
    table.try_reserve_exact(len).map_err(|_| Error::no_memory("so many partitions"))?;
    table.resize_with(len, make);
    Ok(table)
}

pub struct Marks(Vec<AtomicU64>);

impl Marks {
    /// They are all set, as they are between rounds.
    pub fn new(partitions: u32) -> Result<Self> {
        table(partitions.div_ceil(64) as usize, || AtomicU64::new(u64::MAX)).map(Self)
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|word| word.store(0, Relaxed));
    }

    /// Whoever sees it set also sees what was written before it was set.
    pub fn is_set(&self, partition: u32) -> bool {
        self.0[partition as usize / 64].load(Acquire) >> (partition % 64) & 1 != 0
    }

    /// Sets the bits of `partitions`, and tells `fresh` of each run that this call, and no other, has set. Gives one
    /// that was set already, if there is any.
    pub fn set(&self, partitions: Range<u32>, mut fresh: impl FnMut(Range<u32>)) -> Option<u32> {
        let (mut run, mut next, mut stale) = (partitions.start, partitions.start, None);
        while next < partitions.end {
            let (base, count) = (next & !63, (partitions.end - next).min(64 - next % 64));
            let bits = u64::MAX >> (64 - count) << (next % 64);
            let mut known = self.0[next as usize / 64].fetch_or(bits, Release) & bits;
            while known != 0 {
                let partition = base + known.trailing_zeros();
                if run < partition {
                    fresh(run..partition);
                }
                (run, stale, known) = (partition + 1, stale.or(Some(partition)), known & (known - 1));
            }
            next += count;
        }
        if run < partitions.end {
            fresh(run..partitions.end);
        }
        stale
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use loom::cell::UnsafeCell;
    use loom::sync::Arc;

    use super::Marks;

    #[test]
    fn loom_each_partition_is_fresh_for_one_thread() {
        loom::model(|| {
            let marks = Arc::new(Marks::new(130).unwrap());
            marks.clear();
            let threads = [60..70, 63..130].map(|range| {
                let marks = marks.clone();
                loom::thread::spawn(move || {
                    let mut fresh = Vec::new();
                    marks.set(range, |run| fresh.extend(run));
                    fresh
                })
            });
            let mut fresh: Vec<u32> = threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect();
            fresh.sort_unstable();
            assert_eq!(fresh, (60..130).collect::<Vec<_>>());
        });
    }

    #[test]
    fn loom_a_mark_publishes_its_partition() {
        loom::model(|| {
            let shared = Arc::new((Marks::new(2).unwrap(), UnsafeCell::new(0)));
            shared.0.clear();
            let writer = shared.clone();
            let thread = loom::thread::spawn(move || {
                // SAFETY: the reader waits for the mark.
                writer.1.with_mut(|value| unsafe { *value = 7 });
                writer.0.set(1..2, drop);
            });
            if shared.0.is_set(1) {
                // SAFETY: the writer is done with it.
                assert_eq!(shared.1.with(|value| unsafe { *value }), 7);
            }
            thread.join().unwrap();
        });
    }
}
