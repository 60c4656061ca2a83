//! Registers the program's memory, when that pays and is allowed.
//!
//! A registration of ordinary memory lasts for one message or operation, or for one window of the program's,
//! so it cannot go stale. Only pinned memory,
//! whose end is announced, keeps its registration, and that one gives peers no access by itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use headway_settings::Settings;
use slab::Slab;

use super::adapter::{Adapter, locked_memory_limit};
use super::break_even;
use super::ibv::{Domain, MemoryWindow, Registration, Remote, Rights};
use super::memory_windows::MemoryWindows;
use super::slots::{FRAME, INLINE};
use crate::{Key, Region};

/// Memory that stays mapped. It is registered when it is first used.
struct Pinned {
    region: Region,
    registration: Option<Arc<Registration>>,
}

/// What gives peers access. Dropping it ends that.
enum Exposure {
    Registration { _held: Registration },
    MemoryWindow(MemoryWindow),
}

pub struct Registry {
    exposures: Slab<Exposure>,
    /// Made when first needed; `Some(None)` where windows do not work.
    windows: Option<Option<MemoryWindows>>,
    /// By first address.
    pinned: BTreeMap<usize, Pinned>,
    /// The size from which ordinary memory is registered, once it is known.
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

impl Registry {
    pub fn new(domain: Arc<Domain>, settings: &Settings, safe_from_fork: bool) -> Self {
        // On real cards a new connection's queues count against the limit too.
        let allowance = locked_memory_limit().map_or(usize::MAX, |limit| limit - limit / 8);
        Self {
            exposures: Slab::new(),
            windows: (!domain.device.has_memory_windows()).then_some(None),
            pinned: BTreeMap::new(),
            threshold: settings.verbs_register_from,
            allowance: if safe_from_fork { allowance } else { 0 },
            registrations: 0,
            domain,
        }
    }

    /// The size from which registering ordinary memory is cheaper than copying it.
    pub fn threshold(&mut self) -> usize {
        *self.threshold.get_or_insert_with(|| break_even::measure(&self.domain))
    }

    fn register(&mut self, region: Region, rights: Rights) -> Option<Registration> {
        if self.domain.registered().saturating_add(region.len) > self.allowance {
            return None;
        }
        self.registrations += 1;
        Registration::new(&self.domain, region, rights).ok()
    }

    pub fn pin(&mut self, region: Region) {
        self.pinned.insert(region.start.addr(), Pinned { region, registration: None });
    }

    pub fn unpin(&mut self, region: Region) {
        self.pinned.remove(&region.start.addr());
    }

    /// The lasting registration that covers `region`, if it lies in pinned memory.
    fn lasting(&mut self, region: Region) -> Option<Arc<Registration>> {
        let (&start, pinned) = self.pinned.range(..=region.start.addr()).next_back()?;
        if region.start.addr() - start + region.len > pinned.region.len {
            return None;
        }
        if pinned.registration.is_some() {
            return pinned.registration.clone();
        }
        let rights = if self.domain.device.has_memory_windows() {
            Rights::LocalWriteAndWindows
        } else {
            Rights::LocalWrite
        };
        let registration = Arc::new(self.register(pinned.region, rights)?);
        Some(self.pinned.get_mut(&start)?.registration.insert(registration).clone())
    }

    /// A registration through which the card may write `region` for this process.
    pub fn destination(&mut self, region: Region) -> Option<Arc<Registration>> {
        self.lasting(region).or_else(|| {
            // The sender has paid for its side already, and refusing would make it copy as well.
            let pays = region.len >= self.threshold() / 2;
            pays.then(|| self.register(region, Rights::LocalWrite))?.map(Arc::new)
        })
    }

    /// A registration for the local bytes of a put, or of a get if they `are_written`, unless copying is cheaper.
    pub fn origin(&mut self, region: Region, are_written: bool) -> Option<Arc<Registration>> {
        if region.len <= INLINE {
            return None;
        }
        self.lasting(region).or_else(|| {
            let rights = if are_written { Rights::LocalWrite } else { Rights::LocalRead };
            (region.len > FRAME && region.len >= self.threshold())
                .then(|| self.register(region, rights))?
                .map(Arc::new)
        })
    }

    /// Lets peers read `region`, and nothing around it, until [`conceal`](Self::conceal).
    ///
    /// # Safety
    /// The region must stay readable while a peer may use the key.
    pub unsafe fn expose(&mut self, adapter: &Adapter, region: Region) -> Option<Key> {
        // SAFETY: the caller's promise.
        let (key, exposure) = match unsafe { self.window(adapter, region) } {
            Some(window) => (window.remote_key(), Exposure::MemoryWindow(window)),
            None if region.len < self.threshold() => return None,
            None => {
                let registration = self.register(region, Rights::RemoteRead)?;
                (registration.remote_key, Exposure::Registration { _held: registration })
            }
        };
        Some(self.keep(region, key, exposure))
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
    unsafe fn window(&mut self, adapter: &Adapter, region: Region) -> Option<MemoryWindow> {
        // One frame costs less than a read.
        if matches!(self.windows, Some(None)) || !(FRAME..=MemoryWindows::LONGEST).contains(&region.len) {
            return None;
        }
        let memory = self.lasting(region)?;
        let windows = self.windows.get_or_insert_with(|| MemoryWindows::new(adapter).ok());
        // SAFETY: the caller's promise.
        let opened = unsafe { windows.as_mut()?.open(memory, region) };
        opened.inspect_err(|_| *windows = None).ok()
    }

    pub fn conceal(&mut self, Key([_, numbers]): Key) {
        if let Some(Exposure::MemoryWindow(window)) = self.exposures.try_remove((numbers >> 32) as usize)
            && let Some(Some(windows)) = &mut self.windows
            && windows.shut(window).is_err()
        {
            self.windows = Some(None);
        }
    }
}
