//! The registration cache: keeps registrations of the program's memory for as long as the kernel vouches for them.
//!
//! userfaultfd tells when memory is unmapped, moved or discarded. Its event for an unmapping comes late: another
//! thread may have mapped the address again and sent from it. But the kernel counts a change as under way from
//! before it begins until its event has been taken. So each use asks the kernel that none is, and then reads the
//! log. The same question finds a mapping that was replaced with no event, as by `shmat`. `fork` needs nothing,
//! since the child gets copies of pinned pages.
//!
//! Read this file, then `monitor` and its `log`, and `discards`. `userfaultfd` and `mappings` ask the kernel.

mod discards;
mod log;
mod mappings;
mod monitor;
#[cfg(all(test, not(loom)))]
mod tests;
mod userfaultfd;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use self::discards::Discards;
use self::monitor::Monitor;
use self::userfaultfd::Standing;
use crate::Region;

/// The most registrations that are kept.
const MOST: usize = 1024;

/// Trying to keep a registration costs about as much as reading so many lines of the list of mappings, beside those
/// that it does read. A buffer that is used only once never repays that, so tries are paid for from a credit.
const PRICE: isize = 256;

/// The bytes of buffers that earn the credit for one line: they travel for several times as long as it takes to read.
const EARNING: usize = 32 << 10;

/// The credit at first and at most, which is enough to fill the cache.
const CREDIT: isize = 2 * PRICE * MOST as isize;

/// Pages that may be registered and [kept](Cache::keep).
pub struct Admitted {
    pages: Range<usize>,
    /// Their share of each mapping that they lie in.
    parts: Vec<Range<usize>>,
}

impl Admitted {
    pub fn region(&self) -> Region {
        Region { start: std::ptr::with_exposed_provenance_mut(self.pages.start), len: self.pages.len() }
    }
}

struct Entry<T> {
    place: Admitted,
    registration: Arc<T>,
    last_use: u64,
}

/// Registrations, each a `T`, that pin their pages for writing.
pub struct Cache<T> {
    /// By first address. They may overlap, but none lies within another, so their ends are in order too.
    entries: BTreeMap<usize, Entry<T>>,
    bytes: usize,
    /// The most bytes. It is 0 once the kernel has refused a monitor.
    capacity: usize,
    uses: u64,
    credit: isize,
    discards: Discards,
    /// Started when it is first needed.
    monitor: Option<Arc<Monitor>>,
    /// How many changes of its log have been applied.
    applied: u64,
}

impl<T> Cache<T> {
    pub fn new(capacity: usize) -> Self {
        let (entries, discards) = Default::default();
        Self { entries, bytes: 0, capacity, uses: 0, credit: CREDIT, discards, monitor: None, applied: 0 }
    }

    /// The most bytes that it keeps, or why the kernel lets it keep none.
    pub fn capacity(&self) -> io::Result<usize> {
        userfaultfd::Userfaultfd::open().map(|_| self.capacity)
    }

    /// Whether it keeps nothing, by a setting or since the kernel has refused.
    pub fn is_off(&self) -> bool {
        self.capacity == 0
    }

    /// A registration that covers `region`, with the pages that are there now.
    pub fn find(&mut self, region: Region) -> Option<Arc<T>> {
        self.uses += 1;
        self.credit = CREDIT.min(self.credit + region.len.div_ceil(EARNING) as isize);
        let (place, kernel) = (self.covering(&region.pages())?, &self.monitor.as_ref()?.kernel);
        let start = place.pages.start;
        match place.parts.iter().map(|part| kernel.standing(part)).find(|&it| it != Standing::Monitored) {
            None => self.catch_up()?,
            Some(Standing::Changing) => return None,
            Some(_) => self.remove(start),
        }
        let entry = self.entries.get_mut(&start)?;
        entry.last_use = self.uses;
        Some(entry.registration.clone())
    }

    /// Monitors the pages of `region`, which was not found, and makes room for them, if all that can be done and pays.
    pub fn admit(&mut self, region: Region) -> Option<Admitted> {
        let pages = region.pages();
        // If it is covered, it was not found only because a change was under way.
        if pages.len() > self.capacity || self.credit < 0 || self.covering(&pages).is_some() {
            return None;
        }
        // At random, so that in a repeating pattern of buffers it is not always the same one's turn.
        self.credit -= fastrand::isize(PRICE / 2..3 * PRICE / 2);
        let mappings = self.mappings(&pages)?;
        let monitor = self.monitor()?;
        if self.discards.touch(&pages) {
            self.discards.review().ok()?;
        }
        let mut parts = Vec::new();
        for mapping in mappings {
            // What is kept there is of a mapping that has ended with no event, and would pass for current again.
            if monitor.kernel.standing(&mapping) != Standing::Monitored {
                self.remove_where(&mapping, |_| true);
            }
            // Monitoring only the buffer would split the mapping, and `mremap` fails across a split.
            // This also takes the lock on the mappings.
            monitor.kernel.register(&mapping).ok()?;
            parts.push(mapping.start.max(pages.start)..mapping.end.min(pages.end));
        }
        parts.iter().all(|part| monitor.kernel.standing(part) == Standing::Monitored).then_some(())?;
        self.catch_up()?;
        if self.discards.touch(&pages) {
            return None;
        }
        self.remove_where(&pages, |kept| pages.start <= kept.start && kept.end <= pages.end);
        while self.entries.len() >= MOST || self.bytes + pages.len() > self.capacity {
            self.evict().then_some(())?;
        }
        Some(Admitted { pages, parts })
    }

    /// Keeps what was registered for the pages just admitted.
    pub fn keep(&mut self, place: Admitted, registration: T) -> Arc<T> {
        let registration = Arc::new(registration);
        self.bytes += place.pages.len();
        let entry = Entry { place, registration: registration.clone(), last_use: self.uses };
        self.entries.insert(entry.place.pages.start, entry);
        registration
    }

    /// Ends the idle registration that was used longest ago, and tells whether there was one.
    pub fn evict(&mut self) -> bool {
        let idle = self.entries.iter().filter(|(_, entry)| Arc::strong_count(&entry.registration) == 1);
        let oldest = idle.min_by_key(|(_, entry)| entry.last_use).map(|(&start, _)| start);
        oldest.map(|start| self.remove(start)).is_some()
    }

    /// Ends the registrations that are known to be stale, which still hold the memory that the program has freed.
    pub fn tidy(&mut self) {
        if let Some(count) = self.monitor.as_ref().and_then(|monitor| monitor.log.count()) {
            self.apply(count);
        }
    }

    fn covering(&self, pages: &Range<usize>) -> Option<&Admitted> {
        let (_, entry) = self.entries.range(..=pages.start).next_back()?;
        Some(&entry.place).filter(|place| place.pages.end >= pages.end)
    }

    /// The whole mappings that `pages` lie in, if all are of the kind that can be monitored.
    fn mappings(&mut self, pages: &Range<usize>) -> Option<Vec<Range<usize>>> {
        let (mut found, mut covered) = (Vec::new(), pages.start);
        for mapping in mappings::anonymous(false).inspect(|_| self.credit -= 1).flatten() {
            if mapping.start > covered {
                break;
            }
            if mapping.end > covered {
                covered = mapping.end;
                found.push(mapping);
            }
            if covered >= pages.end {
                return Some(found);
            }
        }
        None
    }

    /// The monitor, once it runs.
    fn monitor(&mut self) -> Option<Arc<Monitor>> {
        if self.monitor.is_none() {
            self.monitor = Monitor::get().inspect_err(|_| self.capacity = 0).ok();
        }
        self.catch_up()?;
        self.monitor.clone()
    }

    /// Applies all changes that have left the kernel.
    fn catch_up(&mut self) -> Option<()> {
        self.monitor.as_ref()?.changes().map(|count| self.apply(count))
    }

    fn apply(&mut self, count: u64) {
        let Some(monitor) = self.monitor.as_ref().filter(|_| self.applied < count).cloned() else { return };
        for change in monitor.log.read(std::mem::replace(&mut self.applied, count)..count) {
            self.remove_where(&change.pages, |_| true);
            if change.is_discard {
                self.discards.add(change.pages);
            }
        }
    }

    /// Removes the `doomed` among the entries that overlap `pages`.
    fn remove_where(&mut self, pages: &Range<usize>, doomed: impl Fn(&Range<usize>) -> bool) {
        let before = self.entries.range(..pages.end).rev().map(|(_, entry)| &entry.place.pages);
        let overlapping = before.take_while(|kept| kept.end > pages.start);
        let starts: Vec<_> = overlapping.filter(|kept| doomed(kept)).map(|kept| kept.start).collect();
        starts.into_iter().for_each(|start| self.remove(start));
    }

    fn remove(&mut self, start: usize) {
        self.bytes -= self.entries.remove(&start).map_or(0, |entry| entry.place.pages.len());
    }
}
