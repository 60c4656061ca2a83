//! Many timings in little memory.

use std::time::Duration;

use hdrhistogram::Histogram;

/// Nanoseconds, to four significant digits.
pub(crate) struct Times(Histogram<u32>);

impl Times {
    pub fn new() -> Self {
        // Sized at once, so that recording never allocates.
        let longest = Duration::from_secs(3600).as_nanos() as u64;
        Self(Histogram::new_with_max(longest, 4).expect("the bounds are valid"))
    }

    #[inline]
    pub fn record(&mut self, time: Duration) {
        self.0.saturating_record(time.as_nanos() as u64);
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// The least time that the share `quantile` of all did not exceed, in microseconds.
    pub fn microseconds(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1e3
    }
}
