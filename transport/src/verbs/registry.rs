//! Registers the program's memory, when that pays and is allowed.
//!
//! A registration *lasts* from one message to the next only where it cannot go stale unseen: with on-demand paging, in the
//! cache, and with neither of those in pinned memory, whose end is announced. A lasting one gives peers no access by itself, but through
//! a memory window for each exposure. Any other is for one message or operation, or for one window of the program's.

use std::collections::BTreeMap;
use std::sync::Arc;

use headway_settings::Settings;
use slab::Slab;

use super::adapter::Adapter;
use super::break_even;
use super::ibv::{Domain, MemoryWindow, Registration, Remote, Rights};
use super::memory_windows::MemoryWindows;
use super::on_demand::OnDemand;
use super::slots::FRAME;
use crate::cache::Cache;
use crate::{Key, Region};

/// How much of the memory that may be registered the cache may hold. The rest is for what cannot wait for an eviction.
const CACHE_SHARE: usize = 4;

/// Memory that stays mapped. It is registered when it is first used.
struct Pinned {
    region: Region,
    registration: Option<Arc<Registration>>,
}

/// What gives peers access. Dropping it ends that.
enum Exposure {
    Registration { _held: Registration },
    MemoryWindow { window: MemoryWindow, len: usize, holders: usize },
}

pub struct Registry {
    exposures: Slab<Exposure>,
    /// The latest open window at each address. Sends of one buffer that are under way together share it.
    open: BTreeMap<u64, Key>,
    /// Made when first needed; `Some(None)` where windows do not work.
    windows: Option<Option<MemoryWindows>>,
    /// By first address.
    pinned: BTreeMap<usize, Pinned>,
    /// Made when first needed; `Some(None)` where it is not allowed or does not work.
    on_demand: Option<Option<OnDemand>>,
    cache: Cache<Registration>,
    /// The size from which ordinary memory gets a lasting registration.
    lasting_from: usize,
    /// The size from which it is otherwise registered for one use, once that is known.
    threshold: Option<usize>,
    /// The most bytes that are registered at once.
    allowance: usize,
    /// How often the program's memory has been registered.
    pub registrations: u64,
    domain: Arc<Domain>,
}

/// The place `offset` bytes into the memory that a [`Key`] stands for.
pub fn decode(Key([address, numbers]): Key, offset: usize) -> Remote {
    Remote { address: address.wrapping_add(offset as u64), key: numbers as u32 }
}

/// The place of a key's exposure.
fn place(Key([_, numbers]): Key) -> usize {
    (numbers >> 32) as usize
}

impl Registry {
    pub fn new(adapter: &Adapter, settings: &Settings, safe_from_fork: bool) -> Self {
        let (domain, allowance) = (adapter.domain.clone(), adapter.budget.registrations);
        let has_windows = domain.device.has_memory_windows();
        // Otherwise a child would lack whatever else lies in the pages of a buffer that was once sent.
        let capacity =
            if Domain::copies_on_fork() { settings.verbs_cache.min(allowance / CACHE_SHARE) } else { 0 };
        Self {
            exposures: Slab::new(),
            open: BTreeMap::new(),
            windows: (!has_windows).then_some(None),
            pinned: BTreeMap::new(),
            on_demand: (!has_windows || !settings.verbs_on_demand).then_some(None),
            cache: Cache::new(capacity),
            lasting_from: settings.verbs_register_from.unwrap_or(0),
            threshold: settings.verbs_register_from,
            allowance: if safe_from_fork { allowance } else { 0 },
            registrations: 0,
            domain,
        }
    }

    /// The size from which registering ordinary memory is cheaper than copying it.
    fn threshold(&mut self) -> usize {
        *self.threshold.get_or_insert_with(|| break_even::measure(&self.domain))
    }

    /// What becomes of the registrations of ordinary memory, for `headway info`.
    pub fn describe(&mut self, adapter: &Adapter) -> String {
        if self.on_demand(adapter).is_some() {
            return "ordinary memory is paged in on demand".to_owned();
        }
        let once = format!("registered for each message from {} KiB", self.threshold() >> 10);
        match self.cache.capacity() {
            Ok(0) => format!("ordinary memory is {once}"),
            Ok(bytes) => {
                format!("{} KiB of ordinary memory stay registered, and the rest is {once}", bytes >> 10)
            }
            Err(why) => format!("ordinary memory is {once}, since userfaultfd is not available: {why}"),
        }
    }

    /// Lets go of memory that the program has freed.
    pub fn tidy(&mut self) {
        self.cache.tidy();
    }

    fn register(&mut self, region: Region, rights: Rights) -> Option<Registration> {
        let len = Some(region.pages().len()).filter(|&len| len <= self.allowance)?;
        loop {
            if self.domain.registered().saturating_add(len) <= self.allowance {
                self.registrations += 1;
                match Registration::new(&self.domain, region, rights) {
                    // The program may have locked memory too, or the card may be out of keys.
                    Err(why) if why.raw_os_error() == Some(libc::ENOMEM) => {}
                    made => return made.ok(),
                }
            }
            self.cache.evict().then_some(())?;
        }
    }

    fn register_to_last(&mut self, region: Region) -> Option<Registration> {
        let has_windows = self.domain.device.has_memory_windows();
        self.register(region, if has_windows { Rights::LocalWriteAndWindows } else { Rights::LocalWrite })
    }

    pub fn pin(&mut self, region: Region) {
        self.pinned.insert(region.start.addr(), Pinned { region, registration: None });
    }

    pub fn unpin(&mut self, region: Region) {
        self.pinned.remove(&region.start.addr());
    }

    /// A lasting registration that covers `region`, for the card to read, or to write if it `is_written`.
    fn lasting(&mut self, adapter: &Adapter, region: Region, is_written: bool) -> Option<Arc<Registration>> {
        let block = self.pinned_around(region);
        // One frame costs less than a read.
        if region.len <= FRAME || region.len < self.lasting_from && block.is_none() {
            return None;
        }
        if let Some(all) = self.on_demand(adapter) {
            return Some(if is_written { &all.destination } else { &all.source }.clone());
        }
        let kept = self.cache.find(region).or_else(|| {
            let place =
                block.and_then(|block| self.cache.admit(block)).or_else(|| self.cache.admit(region))?;
            let registration = self.register_to_last(place.region())?;
            Some(self.cache.keep(place, registration))
        });
        // Only the cache would notice if the program discarded pages of the block.
        kept.or_else(|| self.pinned(block.filter(|_| self.cache.is_off())?))
    }

    fn on_demand(&mut self, adapter: &Adapter) -> Option<&OnDemand> {
        self.on_demand.get_or_insert_with(|| OnDemand::new(adapter).ok()).as_ref()
    }

    /// The pinned block that holds `region`.
    fn pinned_around(&self, region: Region) -> Option<Region> {
        let (start, pinned) = self.pinned.range(..=region.start.addr()).next_back()?;
        (region.start.addr() - start + region.len <= pinned.region.len).then_some(pinned.region)
    }

    fn pinned(&mut self, block: Region) -> Option<Arc<Registration>> {
        let start = block.start.addr();
        if let found @ Some(_) = &self.pinned.get(&start)?.registration {
            return found.clone();
        }
        let registration = Arc::new(self.register_to_last(block)?);
        Some(self.pinned.get_mut(&start)?.registration.insert(registration).clone())
    }

    /// A registration through which the card may write `region` for this process.
    pub fn destination(&mut self, adapter: &Adapter, region: Region) -> Option<Arc<Registration>> {
        self.lasting(adapter, region, true).or_else(|| {
            // The sender has paid for its side already, and refusing would make it copy as well.
            let pays = region.len >= self.threshold() / 2;
            pays.then(|| self.register(region, Rights::LocalWrite))?.map(Arc::new)
        })
    }

    /// A registration for the local bytes of a put, or of a get if they `are_written`, unless copying is cheaper.
    pub fn origin(
        &mut self,
        adapter: &Adapter,
        region: Region,
        are_written: bool,
    ) -> Option<Arc<Registration>> {
        if region.len <= FRAME {
            return None;
        }
        self.lasting(adapter, region, are_written).or_else(|| {
            let rights = if are_written { Rights::LocalWrite } else { Rights::LocalRead };
            (region.len >= self.threshold()).then(|| self.register(region, rights))?.map(Arc::new)
        })
    }

    /// Lets peers read `region`, and nothing around it, until [`conceal`](Self::conceal).
    ///
    /// # Safety
    /// The region must stay readable while a peer may use the key.
    pub unsafe fn expose(&mut self, adapter: &Adapter, region: Region) -> Option<Key> {
        // SAFETY: the caller's promise.
        unsafe { self.window(adapter, region) }.or_else(|| {
            let pays = region.len >= self.threshold();
            let registration = pays.then(|| self.register(region, Rights::RemoteRead))??;
            Some(self.keep(region, registration.remote_key, Exposure::Registration { _held: registration }))
        })
    }

    /// Lets peers read, write and change `region`, and nothing around it, until [`conceal`](Self::conceal).
    ///
    /// # Safety
    /// The region must stay valid until then.
    pub unsafe fn share(&mut self, region: Region) -> Option<Key> {
        let registration = self.register(region, Rights::Remote)?;
        Some(self.keep(region, registration.remote_key, Exposure::Registration { _held: registration }))
    }

    fn keep(&mut self, region: Region, key: u32, exposure: Exposure) -> Key {
        Key([region.start as u64, (self.exposures.insert(exposure) as u64) << 32 | u64::from(key)])
    }

    /// # Safety
    /// As for [`expose`](Self::expose).
    unsafe fn window(&mut self, adapter: &Adapter, region: Region) -> Option<Key> {
        // One frame costs less than a read.
        if matches!(self.windows, Some(None)) || !(FRAME..=MemoryWindows::LONGEST).contains(&region.len) {
            return None;
        }
        let memory = self.lasting(adapter, region, false)?;
        if let Some(&key) = self.open.get(&(region.start as u64))
            && let Exposure::MemoryWindow { window, len, holders } = &mut self.exposures[place(key)]
            && *len == region.len
            && window.is_on(&memory)
        {
            *holders += 1;
            return Some(key);
        }
        let windows = self.windows.get_or_insert_with(|| MemoryWindows::new(adapter).ok());
        // SAFETY: the caller's promise.
        let window =
            unsafe { windows.as_mut()?.open(memory, region) }.inspect_err(|_| *windows = None).ok()?;
        let key = self.keep(
            region,
            window.remote_key(),
            Exposure::MemoryWindow { window, len: region.len, holders: 1 },
        );
        self.open.insert(region.start as u64, key);
        Some(key)
    }

    pub fn conceal(&mut self, key @ Key([address, _]): Key) {
        if let Some(Exposure::MemoryWindow { holders: holders @ 2.., .. }) =
            self.exposures.get_mut(place(key))
        {
            *holders -= 1;
            return;
        }
        if self.open.get(&address) == Some(&key) {
            self.open.remove(&address);
        }
        if let Some(Exposure::MemoryWindow { window, .. }) = self.exposures.try_remove(place(key))
            && let Some(Some(windows)) = &mut self.windows
            && windows.shut(window).is_err()
        {
            self.windows = Some(None);
        }
    }
}
