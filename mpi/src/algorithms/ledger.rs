//! A communicator's order of collective calls. It gives each call its tag, and remembers enough of them to
//! explain a hang.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};

use super::label::Label;
use crate::lock;

// A tag's low bits count calls. Its high bits say which count it is, and are zero for the communicator's order.
pub(super) const COUNTED: u32 = (1 << 28) - 1;
pub(super) const PERSISTENT: u32 = 1 << 28;
/// Accepts, connects and spawns, which not every rank need start. Each has an even tag and the next.
pub(crate) const AGREEMENT: u32 = 2 << 28;
/// Stands for `MPI_Finalize`, whose messages are the engine's own.
pub(super) const FINALIZE: u32 = AGREEMENT | COUNTED;
/// The messages that end a sleep in a hall, whatever the call.
pub(super) const WAKE_UP: u32 = FINALIZE - 1;
const NOTICE: u32 = 3 << 28;
/// The rest of the tag is the program's, for a call that only some ranks make.
pub(super) const AMONG: u32 = 4 << 28;

/// The tag of the notices that say why the call with `tag` has failed.
pub(super) fn notice_tag(tag: u32) -> u32 {
    NOTICE | (tag ^ (tag & !COUNTED) >> 3) & COUNTED
}

/// The tag by which ranks leave the call in the order that has `tag`. Only a file's communicator has such calls, and it
/// has no persistent ones.
pub(super) fn desertion_tag(tag: u32) -> u32 {
    PERSISTENT | tag
}

/// How many of the latest calls in the order are remembered after their end.
pub(super) const RECENT: usize = 16;
/// In the bits of a recent call's label: a thread is blocked in it.
pub(super) const BLOCKED: u64 = 1;

#[derive(Default)]
pub(super) struct Ledger {
    /// The calls in the order so far. A program must not make two at once, so this has one writer at a time.
    pub count: AtomicU64,
    /// The bits of their labels, by number.
    pub recent: [AtomicU64; RECENT],
    /// The tag of the call that has last slept in the hall.
    pub asleep: AtomicU32,
    prepared: AtomicU32,
    /// By tag: the calls that have a [`Turn`], and the persistent ones that can be started.
    pub entries: Mutex<BTreeMap<u32, Entry>>,
}

#[derive(Default)]
pub(super) struct Entry {
    /// Its label, while it is under way.
    pub running: Option<Label>,
    /// How often it has been started, if it is persistent.
    pub starts: u32,
    /// The only ranks that take part, unless all do. In an intercommunicator they are remote ones.
    pub among: Option<Vec<u32>>,
}

/// A blocking call that is under way. It costs a few plain stores.
pub(super) struct Blocked<'a> {
    pub tag: u32,
    slot: &'a AtomicU64,
    label: u64,
}

impl Drop for Blocked<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.slot.store(self.label, Relaxed);
    }
}

/// Any other call that is under way.
pub(crate) struct Turn {
    pub(super) tag: u32,
    ledger: Arc<Ledger>,
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut entries = lock(&self.ledger.entries);
        if self.tag & !COUNTED != PERSISTENT {
            entries.remove(&self.tag);
        } else if let Some(entry) = entries.get_mut(&self.tag) {
            entry.running = None;
        }
    }
}

/// A persistent collective. All its starts have one tag, since ranks may start theirs in different orders.
pub(crate) struct Prepared {
    tag: u32,
    ledger: Arc<Ledger>,
}

impl Prepared {
    pub fn start(&self, label: Label) -> Turn {
        if let Some(entry) = lock(&self.ledger.entries).get_mut(&self.tag) {
            (entry.running, entry.starts) = (Some(label), entry.starts.wrapping_add(1));
        }
        Turn { tag: self.tag, ledger: self.ledger.clone() }
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        lock(&self.ledger.entries).remove(&self.tag);
    }
}

// A call takes its place when it is made, never inside a future: ranks agree only on the order of their calls.
impl Ledger {
    #[inline(always)]
    fn next(&self, bits: u64) -> (u32, &AtomicU64) {
        let number = self.count.load(Relaxed);
        let slot = &self.recent[number as usize % RECENT];
        slot.store(bits, Relaxed);
        self.count.store(number + 1, Relaxed);
        (number as u32 & COUNTED, slot)
    }

    /// Takes the next place in the order, for a call that ends before the next is made.
    #[inline(always)]
    pub fn block(&self, label: Label) -> Blocked<'_> {
        let label = label.bits();
        let (tag, slot) = self.next(label | BLOCKED);
        Blocked { tag, slot, label }
    }

    /// Takes the next place in the order.
    pub fn next_turn(self: &Arc<Self>, label: Label) -> Turn {
        self.turn(self.next(label.bits()).0, label, None)
    }

    /// Enters a call whose tag is settled.
    pub fn turn(self: &Arc<Self>, tag: u32, label: Label, among: Option<Vec<u32>>) -> Turn {
        lock(&self.entries).insert(tag, Entry { running: Some(label), starts: 0, among });
        Turn { tag, ledger: self.clone() }
    }

    pub fn prepare(self: &Arc<Self>) -> Prepared {
        let tag = self.prepared.fetch_add(1, Relaxed) & COUNTED | PERSISTENT;
        lock(&self.entries).insert(tag, Entry::default());
        Prepared { tag, ledger: self.clone() }
    }
}
