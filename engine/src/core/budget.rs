//! How a rank's limit on unmatched bytes is in use.
//!
//! Each lane keeps its own account, and sees the others' as they were when it last settled. It settles whenever it
//! takes more, so the limit holds for the sum. What it has given back shows once it next settles.

use std::sync::{Arc, Mutex, PoisonError};

use headway_transport::Peer;

/// Keeps every amount within an `i32`.
pub const WIDEST: usize = 1 << 30;
/// The first windows of a further lane are this many times narrower. Nothing is set aside for them.
const NARROWER: usize = 256;

/// The figures of a [`Budget`] that add up over the lanes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Account {
    granted: usize,
    held: usize,
    fetched: usize,
    /// How many looks for idle credit have found that something was refused.
    shortages: usize,
}

impl Account {
    fn combine(self, other: Self, by: fn(usize, usize) -> usize) -> Self {
        Self {
            granted: by(self.granted, other.granted),
            held: by(self.held, other.held),
            fetched: by(self.fetched, other.fetched),
            shortages: by(self.shortages, other.shortages),
        }
    }
}

/// One lane's part.
#[derive(Default)]
pub struct Budget {
    /// The limit, less what allocating wastes.
    usable: usize,
    /// The most that the unspent parts of all lanes' windows may add up to.
    pub pool: usize,
    /// What the windows add up to.
    pub granted: usize,
    /// What unmatched messages take of that.
    pub held: usize,
    /// What is held that came with no credit.
    pub fetched: usize,
    /// The window that the job's ranks have at each other from the start.
    pub first_window: usize,
    /// The peers with more than that.
    pub widened: Vec<Peer>,
    /// Whether anything has been refused since the last look for idle credit.
    pub is_short: bool,
    shortages: usize,
    /// Those of all lanes, at that look.
    shortages_seen: usize,
    /// This lane's share of `total`, and the rest of it.
    settled: Account,
    others: Account,
    total: Arc<Mutex<Account>>,
}

impl Budget {
    /// Shares `limit` out in a job of `ranks`. A rank that holds under half of it has room for `largest` more.
    pub fn new(limit: usize, ranks: u32, largest: usize) -> Self {
        // The rest is for spare blocks, the allocator's own overhead, and the buffers that a flood fills.
        let usable = limit - (limit / 4).min(2 << 20).max(limit / 16);
        let pool = usable.saturating_sub(limit / 2 + largest);
        let first_window = (pool / 4 / ranks as usize).min(WIDEST);
        Self { usable, pool, granted: first_window * ranks as usize, first_window, ..Self::default() }
    }

    /// The budget of another lane, given that of the first.
    pub fn for_lane(&mut self, ranks: u32) -> Self {
        self.settle();
        let (usable, pool, first_window) = (self.usable, self.pool, self.first_window / NARROWER);
        let (granted, total) = (first_window * ranks as usize, self.total.clone());
        let mut budget = Self { usable, pool, granted, first_window, total, ..Self::default() };
        budget.settling(|_| ());
        budget
    }

    fn own(&self) -> Account {
        Account { granted: self.granted, held: self.held, fetched: self.fetched, shortages: self.shortages }
    }

    fn all(&self) -> Account {
        self.own().combine(self.others, usize::wrapping_add)
    }

    /// Lets `act` see the other lanes' accounts as they are, and then shows them this one's.
    fn settling<R>(&mut self, act: impl FnOnce(&mut Self) -> R) -> R {
        let total = self.total.clone();
        let mut total = total.lock().unwrap_or_else(PoisonError::into_inner);
        self.others = total.combine(self.settled, usize::wrapping_sub);
        let result = act(self);
        (self.settled, *total) = (self.own(), self.all());
        result
    }

    /// Shows the other lanes what this one has given back, if anything.
    pub fn settle(&mut self) {
        if self.own() != self.settled {
            self.settling(|_| ());
        }
    }

    /// The most that all windows may add up to just now.
    fn most(&self) -> usize {
        let Account { held, fetched, .. } = self.all();
        (self.pool + held).min(self.usable.saturating_sub(fetched))
    }

    /// What may still be granted.
    pub fn spare(&self) -> usize {
        self.most().saturating_sub(self.all().granted)
    }

    /// By how much the windows should narrow.
    pub fn overdraft(&self) -> usize {
        self.all().granted.saturating_sub(self.most())
    }

    /// Grants up to `wanted` more, and tells how much.
    pub fn grant(&mut self, wanted: usize) -> usize {
        self.settling(|budget| {
            let more = wanted.min(budget.spare());
            budget.granted += more;
            more
        })
    }

    /// Charges `cost` for a payload that is fetched, if there is room.
    pub fn charge(&mut self, cost: usize) -> bool {
        self.settling(|budget| {
            let Account { granted, held, fetched, .. } = budget.all();
            // The first windows of very many guests may overdraw the pool, but never take from the other half.
            let has_room = fetched + cost + granted.min(budget.pool + held) <= budget.usable;
            budget.fetched += if has_room { cost } else { 0 };
            budget.is_short |= !has_room;
            has_room
        })
    }

    /// Whether any lane has refused something since the last call.
    pub fn has_been_short(&mut self) -> bool {
        self.settling(|budget| {
            budget.shortages += usize::from(std::mem::take(&mut budget.is_short));
            let shortages = budget.all().shortages;
            std::mem::replace(&mut budget.shortages_seen, shortages) != shortages
        })
    }
}

#[cfg(all(test, not(loom)))]
#[test]
fn lanes_share_one_limit_and_each_may_use_half_of_it() {
    let (limit, cost) = (8 << 20, 1 << 10);
    let fill = |budget: &mut Budget| cost * (0..).take_while(|_| budget.charge(cost)).count();
    let mut first = Budget::new(limit, 2, cost);
    let mut lanes = [(); 2].map(|()| first.for_lane(2));
    let granted = first.grant(limit) + lanes[0].grant(limit);
    let fetched = fill(&mut lanes[1]);
    assert!(fetched >= limit / 2 && granted + fetched <= limit);
    assert_eq!(fill(&mut first) + fill(&mut lanes[0]), 0);
    assert!(lanes[1].has_been_short() && first.has_been_short() && !first.has_been_short());
    lanes[1].fetched = 0;
    lanes[1].settle();
    assert_eq!(fill(&mut first), fetched);
}
