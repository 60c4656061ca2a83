//! Busy polling. The *busy* endpoint is one that has lately had all the traffic.
//!
//! Its socket is taken from the driver and read on every poll. That saves the receiver one system call
//! for each arrival, and the sender's kernel the work of telling epoll and the ring.

/// How many arrivals in a row make an endpoint busy.
const STREAK: u32 = 16;
/// How many polls with no arrival end a streak. On a busy endpoint they take about half a millisecond.
const PATIENCE: u32 = 4096;

#[derive(Default)]
pub(super) struct BusyPoll {
    /// The token of the endpoint that the driver has been relieved of.
    pub(super) chosen: Option<u64>,
    last: u64,
    streak: u32,
    patience: u32,
}

impl BusyPoll {
    #[inline]
    pub(super) fn polled(&mut self) {
        self.patience = self.patience.saturating_sub(1);
    }

    #[inline]
    pub(super) fn arrived(&mut self, token: u64) {
        let same = std::mem::replace(&mut self.last, token) == token && self.patience > 0;
        self.streak = if same { STREAK.min(self.streak + 1) } else { 0 };
        self.patience = PATIENCE;
    }

    /// Ends the streak.
    pub(super) fn end_streak(&mut self) {
        self.patience = 0;
    }

    /// The endpoint that deserves to be busy.
    #[inline]
    pub(super) fn deserving(&self) -> Option<u64> {
        (self.streak == STREAK && self.patience > 0).then_some(self.last)
    }
}
