//! The common block of `mpif.h`, and the copies of it that a process may have.
//!
//! Each object that is compiled from Fortran defines the block. GNU ld turns that definition into a reference
//! to the library's, but gold and lld keep it. The loader then binds all to one definition only if that is in
//! the global scope. Where the library was loaded privately, as Python loads its modules, it is not, so an
//! address has to be compared with the block of every loaded object.

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::ptr::null;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use libc::{RTLD_LAZY, RTLD_NOLOAD, dl_phdr_info};

use crate::prelude::*;

#[repr(C, align(32))]
pub struct Common {
    pub status_ignore: [c_int; 8],
    pub statuses_ignore: [c_int; 8],
    pub bottom: c_int,
    pub in_place: c_int,
    pub buffer_automatic: c_int,
    pub errcodes_ignore: c_int,
    pub unweighted: c_int,
    pub weights_empty: c_int,
    pub argv_null: c_int,
    pub argvs_null: c_int,
}

// The linker warns if two definitions differ in size.
const _: () = assert!(size_of::<Common>() == 96);

/// In `.bss` the linker would take it for one more common block, and not for their definition.
#[unsafe(link_section = ".data")]
#[unsafe(export_name = "mpi_sentinels_")]
pub static mut COMMON: MaybeUninit<Common> = MaybeUninit::zeroed();

/// Set once every object is known to be bound to [`COMMON`], those that are yet to be loaded too.
static SHARED_BY_ALL: AtomicBool = AtomicBool::new(false);

/// The addresses of the other blocks, and the number of [`loader_changes`] when they were found.
static COPIES: Mutex<(u64, Vec<usize>)> = Mutex::new((0, Vec::new()));

/// The offset of `address` in the block, if it lies in any copy of it.
#[inline]
pub fn offset_of<T>(address: *const T) -> Option<usize> {
    let address = address.addr();
    offset_in((&raw const COMMON).addr(), address)
        .or_else(|| if SHARED_BY_ALL.load(Relaxed) { None } else { offset_in_copies(address) })
}

fn offset_in(block: usize, address: usize) -> Option<usize> {
    Some(address.wrapping_sub(block)).filter(|&offset| offset < size_of::<Common>())
}

#[inline(never)]
fn offset_in_copies(address: usize) -> Option<usize> {
    let search = |blocks: &[usize]| blocks.iter().find_map(|&block| offset_in(block, address));
    let lock = || COPIES.lock().unwrap_or_else(PoisonError::into_inner);
    let changes = loader_changes();
    match &*lock() {
        (found_at, blocks) if *found_at == changes => return search(blocks),
        _ => {}
    }
    // Not under the lock: this waits for the loader, which may be running a constructor that calls MPI.
    let blocks = copies();
    let offset = search(&blocks);
    // The library's own definition is left over where the program has taken its place.
    let only_ours = blocks.iter().all(|&block| Some(block) == block_seen_by(Some(c"libmpi_abi.so.1")));
    if only_ours && block_seen_by(None) == Some((&raw const COMMON).addr()) {
        SHARED_BY_ALL.store(true, Relaxed);
    }
    *lock() = (changes, blocks);
    offset
}

/// The blocks that loaded objects define, apart from the one that the library is bound to.
fn copies() -> Vec<usize> {
    let mut names = Vec::new();
    each_object(|object| {
        // SAFETY: the loader gives each object a name, which stays while it calls back.
        names.push(CString::from(unsafe { CStr::from_ptr(object.dlpi_name) }));
        true
    });
    let seen = names.iter().filter_map(|name| block_seen_by(Some(name)));
    let mut blocks = Vec::from_iter(seen.filter(|&block| block != (&raw const COMMON).addr()));
    blocks.sort_unstable();
    blocks.dedup();
    blocks
}

/// The first block in a loaded object and its dependencies, or with no name in the global scope.
fn block_seen_by(name: Option<&CStr>) -> Option<usize> {
    // SAFETY: the names end in a zero, nothing is loaded, and the handle is closed once.
    unsafe {
        let object = libc::dlopen(name.map_or(null(), CStr::as_ptr), RTLD_LAZY | RTLD_NOLOAD);
        let block = (!object.is_null()).then(|| {
            let block = libc::dlsym(object, c"mpi_sentinels_".as_ptr());
            libc::dlclose(object);
            block.addr()
        });
        // A failure here is not for the program to find.
        libc::dlerror();
        block.filter(|&block| block != 0)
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
