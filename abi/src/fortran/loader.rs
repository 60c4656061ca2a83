//! What only the loader knows: where a name is bound, and which copies of a common block a process has.
//!
//! Each object that is compiled from Fortran defines the common blocks that it uses. GNU ld may turn that
//! definition into a reference to the library's, but gold and lld keep it. The loader then binds all to one
//! definition only if that is in the global scope. Where the library was loaded privately, as Python loads its
//! modules, it is not, so an address has to be compared with the block of every loaded object.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null, with_exposed_provenance};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use libc::{RTLD_LAZY, RTLD_NOLOAD, dl_phdr_info};

use crate::prelude::*;

/// An export as the loader resolves it. The linker binds a plain call to the library's own.
pub struct Symbol(&'static CStr, AtomicUsize);

impl Symbol {
    pub const fn new(name: &'static CStr) -> Self {
        Self(name, AtomicUsize::new(0))
    }

    /// Where the library's scope has it.
    pub fn address(&self) -> *const () {
        // SAFETY: the name ends in a zero.
        self.kept(|| unsafe { libc::dlsym(libc::RTLD_DEFAULT, self.0.as_ptr()) }.expose_provenance())
    }

    /// Where the global scope has it, and else `own`. A private scope may have the other ABI's.
    #[inline]
    pub fn global_or(&self, own: *const ()) -> *const () {
        match self.1.load(Relaxed) {
            0 => self.find_global_or(own),
            address => with_exposed_provenance(address),
        }
    }

    #[cold]
    #[inline(never)]
    fn find_global_or(&self, own: *const ()) -> *const () {
        self.kept(|| seen_by(None, [self.0]).first().copied().flatten().unwrap_or(own.expose_provenance()))
    }

    fn kept(&self, find: impl FnOnce() -> usize) -> *const () {
        if self.1.load(Relaxed) == 0 {
            self.1.store(find(), Relaxed);
        }
        with_exposed_provenance(self.1.load(Relaxed))
    }
}

/// A variable's symbol, its offset from that, and the sentinel that it stands for.
type Variable = (&'static CStr, usize, Address);

/// Variables that are known by their addresses.
pub struct Variables {
    list: &'static [Variable],
    /// Set once the global scope has them all, so that objects yet to be loaded add no copy.
    settled: OnceLock<Copies>,
    /// Until then: the number of [`loader_changes`] at the last search, and what that found.
    latest: Mutex<Option<(u64, Copies)>>,
}

// SAFETY: the pointers in the list are constants that are never followed.
unsafe impl Sync for Variables {}

/// Where the variables are.
struct Copies {
    /// Each address, and the variable's place in the list.
    places: Vec<(usize, usize)>,
    /// By the low bits of an address: whether it can be among them.
    filter: Box<[bool; FILTER]>,
}

const FILTER: usize = 4096;

impl Copies {
    #[inline]
    fn find(&self, address: usize) -> Option<usize> {
        if !self.filter[address % FILTER] {
            return None;
        }
        self.places.iter().find(|place| place.0 == address).map(|place| place.1)
    }
}

impl Variables {
    pub const fn new(list: &'static [Variable]) -> Self {
        Self { list, settled: OnceLock::new(), latest: Mutex::new(None) }
    }

    /// What the variable at `address` stands for, if that is one of them in any copy.
    #[inline]
    pub fn meaning<T>(&self, address: *const T) -> Option<Address> {
        let found = match self.settled.get() {
            Some(copies) => copies.find(address.addr()),
            None => self.search(address.addr()),
        };
        Some(self.list[found?].2)
    }

    #[inline(never)]
    fn search(&self, address: usize) -> Option<usize> {
        let changes = loader_changes();
        match &*lock(&self.latest) {
            Some((found_at, copies)) if *found_at == changes => return copies.find(address),
            _ => {}
        }
        // Not under the lock: this waits for the loader, which may be running a constructor that calls MPI.
        let are_global = seen_by(None, self.symbols()).iter().all(Option::is_some);
        let copies = self.copies();
        let found = copies.find(address);
        if are_global {
            self.settled.get_or_init(|| copies);
        } else {
            *lock(&self.latest) = Some((changes, copies));
        }
        found
    }

    fn symbols(&self) -> impl Iterator<Item = &CStr> {
        self.list.iter().map(|variable| variable.0)
    }

    fn copies(&self) -> Copies {
        let mut names = Vec::new();
        each_object(|object| {
            // SAFETY: the loader gives each object a name, which stays while it calls back.
            names.push(CString::from(unsafe { CStr::from_ptr(object.dlpi_name) }));
            true
        });
        let mut places = Vec::new();
        for name in &names {
            let seen = seen_by(Some(name), self.symbols()).into_iter().enumerate();
            places.extend(seen.filter_map(|(index, start)| Some((start? + self.list[index].1, index))));
        }
        places.sort_unstable();
        places.dedup();
        let mut filter = Box::new([false; FILTER]);
        places.iter().for_each(|place| filter[place.0 % FILTER] = true);
        Copies { places, filter }
    }
}

/// The first definition of each symbol in a loaded object and its dependencies, or with no name in the global scope.
fn seen_by<'a>(name: Option<&CStr>, symbols: impl IntoIterator<Item = &'a CStr>) -> Vec<Option<usize>> {
    // SAFETY: the names end in a zero, nothing is loaded, and the handle is closed once.
    unsafe {
        let object = libc::dlopen(name.map_or(null(), CStr::as_ptr), RTLD_LAZY | RTLD_NOLOAD);
        let mut seen = Vec::new();
        if !object.is_null() {
            let addresses = symbols.into_iter().map(|symbol| libc::dlsym(object, symbol.as_ptr()));
            seen.extend(
                addresses.map(|address| Some(address.expose_provenance()).filter(|&found| found != 0)),
            );
            libc::dlclose(object);
        }
        // A failure here is not for the program to find.
        libc::dlerror();
        seen
    }
}

/// How many objects have been loaded or unloaded so far.
fn loader_changes() -> u64 {
    let mut changes = 0;
    each_object(|object| {
        changes = object.dlpi_adds + object.dlpi_subs;
        false
    });
    changes
}

/// Shows `visit` the loaded objects until it returns false.
fn each_object<F: FnMut(&dl_phdr_info) -> bool>(mut visit: F) {
    unsafe extern "C" fn step<F: FnMut(&dl_phdr_info) -> bool>(
        object: *mut dl_phdr_info,
        _size: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader lends the description, and `visit` is the closure below.
        c_int::from(!unsafe { (*visit.cast::<F>())(&*object) })
    }
    // SAFETY: `step` is called only before this returns.
    unsafe { libc::dl_iterate_phdr(Some(step::<F>), (&raw mut visit).cast()) };
}
