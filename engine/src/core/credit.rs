//! Flow control: it bounds the bytes that a rank holds unasked, and never holds up a small send below that.
//!
//! A sender spends *credit* on each message that carries its payload, and gets it back once that is used up. A
//! peer's credit in all is its *window*. Windows start small, widen for peers that fill them, and are taken back
//! from idle ones. Their unspent part stays under half of the limit. So the other half is always there for a
//! sender with no credit: it announces its message, and the receiver *fetches* the payload at its own charge.

use headway_transport::{Network, Peer, SHORT};

use super::budget::WIDEST;
use super::frame::Control;
use super::peers::Queued;
use super::state::Core;

/// The longest message that a receiver with room takes unasked.
pub const EAGER_LIMIT: usize = 64 << 10;
/// What a held message takes, at worst, besides its payload.
pub const BOOKKEEPING: usize = 384;
/// What a fetched one takes on top of that.
pub const FETCHING: usize = 288;
/// The longest payload whose memory is rounded up, so that it can be reused.
const ROUNDED: usize = 1024;
/// The least by which a narrow window grows.
const STEP: usize = 2 * EAGER_LIMIT;
/// While credit is plentiful, a window that is in use grows to this, so that few frames go on returning it.
const AMPLE: usize = 1 << 20;

/// The most that one fetched message takes.
pub const LARGEST_FETCH: usize = BOOKKEEPING + EAGER_LIMIT + FETCHING;

/// The memory that a held payload of `len` bytes takes.
#[inline(always)]
pub fn footprint(len: usize) -> usize {
    match len {
        ..=SHORT => 0,
        _ if len <= ROUNDED => len.next_power_of_two(),
        _ => len,
    }
}

/// The credit that a message of `len` bytes costs.
#[inline(always)]
pub fn cost(len: usize) -> usize {
    BOOKKEEPING + footprint(len)
}

impl Core {
    /// Pays ahead for quick sends to `peer`, unless something must go first.
    #[inline]
    pub fn allow_quick_sends(&mut self, network: &mut Network, peer: Peer) {
        let endpoint = self.peers.endpoint(peer);
        endpoint.credit += BOOKKEEPING * network.end_quick(peer);
        if self.allows_quick && endpoint.frames.is_empty() {
            endpoint.credit -= BOOKKEEPING * network.allow_quick(peer, endpoint.credit / BOOKKEEPING);
        }
    }

    /// Stops all quick sends. They begin again as they are allowed.
    pub fn renew_quick_sends(&mut self, network: &mut Network) {
        for peer in self.peers.in_use() {
            self.end_quick_sends(network, peer);
        }
    }

    /// What unmatched messages take of the limit.
    pub fn unmatched_bytes(&self) -> usize {
        self.peers.budget.held + self.peers.budget.fetched
    }

    /// Stops quick sends to `peer`, and takes back the credit that they have not used.
    #[inline]
    pub fn end_quick_sends(&mut self, network: &mut Network, peer: Peer) {
        self.peers.endpoint(peer).credit += BOOKKEEPING * network.end_quick(peer);
    }

    /// Notes that a message from `peer` which cost `cost` has been used up.
    #[inline(always)]
    pub fn consumed(&mut self, peer: Peer, cost: usize) {
        match self.peers.all.get_mut(peer) {
            Some(hot) if hot.unreturned >= cost as i32 => hot.unreturned -= cost as i32,
            _ => self.return_credit(peer, cost, false),
        }
    }

    /// Returns what `peer` is owed, which includes `cost`, if that is worth a frame or `is_needed`.
    #[cold]
    fn return_credit(&mut self, peer: Peer, cost: usize, is_needed: bool) {
        let (unreturned, endpoint, budget) = self.peers.get(peer);
        let owed = (endpoint.batch - *unreturned) as usize + cost;
        (endpoint.batch, endpoint.is_active) = ((endpoint.window / 8) as i32, true);
        let kept = if is_needed || owed >= endpoint.batch as usize { 0 } else { owed };
        *unreturned = endpoint.batch - kept as i32;
        // A window that grew for held messages narrows again as they go.
        let withheld = budget.overdraft().min(owed - kept).min(endpoint.window);
        (endpoint.window, budget.granted) = (endpoint.window - withheld, budget.granted - withheld);
        if owed > kept + withheld {
            if endpoint.window < AMPLE && budget.spare() > budget.pool / 4 {
                let window = endpoint.window;
                self.widen(peer, window);
            }
            self.post(peer, Control::Credit(owed - withheld).encode());
        }
    }

    /// Notes that a message from `peer` which cost `cost` is held.
    #[inline]
    pub fn hold(&mut self, peer: Peer, cost: usize) {
        let (_, endpoint, budget) = self.peers.get(peer);
        (endpoint.held, budget.held) = (endpoint.held + cost, budget.held + cost);
        if endpoint.held > endpoint.window / 2 {
            let more = endpoint.window.max(STEP);
            self.widen(peer, more);
        }
    }

    /// Notes that held messages from `peer` which cost `cost` have gone.
    #[inline]
    pub fn unhold(&mut self, peer: Peer, cost: usize) {
        let (_, endpoint, budget) = self.peers.get(peer);
        match endpoint.held.checked_sub(cost) {
            Some(held) => (endpoint.held, budget.held) = (held, budget.held - cost),
            // They outlived a guest that has been forgotten.
            None => return budget.fetched = budget.fetched.saturating_sub(cost),
        }
        self.consumed(peer, cost);
    }

    /// Notes that `peer` had no credit for a message that costs `cost`.
    pub fn relieve(&mut self, peer: Peer, cost: usize) {
        self.return_credit(peer, 0, true);
        let more = if self.peers.endpoint(peer).window < STEP { STEP } else { cost };
        self.widen(peer, more);
    }

    #[cold]
    fn widen(&mut self, peer: Peer, wanted: usize) {
        let (_, endpoint, budget) = self.peers.get(peer);
        let more = budget.grant(wanted.min(WIDEST - endpoint.window));
        budget.is_short |= more < wanted;
        endpoint.is_active = true;
        if more > 0 {
            endpoint.window += more;
            if !std::mem::replace(&mut endpoint.is_widened, true) {
                budget.widened.push(peer);
            }
            self.post(peer, Control::Credit(more).encode());
        }
    }

    /// If credit has been short since the last call, takes some back from the peers that have not used theirs.
    pub fn recall_idle_credit(&mut self) {
        if !self.peers.budget.has_been_short() {
            return;
        }
        for peer in std::mem::take(&mut self.peers.budget.widened) {
            let (_, endpoint, budget) = self.peers.get(peer);
            let idle = endpoint.window.saturating_sub(endpoint.held.max(budget.first_window));
            endpoint.is_widened = endpoint.window > budget.first_window;
            budget.widened.extend(endpoint.is_widened.then_some(peer));
            if endpoint.lost.is_some() {
                self.on_return(peer, idle);
            } else if !std::mem::take(&mut endpoint.is_active) && idle > 0 {
                self.post(peer, Control::Recall(idle).encode());
            }
        }
    }

    pub(super) fn on_credit(&mut self, peer: Peer, bytes: usize) -> Option<()> {
        let credit = &mut self.peers.endpoint(peer).credit;
        *credit = credit.checked_add(bytes).filter(|&credit| credit <= 4 * WIDEST)?;
        Some(())
    }

    pub(super) fn on_recall(&mut self, peer: Peer, most: usize) {
        self.backlog(peer).into_iter().for_each(|endpoint| endpoint.frames.push_back(Queued::Return(most)));
    }

    pub(super) fn on_return(&mut self, peer: Peer, bytes: usize) -> Option<()> {
        let (_, endpoint, budget) = self.peers.get(peer);
        endpoint.window = endpoint.window.checked_sub(bytes)?;
        budget.granted -= bytes;
        Some(())
    }
}
