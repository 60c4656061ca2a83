//! `lib/headway/loader.so`: an auditor of glibc's dynamic loader (see rtld-audit(7)), which `mpiexec` and
//! `headway exec` name in `LD_AUDIT`. The loader asks it about each library before any search, so it beats
//! `DT_RPATH`, and unlike a preloaded library it adds no symbol to a program that asks for no MPI.
//!
//! It is in every process of a job, so it calls nothing of the C library, which would be mapped a second
//! time for it. Hence no code here allocates, can panic, or compares or copies slices but by a loop.
//!
//! Read the entry points here, then `names` (what is redirected) and `tls` (a side effect of auditing that
//! must be undone). `process`, `object` and `text` are what they stand on.

#![no_builtins]

mod names;
mod object;
mod process;
mod text;
mod tls;

use std::cell::UnsafeCell;
use std::ffi::{c_char, c_int, c_long, c_uint};

use names::Verdict;
use object::Object;
use process::Process;
use text::Text;

/// This library's path within `lib`.
const OWN_NAME: &[u8] = b"headway/loader.so";
/// `LA_SER_ORIG`: the name is as the program gave it.
const AS_GIVEN: c_uint = 1;
/// As in a shell, for a program that exists and cannot be run.
const CANNOT_RUN: usize = 126;

struct State {
    process: Process,
    /// The installation's `lib/`. It is a copy, since programs overwrite their environment.
    lib: Text,
    /// The path last given to the loader, which copies it.
    answer: Text,
    tls: tls::Demand,
}

struct Shared(UnsafeCell<State>);

// SAFETY: the loader calls an auditor with its own lock held, or before there is a second thread.
unsafe impl Sync for Shared {}

static STATE: Shared = Shared(UnsafeCell::new(State {
    process: Process::UNKNOWN,
    lib: Text::EMPTY,
    answer: Text::EMPTY,
    tls: tls::Demand::NONE,
}));

/// # Safety
/// Only an entry point may call it, and once.
unsafe fn state() -> &'static mut State {
    // SAFETY: entry points run one at a time.
    unsafe { &mut *STATE.0.get() }
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: unsafe extern "C" fn(c_int, *mut *mut c_char, *mut *mut c_char) = on_load;

unsafe extern "C" fn on_load(_: c_int, arguments: *mut *mut c_char, environment: *mut *mut c_char) {
    // SAFETY: this is an entry point, to which glibc passes the lists that the kernel made.
    let (state, process) = unsafe { (state(), Process::new(arguments, environment)) };
    let mut auditors = process.values(b"LD_AUDIT=").flat_map(|list| list.split(|&byte| byte == b':'));
    state.lib.push(auditors.find_map(|path| text::before(path, OWN_NAME)).unwrap_or_default());
    state.tls.begin(&process);
    state.process = process;
}

/// The first version of the interface has all that is needed. Zero would decline to audit.
#[unsafe(no_mangle)]
extern "C" fn la_version(_: c_uint) -> c_uint {
    // SAFETY: this is an entry point.
    (!unsafe { state() }.lib.bytes().is_empty()).into()
}

/// Says which file to load for `name`.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    asker: *mut *const Object,
    step: c_uint,
) -> *const c_char {
    // SAFETY: this is an entry point, and the loader passes a C string.
    let (state, wanted) = unsafe { (state(), text::of_c_string(name)) };
    match if step == AS_GIVEN { names::judge(wanted) } else { Verdict::Other } {
        Verdict::Other => name,
        Verdict::Ours(file) => state.answer.set(&[state.lib.bytes(), file]).as_ptr(),
        Verdict::OpenMpi => {
            // SAFETY: an object's cookie is its link map unless an auditor changes it.
            let asker = unsafe { &**asker }.path();
            let asker = if asker.is_empty() { state.process.name() } else { asker };
            let prefix = text::before(state.lib.bytes(), b"lib/").unwrap_or_default();
            let line = state.answer.set(&[b"headway: ", asker, b" needs Open MPI (", wanted, b"), and "]);
            line.push(b"Headway runs programs of the standard ABI or MPICH's; install its build for MPICH, ");
            line.push(b"or rebuild it with the wrappers in ").push(prefix);
            line.push(b"bin: `make CC=mpicc CXX=mpicxx FC=mpifort`\n");
            process::fail(line.bytes(), CANNOT_RUN)
        }
    }
}

/// Hears of each object as it is mapped, and asks to hear of none of its symbols.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(object: *const Object, _: c_long, _: *mut usize) -> c_uint {
    // SAFETY: this is an entry point, and the loader passes a link map.
    let (state, object) = unsafe { (state(), &*object) };
    state.tls.add(object, &state.process, &mut state.answer);
    0
}

/// The loader is about to add objects, or has done so.
#[unsafe(no_mangle)]
extern "C" fn la_activity(_: *mut usize, activity: c_uint) {
    /// `LA_ACT_CONSISTENT`, which first comes before any code of the program has run.
    const DONE: c_uint = 0;
    if activity == DONE {
        // SAFETY: this is an entry point.
        unsafe { state() }.tls.end();
    }
}
