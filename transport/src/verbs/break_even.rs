//! Measures the size from which registering a buffer costs less than copying it through slots.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::ibv::{Domain, Registration, Rights};
use super::slots::FRAME;
use crate::Region;

const SMALLEST: usize = 16 << 10;

/// From this size a buffer is registered whatever the measurement says: its copy would leave the cache,
/// and would occupy a core on each side while the program computes.
const LARGEST: usize = 1 << 20;

/// The least of a few timings, which is the one that nothing interrupted.
fn time(mut work: impl FnMut() -> bool) -> Duration {
    let once = |_| {
        let start = Instant::now();
        if work() { start.elapsed() } else { Duration::MAX }
    };
    (0..3).map(once).min().unwrap_or_default()
}

pub fn measure(domain: &Arc<Domain>) -> usize {
    let mut buffer = vec![1u8; LARGEST / 2];
    let mut slots = vec![1u8; LARGEST / 2];
    let sizes = (SMALLEST.ilog2()..LARGEST.ilog2()).map(|exponent| 1 << exponent);
    let registering_wins = |&len: &usize| {
        let region = Region { start: buffer.as_mut_ptr(), len };
        let registering = time(|| Registration::new(domain, region, Rights::LocalWrite).is_ok());
        let copying = time(|| {
            for (slot, frame) in slots[..len].chunks_mut(FRAME).zip(buffer[..len].chunks(FRAME)) {
                black_box(slot).copy_from_slice(frame);
            }
            true
        });
        registering < copying
    };
    sizes.into_iter().find(registering_wins).unwrap_or(LARGEST)
}
