//! Windows.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};

use headway_mpi_internal::raw::{Flavor, UntypedWindow};

use super::attributes::Attributes;
use super::errhandler::Handler;
use crate::args::mpich::{FLAVOR, MODEL};
use crate::prelude::*;
use crate::process;

static WINDOWS: HandleTable<WinObject> = HandleTable::new(HandleKind::Win);

pub struct WinObject {
    window: UntypedWindow,
    pub attributes: Attributes,
    handler: Mutex<Handler>,
    /// What the predefined attributes point to.
    size: Aint,
    unit: c_int,
    /// These two are by ABI.
    flavor: [c_int; 2],
    model: [c_int; 2],
}

impl Deref for WinObject {
    type Target = UntypedWindow;

    #[inline(always)]
    fn deref(&self) -> &UntypedWindow {
        &self.window
    }
}

impl WinObject {
    pub fn handler(&self) -> MutexGuard<'_, Handler> {
        lock(&self.handler)
    }

    /// The value of `key`, if it is a predefined attribute of windows.
    pub fn predefined(&self, abi: Abi, key: c_int) -> Option<usize> {
        let address = |int: &c_int| std::ptr::from_ref(int).expose_provenance();
        Some(match key {
            MPI_WIN_BASE => self.own().base.expose_provenance(),
            MPI_WIN_SIZE => (&raw const self.size).expose_provenance(),
            MPI_WIN_DISP_UNIT => address(&self.unit),
            MPI_WIN_CREATE_FLAVOR => address(&self.flavor[abi as usize]),
            MPI_WIN_MODEL => address(&self.model[abi as usize]),
            _ => return None,
        })
    }
}

impl WinHandle {
    pub fn create(window: UntypedWindow) -> Result<Self> {
        let flavor = match window.flavor() {
            Flavor::Created(_) => MPI_WIN_FLAVOR_CREATE,
            Flavor::Allocated => MPI_WIN_FLAVOR_ALLOCATE,
            Flavor::Shared => MPI_WIN_FLAVOR_SHARED,
            Flavor::Dynamic => MPI_WIN_FLAVOR_DYNAMIC,
        };
        let both = |family, value| [Abi::Standard, Abi::Mpich].map(|abi| abi.give(family, value));
        let (flavor, model) = (both(FLAVOR, flavor), both(MODEL, MPI_WIN_UNIFIED));
        let (size, unit) = (window.own().len as Aint, window.own().unit.try_into().unwrap_or(MPI_UNDEFINED));
        let (attributes, handler) = (Attributes::new(), Mutex::new(Handler::FATAL));
        WINDOWS.insert(WinObject { window, attributes, handler, size, unit, flavor, model }).map(Self)
    }

    #[inline(always)]
    pub fn get(self) -> Result<&'static WinObject> {
        WINDOWS.get(self.0).ok_or_else(|| self.invalid())
    }

    #[inline(always)]
    pub fn get_quickly(self) -> Option<&'static WinObject> {
        WINDOWS.get_quickly(self.0)
    }

    /// The object for a call that runs the program's callbacks, which may free it.
    pub fn share(self) -> Result<Arc<WinObject>> {
        WINDOWS.share(self.0).ok_or_else(|| self.invalid())
    }

    pub fn remove(self) {
        WINDOWS.remove(self.0);
    }

    #[cold]
    #[inline(never)]
    fn invalid(self) -> Failure {
        process::mpi().err().unwrap_or_else(|| match self {
            MPI_WIN_NULL => fail!(MPI_ERR_WIN, "the window is MPI_WIN_NULL"),
            _ => fail!(MPI_ERR_WIN, "{:#x} is not a window, or has been freed", self.0),
        })
    }
}

/// The window whose requests have the context with this id.
pub fn owner_of(context: u32) -> Option<WinHandle> {
    let owns =
        |&handle: &usize| WINDOWS.share(handle).is_some_and(|it| it.communicator().context().id() == context);
    WINDOWS.handles().into_iter().find(owns).map(WinHandle)
}
