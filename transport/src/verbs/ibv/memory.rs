//! The protection domain, and the registrations and windows in it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::sys::{self, ibv_access_flags as access};
use super::{Device, Handle, status};
use crate::Region;

/// A protection domain: its keys work only through its own queue pairs.
pub struct Domain {
    pub(super) handle: Handle<sys::ibv_pd>,
    /// The bytes that all live registrations lock.
    registered: AtomicUsize,
    pub device: Device,
}

impl Domain {
    pub fn new(device: Device) -> io::Result<Arc<Self>> {
        // SAFETY: the context is open.
        let handle = Handle::new(unsafe { sys::ibv_alloc_pd(device.context.get()) })?;
        Ok(Arc::new(Self { handle, registered: AtomicUsize::new(0), device }))
    }

    pub fn registered(&self) -> usize {
        self.registered.load(Relaxed)
    }

    /// Makes sure that a `fork` cannot part this process from the pages that the card uses. Since
    /// Linux 5.12 the kernel sees to that; before, the library has to keep them from the child.
    pub fn protect_from_fork() -> io::Result<()> {
        if !sys::is_loaded() {
            return Ok(());
        }
        // SAFETY: neither call has another precondition.
        unsafe {
            match sys::ibv_is_fork_initialized() {
                sys::IBV_FORK_DISABLED => status(sys::ibv_fork_init()),
                _ => Ok(()),
            }
        }
    }

    /// Whether a forked child gets copies of registered pages, and does not go without them.
    pub fn copies_on_fork() -> bool {
        // SAFETY: it has no precondition.
        unsafe { sys::ibv_is_fork_initialized() == sys::IBV_FORK_UNNEEDED }
    }
}

impl Drop for Domain {
    fn drop(&mut self) {
        // SAFETY: whatever was made in the domain shares ownership of it, and is gone.
        unsafe { sys::ibv_dealloc_pd(self.handle.get()) };
    }
}

/// What the card may do with registered memory, beyond reading it for this process.
#[derive(Clone, Copy)]
pub enum Rights {
    /// Nothing.
    LocalRead,
    /// Bind windows to it.
    LocalReadAndWindows,
    /// Write it for this process.
    LocalWrite,
    /// That, and bind windows to it.
    LocalWriteAndWindows,
    /// Read it for a peer.
    RemoteRead,
    /// Read and write it for a peer, with atomics if the device has them.
    Remote,
}

/// Memory that is known to the card.
pub struct Registration {
    pub(super) handle: Handle<sys::ibv_mr>,
    locked: usize,
    pub local_key: u32,
    pub remote_key: u32,
    domain: Arc<Domain>,
}

impl Registration {
    /// Registering touches no byte. It is posting work or giving a key away that is unsafe.
    pub fn new(domain: &Arc<Domain>, region: Region, rights: Rights) -> io::Result<Self> {
        let made = Self::make(domain, region, rights, access(0), region.pages().len())?;
        headway_meters::Meter::RegisteredBytes.add(region.len);
        Ok(made)
    }

    /// Covers all memory, present and to come, and locks none.
    pub fn on_demand(domain: &Arc<Domain>, rights: Rights) -> io::Result<Self> {
        let everything = Region { start: std::ptr::null_mut(), len: usize::MAX };
        Self::make(domain, everything, rights, access::IBV_ACCESS_ON_DEMAND, 0)
    }

    fn make(
        domain: &Arc<Domain>,
        region: Region,
        rights: Rights,
        paging: access,
        locked: usize,
    ) -> io::Result<Self> {
        // Bytes may land in any order where only a completion tells of them. In a window the program may poll for a
        // put that follows a flush. The library drops the flag where the kernel does not know it.
        let order =
            if matches!(rights, Rights::Remote) { access(0) } else { access::IBV_ACCESS_RELAXED_ORDERING };
        let flags = match rights {
            Rights::LocalRead => access(0),
            Rights::LocalReadAndWindows => access::IBV_ACCESS_MW_BIND,
            Rights::Remote => {
                let atomics =
                    if domain.device.has_atomics() { access::IBV_ACCESS_REMOTE_ATOMIC } else { access(0) };
                access::IBV_ACCESS_LOCAL_WRITE
                    | access::IBV_ACCESS_REMOTE_READ
                    | access::IBV_ACCESS_REMOTE_WRITE
                    | atomics
            }
            Rights::LocalWrite => access::IBV_ACCESS_LOCAL_WRITE,
            Rights::LocalWriteAndWindows => access::IBV_ACCESS_LOCAL_WRITE | access::IBV_ACCESS_MW_BIND,
            Rights::RemoteRead => access::IBV_ACCESS_REMOTE_READ,
        } | paging
            | order;
        // SAFETY: the kernel checks the range, and a registration that it returns is initialised.
        unsafe {
            let made = sys::ibv_reg_mr(domain.handle.get(), region.start.cast(), region.len, flags.0 as i32);
            let handle = Handle::new(made)?;
            domain.registered.fetch_add(locked, Relaxed);
            headway_meters::Meter::Registrations.add(1);
            let (local_key, remote_key) = ((*made).lkey, (*made).rkey);
            Ok(Self { handle, locked, local_key, remote_key, domain: domain.clone() })
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: a window that is bound to it shares ownership of it, so none is.
        unsafe { sys::ibv_dereg_mr(self.handle.get()) };
        self.domain.registered.fetch_sub(self.locked, Relaxed);
    }
}

/// A key that can be pointed at part of a registration, and withdrawn, with no system call.
pub struct MemoryWindow {
    pub(super) handle: Handle<sys::ibv_mw>,
    /// What it is or may still be bound to.
    pub(super) memory: Option<Arc<Registration>>,
    _domain: Arc<Domain>,
}

impl MemoryWindow {
    pub fn new(domain: &Arc<Domain>) -> io::Result<Self> {
        // SAFETY: the domain is alive.
        let made = unsafe { sys::ibv_alloc_mw(domain.handle.get(), sys::ibv_mw_type::IBV_MW_TYPE_1) };
        Ok(Self { handle: Handle::new(made)?, memory: None, _domain: domain.clone() })
    }

    /// The key of the latest binding.
    pub fn remote_key(&self) -> u32 {
        // SAFETY: the window is alive.
        unsafe { (*self.handle.get()).rkey }
    }

    pub fn is_on(&self, memory: &Arc<Registration>) -> bool {
        self.memory.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, memory))
    }

    /// Lets go of the registration, once an unbinding has completed.
    pub fn unbound(&mut self) {
        self.memory = None;
    }
}

impl Drop for MemoryWindow {
    fn drop(&mut self) {
        // SAFETY: the window is alive. Freeing it ends any binding.
        unsafe { sys::ibv_dealloc_mw(self.handle.get()) };
    }
}
