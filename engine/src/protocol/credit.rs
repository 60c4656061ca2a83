//! Flow control: credit bounds the unmatched bytes that a rank holds, however many peers flood it.
//!
//! Half of a rank's limit is shared out among the job's ranks from the start, as their *windows*. The
//! other half widens the windows of peers that fill theirs. A sender spends credit on each message that
//! carries its payload, and gets it back after the match. Without credit it sends only an announcement.

use std::collections::BTreeSet;

use headway_transport::Peer;

use super::arrival::footprint;
use super::frame::{Control, HEADER};
use super::operations::{Role, SendStage};
use crate::lane::{Core, Lane};

/// What an unmatched message takes in the matcher, at worst, besides its payload.
pub const BOOKKEEPING: usize = 384;
/// The least by which a window grows.
const STEP: usize = 64 << 10;
/// The first window of a peer from another job, whose setting may differ. It is beyond the limit.
pub const GUEST_WINDOW: usize = STEP;
/// Keeps every amount within an `i32`.
const WIDEST: usize = 1 << 30;

/// The credit that a message of `len` bytes costs.
#[inline(always)]
pub fn cost(len: usize) -> usize {
    BOOKKEEPING + footprint(len)
}

/// Each rank's first window, and what is left of `limit` to widen them.
pub fn share_out(limit: usize, ranks: u32) -> (usize, usize) {
    // A sixteenth is for spare blocks and the allocator's own overhead.
    let usable = limit - limit / 16;
    let window = (usable / 2 / ranks as usize).min(WIDEST);
    (window, usable - window * ranks as usize)
}

/// Both directions of credit with one peer.
pub struct Account {
    /// What this rank may spend, besides what it has set aside for quick sends.
    pub credit: usize,
    /// What the peer has been granted in all.
    window: usize,
    /// What its unmatched messages cost.
    held: usize,
    /// The value from which `unreturned` counts down.
    batch: i32,
}

impl Account {
    pub fn new(window: usize) -> Self {
        Self { credit: window, window, held: 0, batch: 0 }
    }
}

impl Lane {
    /// Pays ahead for quick sends to `peer`, unless something must go first.
    #[inline]
    pub fn allow_quick_sends(&mut self, peer: Peer) {
        self.end_quick_sends(peer);
        let cold = self.core.peers.cold(peer);
        if self.core.is_plain && !cold.outbox.has_frames() {
            let credit = &mut cold.account.credit;
            *credit -= BOOKKEEPING * self.network.allow_quick(peer, *credit / BOOKKEEPING);
        }
    }

    /// The peers to which a message has only been announced, although it would have fitted a frame.
    pub fn peers_out_of_credit(&mut self) -> BTreeSet<Peer> {
        let announced = self.core.operations.iter().filter(|(_, operation)| {
            matches!(operation.role, Role::Send { address, stage: SendStage::Announced } if !address.synchronous)
        });
        let mut announced: Vec<_> = announced.map(|(_, send)| (send.peer, send.buffer.len)).collect();
        announced.retain(|&(peer, len)| len <= self.limits(peer).frame - HEADER);
        announced.into_iter().map(|(peer, _)| peer).collect()
    }

    /// Stops quick sends to `peer`, and takes back the credit that they have not used.
    #[inline]
    pub fn end_quick_sends(&mut self, peer: Peer) {
        self.core.refund(peer, BOOKKEEPING * self.network.end_quick(peer));
    }
}

impl Core {
    /// Takes `cost` from the credit with `peer`, if there is enough.
    #[inline]
    pub fn spend(&mut self, peer: Peer, cost: usize) -> bool {
        let credit = &mut self.peers.cold(peer).account.credit;
        credit.checked_sub(cost).map(|left| *credit = left).is_some()
    }

    /// Takes back credit that has not been used after all.
    #[inline]
    pub fn refund(&mut self, peer: Peer, cost: usize) {
        self.peers.cold(peer).account.credit += cost;
    }

    /// A `Credit` frame.
    pub fn on_credit(&mut self, peer: Peer, bytes: u64) -> Option<()> {
        let credit = &mut self.peers.cold(peer).account.credit;
        *credit = credit.checked_add(bytes as usize).filter(|&credit| credit <= 4 * WIDEST)?;

        Some(())
    }

    /// Notes that a message from `peer` which cost `cost` has been matched.
    #[inline(always)]
    pub fn consumed(&mut self, peer: Peer, cost: usize) {
        match self.peers.all.get_mut(peer.index()) {
            Some(hot) if hot.unreturned >= cost as i32 => hot.unreturned -= cost as i32,
            _ => self.return_credit(peer, cost),
        }
    }

    #[cold]
    fn return_credit(&mut self, peer: Peer, cost: usize) {
        let (unreturned, cold) = self.peers.get(peer);
        let account = &mut cold.account;
        let owed = (account.batch - *unreturned) as usize + cost;
        account.batch = (account.window / 8) as i32;
        if owed < account.batch as usize {
            *unreturned = account.batch - owed as i32;
        } else {
            *unreturned = account.batch;
            self.post_control(peer, Control::Credit { bytes: owed as u64 });
        }
    }

    /// Notes that a message from `peer` which cost `cost` waits unmatched.
    #[inline]
    pub fn hold(&mut self, peer: Peer, cost: usize) {
        let account = &mut self.peers.cold(peer).account;
        account.held += cost;
        if account.held > account.window / 2 {
            self.widen(peer);
        }
    }

    /// Notes that held messages from `peer` which cost `cost` have gone.
    #[inline]
    pub fn unhold(&mut self, peer: Peer, cost: usize) {
        let held = &mut self.peers.cold(peer).account.held;
        *held = held.saturating_sub(cost);
        self.consumed(peer, cost);
    }

    /// Gives a peer whose window holds only a few messages a wider one.
    pub fn welcome(&mut self, peer: Peer) {
        if self.peers.cold(peer).account.window < STEP {
            self.widen(peer);
        }
    }

    /// Frees what is kept about a guest that is lost.
    pub fn forget(&mut self, peer: Peer) {
        if let Some(cold) = std::mem::take(&mut self.peers.all[peer.index()]).cold {
            self.spare_credit += cold.account.window - GUEST_WINDOW;
        }
    }

    #[cold]
    fn widen(&mut self, peer: Peer) {
        let account = &mut self.peers.cold(peer).account;
        let more = account.window.max(STEP).min(self.spare_credit).min(WIDEST - account.window);
        if more > 0 {
            account.window += more;
            self.spare_credit -= more;
            self.post_control(peer, Control::Credit { bytes: more as u64 });
        }
    }
}
