//! When committed frames leave, and by which call.

use std::time::Instant;

use rustix::io::Errno;

use super::Tcp;
use super::endpoints::Endpoints;
use super::wire::Outbox;
use crate::Committed;

/// Gathered frames leave once they are this many bytes.
const GATHER: usize = 32 << 10;

/// Gives the endpoint of `token` its outbox back from the ring. Returns the token if a poll must tend it.
pub(super) fn take_back(
    endpoints: &mut Endpoints,
    token: u64,
    outbox: Outbox,
    sent: Result<usize, Errno>,
) -> Option<u64> {
    let endpoint = endpoints.get(token)?;
    endpoint.take_back(outbox, sent);
    endpoint.blocked.then_some(token)
}

impl Tcp {
    /// Deals with a frame of `len` bytes that the endpoint of `token` has just added to those `waiting`.
    #[inline]
    pub(super) fn send_or_gather(&mut self, token: u64, waiting: usize, len: usize) -> Committed {
        let Some(endpoint) = self.endpoints.get(token) else { return Committed::Gone };
        let (fits, number) = (!endpoint.blocked && waiting + len < GATHER, self.burst.number);
        self.burst.add_frame(len);
        let gathers = std::mem::replace(&mut endpoint.burst, number) == number
            // A sleeper would have to be woken for the flush.
            || self.burst.add_peer(token, || fits && !self.armed && self.driver.has_ring());
        let committed = if gathers && fits {
            self.gathered.extend((waiting == 0).then_some(token));
            Committed::Gathered
        } else {
            self.burst.stop_clock(Instant::now);
            self.send(token);
            Committed::Gone
        };
        self.burst.start_clock(Instant::now);
        committed
    }

    /// Sends the outbox of the endpoint of `token`, unless polls are doing so.
    fn send(&mut self, token: u64) {
        let Some(endpoint) = self.endpoints.get(token).filter(|endpoint| !endpoint.blocked) else { return };
        let len = endpoint.outbox.unsent().len();
        if self.driver.is_polling() {
            endpoint.lend(&mut self.driver);
            return self.submit();
        } else if len == 0 {
            return;
        } else if !self.stream.goes_on(token, len) {
            self.end_stream();
        }
        let Some(endpoint) = self.endpoints.get(token) else { return };
        let was_marked = endpoint.outbox.is_streaming;
        endpoint.send();
        self.stream.sent(endpoint, was_marked);
        if endpoint.blocked {
            self.attend(token);
        }
    }

    /// Sends the gathered frames, or queues them in the ring. Tells whether the driver has any to submit.
    #[inline]
    pub(super) fn end_burst(&mut self) -> bool {
        self.burst.end(Instant::now);
        !self.gathered.is_empty() && self.send_gathered()
    }

    fn send_gathered(&mut self) -> bool {
        let mut gathered = std::mem::take(&mut self.gathered);
        let batches = gathered.len() > 1 && self.driver.has_ring();
        if batches {
            self.end_stream();
        }
        for token in gathered.drain(..) {
            if batches && self.driver.is_full() {
                self.submit();
            }
            // The ring may just have failed.
            if !(batches && self.driver.has_ring()) {
                self.send(token);
            } else if let Some(endpoint) = self.endpoints.get(token).filter(|endpoint| !endpoint.blocked) {
                endpoint.lend(&mut self.driver);
            }
        }
        self.gathered = gathered;
        // Only a look that enters a polling ring would wake its thread.
        if self.driver.is_polling() {
            self.submit();
        }
        batches
    }

    /// Starts the sends that are queued in the ring.
    pub(super) fn submit(&mut self) {
        let mut blocked = Vec::new();
        self.driver.submit(&mut |token, outbox, sent| {
            blocked.extend(take_back(&mut self.endpoints, token, outbox, sent))
        });
        blocked.into_iter().for_each(|token| self.attend(token));
    }

    #[inline]
    pub(super) fn end_stream(&mut self) {
        self.stream.end(self.endpoints.get(self.stream.token));
    }
}
