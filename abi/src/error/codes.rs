//! Error classes, the user's own classes and codes, and their strings.
//!
//! The library's codes are the classes themselves, since many programs compare them directly. The string
//! of a class carries the cause of the calling thread's latest error of that class.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use headway_sync::lock;
use rustix::thread::{Pid, gettid};

use super::{Failure, Result, fail};
use crate::constants::*;

/// The value of the attribute `MPI_LASTUSEDCODE`: the largest class in use.
pub static LAST_USED: AtomicI32 = AtomicI32::new(MPI_ERR_LASTCODE);

/// The user's classes and codes. A class is its own class.
static ADDED: Mutex<BTreeMap<c_int, Added>> = Mutex::new(BTreeMap::new());

struct Added {
    class: c_int,
    string: Option<String>,
}

/// The latest cause for each thread and code, oldest first. A thread-local would need a destructor, and glibc
/// aborts if it has no memory to register one.
static CAUSES: Mutex<VecDeque<((Pid, c_int), String)>> = Mutex::new(VecDeque::new());
const MOST_CAUSES: usize = 1024;

fn added() -> MutexGuard<'static, BTreeMap<c_int, Added>> {
    lock(&ADDED)
}

pub(super) fn remember(code: c_int, cause: String) {
    let (mut causes, key) = (lock(&CAUSES), (gettid(), code));
    causes.retain(|known| known.0 != key);
    if causes.len() == MOST_CAUSES {
        causes.pop_front();
    }
    causes.push_back((key, cause));
}

/// What the code means, and the latest cause.
pub(super) fn explain(code: c_int) -> String {
    let user = || added().get(&code).and_then(|added| added.string.clone());
    let meaning =
        meaning(code).map(str::to_owned).or_else(user).unwrap_or_else(|| format!("error code {code}"));
    let (causes, key) = (lock(&CAUSES), (gettid(), code));
    match causes.iter().find(|known| known.0 == key) {
        Some((_, cause)) => format!("{meaning}: {cause}"),
        None => meaning,
    }
}

/// The status of a job that this error ends. It is never 0, whatever the code.
pub(super) fn exit_status(code: c_int) -> c_int {
    class(code).ok().filter(|class| (1..126).contains(class)).unwrap_or(MPI_ERR_OTHER)
}

pub fn class(code: c_int) -> Result<c_int> {
    match meaning(code) {
        Some(_) => Ok(code),
        None => added().get(&code).map(|added| added.class).ok_or_else(|| unknown(code)),
    }
}

pub fn string(code: c_int) -> Result<String> {
    match meaning(code) {
        Some(_) => Ok(explain(code)),
        None => with_added(code, |added| added.string.clone().unwrap_or_default()),
    }
}

/// Adds a code of this class, or a new class.
pub fn add(class: Option<c_int>) -> Result<c_int> {
    if let Some(class) = class.filter(|&class| self::class(class).ok() != Some(class) || class == MPI_SUCCESS)
    {
        return Err(fail!(MPI_ERR_ARG, "{class} is not an error class"));
    }
    let mut added = added();
    let code = added.last_key_value().map_or(MPI_ERR_LASTCODE, |(last, _)| *last) + 1;
    added.insert(code, Added { class: class.unwrap_or(code), string: None });
    note_last_class(&added);
    Ok(code)
}

/// Removes a class that has no codes left, or else a code. Its string must be gone already.
pub fn remove(code: c_int, is_class: bool) -> Result {
    let mut added = added();
    let entry = added.get(&code).ok_or_else(|| unknown(code))?;
    let obstacle = match (is_class, entry.class == code) {
        (true, false) => "is a code, not a class",
        (false, true) => "is a class, not a code",
        _ if entry.string.is_some() => "still has a string",
        _ if added.iter().any(|(other, entry)| *other != code && entry.class == code) => "still has codes",
        _ => {
            added.remove(&code);
            note_last_class(&added);
            return Ok(());
        }
    };
    Err(fail!(MPI_ERR_ARG, "{code} {obstacle}"))
}

/// Sets or removes the string of one of the user's codes, and returns the old one.
pub fn replace_string(code: c_int, string: Option<String>) -> Result<Option<String>> {
    with_added(code, |added| std::mem::replace(&mut added.string, string))
}

fn note_last_class(added: &BTreeMap<c_int, Added>) {
    let last = added.iter().rev().find(|(code, entry)| entry.class == **code);
    LAST_USED.store(last.map_or(MPI_ERR_LASTCODE, |(code, _)| *code), Relaxed);
}

fn with_added<T>(code: c_int, then: impl FnOnce(&mut Added) -> T) -> Result<T> {
    added().get_mut(&code).map(then).ok_or_else(|| unknown(code))
}

fn unknown(code: c_int) -> Failure {
    fail!(MPI_ERR_ARG, "{code} is not an error code that this program added")
}

macro_rules! meanings {
    ($($class:ident $meaning:literal)*) => {
        fn meaning(class: c_int) -> Option<&'static str> {
            match class {
                $($class => Some(concat!($meaning, " (", stringify!($class), ")")),)*
                _ => None,
            }
        }
    };
}

meanings! {
    MPI_SUCCESS "no error"
    MPI_ERR_BUFFER "invalid buffer"
    MPI_ERR_COUNT "invalid count"
    MPI_ERR_TYPE "invalid datatype"
    MPI_ERR_TAG "invalid tag"
    MPI_ERR_COMM "invalid communicator"
    MPI_ERR_RANK "invalid rank"
    MPI_ERR_REQUEST "invalid request"
    MPI_ERR_ROOT "invalid root"
    MPI_ERR_GROUP "invalid group"
    MPI_ERR_OP "invalid operation"
    MPI_ERR_TOPOLOGY "invalid topology"
    MPI_ERR_DIMS "invalid dimensions"
    MPI_ERR_ARG "invalid argument"
    MPI_ERR_UNKNOWN "unknown error"
    MPI_ERR_TRUNCATE "message truncated"
    MPI_ERR_OTHER "the call failed"
    MPI_ERR_INTERN "internal error"
    MPI_ERR_PENDING "request still pending"
    MPI_ERR_IN_STATUS "see the error in each status"
    MPI_ERR_ACCESS "permission denied"
    MPI_ERR_AMODE "invalid file access mode"
    MPI_ERR_ASSERT "invalid assertion"
    MPI_ERR_BAD_FILE "invalid file name"
    MPI_ERR_BASE "invalid base address"
    MPI_ERR_CONVERSION "data conversion failed"
    MPI_ERR_DISP "invalid displacement"
    MPI_ERR_DUP_DATAREP "data representation already registered"
    MPI_ERR_FILE_EXISTS "file exists"
    MPI_ERR_FILE_IN_USE "file in use"
    MPI_ERR_FILE "invalid file handle"
    MPI_ERR_INFO_KEY "invalid info key"
    MPI_ERR_INFO_NOKEY "no such info key"
    MPI_ERR_INFO_VALUE "invalid info value"
    MPI_ERR_INFO "invalid info object"
    MPI_ERR_IO "input or output failed"
    MPI_ERR_KEYVAL "invalid attribute key"
    MPI_ERR_LOCKTYPE "invalid lock type"
    MPI_ERR_NAME "no such service name"
    MPI_ERR_NO_MEM "out of memory"
    MPI_ERR_NOT_SAME "ranks gave different arguments"
    MPI_ERR_NO_SPACE "out of space"
    MPI_ERR_NO_SUCH_FILE "no such file"
    MPI_ERR_PORT "invalid port"
    MPI_ERR_QUOTA "quota exceeded"
    MPI_ERR_READ_ONLY "file is read-only"
    MPI_ERR_RMA_ATTACH "memory cannot be attached"
    MPI_ERR_RMA_CONFLICT "conflicting accesses to a window"
    MPI_ERR_RMA_RANGE "access outside the window"
    MPI_ERR_RMA_SHARED "memory cannot be shared"
    MPI_ERR_RMA_SYNC "wrong synchronisation of a window"
    MPI_ERR_SERVICE "invalid service name"
    MPI_ERR_SIZE "invalid size"
    MPI_ERR_SPAWN "spawning failed"
    MPI_ERR_UNSUPPORTED_DATAREP "unsupported data representation"
    MPI_ERR_UNSUPPORTED_OPERATION "unsupported operation"
    MPI_ERR_WIN "invalid window"
    MPI_ERR_RMA_FLAVOR "wrong flavour of window"
    MPI_ERR_PROC_ABORTED "a peer has died"
    MPI_ERR_VALUE_TOO_LARGE "value too large for its result"
    MPI_ERR_SESSION "invalid session"
    MPI_ERR_ERRHANDLER "invalid error handler"
    MPI_ERR_ABI "the ABI's Fortran properties are already set"
    MPI_T_ERR_CANNOT_INIT "the tool interface cannot start now"
    MPI_T_ERR_NOT_ACCESSIBLE "not accessible now"
    MPI_T_ERR_NOT_INITIALIZED "MPI_T_init_thread has not been called"
    MPI_T_ERR_NOT_SUPPORTED "not supported by the tool interface"
    MPI_T_ERR_MEMORY "out of memory"
    MPI_T_ERR_INVALID "invalid use of the tool interface, or invalid value"
    MPI_T_ERR_INVALID_INDEX "no such index"
    MPI_T_ERR_INVALID_ITEM "no such item"
    MPI_T_ERR_INVALID_SESSION "invalid session of performance variables"
    MPI_T_ERR_INVALID_HANDLE "invalid handle"
    MPI_T_ERR_INVALID_NAME "no such name"
    MPI_T_ERR_OUT_OF_HANDLES "out of handles"
    MPI_T_ERR_OUT_OF_SESSIONS "out of sessions"
    MPI_T_ERR_CVAR_SET_NOT_NOW "the control variable cannot be set now"
    MPI_T_ERR_CVAR_SET_NEVER "the control variable can never be set"
    MPI_T_ERR_PVAR_NO_WRITE "the performance variable cannot be written or reset"
    MPI_T_ERR_PVAR_NO_STARTSTOP "the performance variable cannot be started or stopped"
    MPI_T_ERR_PVAR_NO_ATOMIC "the performance variable cannot be read and reset at once"
    MPI_ERR_LASTCODE "the last predefined error code"
}
