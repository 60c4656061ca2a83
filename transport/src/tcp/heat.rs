//! Picks the hot link: one that has lately had all the traffic.
//!
//! Its socket is taken from the driver and read on every poll. That saves the receiver one system call
//! for each arrival, and the sender's kernel the work of telling epoll and the ring.

/// How many arrivals in a row make a link hot.
const STREAK: u32 = 16;
/// How many polls with no arrival end a streak. On a hot link they take about half a millisecond.
const PATIENCE: u32 = 4096;

#[derive(Default)]
pub(super) struct Heat {
    /// The token of the link that the driver has been relieved of.
    pub(super) hot: Option<u64>,
    last: u64,
    streak: u32,
    patience: u32,
}

impl Heat {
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
    pub(super) fn cool(&mut self) {
        self.patience = 0;
    }

    /// The link that deserves to be hot.
    #[inline]
    pub(super) fn deserving(&self) -> Option<u64> {
        (self.streak == STREAK && self.patience > 0).then_some(self.last)
    }
}
