//! The system's `libpmix`, loaded when it is needed, behind safe calls. The types and numbers are those of the
//! PMIx standard's ABI.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

const NAME: &CStr = c"libpmix.so.2";

pub(super) const ANY_RANK: u32 = u32::MAX;
/// For what is said of the job as a whole.
pub(super) const WHOLE_JOB: u32 = u32::MAX - 1;
pub(super) const TIMED_OUT: c_int = -24;
pub(super) const NOT_FOUND: c_int = -46;

const BOOL: u16 = 1;
const STRING: u16 = 3;
const INT: u16 = 6;
const UINT32: u16 = 14;
const BYTE_OBJECT: u16 = 27;
const GLOBAL: u8 = 3;

#[repr(C)]
#[derive(Clone, Copy)]
struct Process {
    namespace: [u8; 256],
    rank: u32,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    number: u32,
    /// A string has only the pointer.
    bytes: Bytes,
    largest: [usize; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Bytes {
    start: *mut u8,
    length: usize,
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

/// A value that the library has given.
pub(super) enum Found {
    Number(u32),
    Bytes(Vec<u8>),
    Other,
}

/// How to look for a value.
#[derive(Clone, Copy)]
pub(super) enum Directive {
    /// Only among what this process has been told.
    Optional,
    /// Not among what it has been told.
    Refresh,
    Seconds(u32),
}

impl Directive {
    fn info(self) -> Info {
        let (name, kind, data) = match self {
            Self::Optional => ("pmix.optional", BOOL, Data { flag: true }),
            Self::Refresh => ("pmix.get.refresh", BOOL, Data { flag: true }),
            Self::Seconds(number) => ("pmix.timeout", INT, Data { number }),
        };
        let key = std::array::from_fn(|at| name.as_bytes().get(at).copied().unwrap_or(0));
        Info { key, flags: 0, value: Value { kind, data } }
    }
}

/// The library, initialised. Its calls may be made from any thread.
pub(super) struct Library {
    own: Process,
    get: unsafe extern "C" fn(*const Process, *const c_char, *const Info, usize, *mut *mut Value) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *const Value) -> c_int,
    commit: extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Process, usize, *const Info, usize) -> c_int,
    abort: unsafe extern "C" fn(c_int, *const c_char, *const Process, usize) -> c_int,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    describe: extern "C" fn(c_int) -> *const c_char,
}

fn outcome(status: c_int) -> Result<(), c_int> {
    if status == 0 { Ok(()) } else { Err(status) }
}

fn c_key(key: &str) -> Result<CString, c_int> {
    CString::new(key).map_err(|_| NOT_FOUND)
}

/// # Safety
/// `F` must be the type of a pointer to the function `name`.
unsafe fn function<F>(library: *mut c_void, name: &CStr) -> Result<F, String> {
    // SAFETY: the caller's promise, and a function's address fits a pointer.
    unsafe {
        let address = libc::dlsym(library, name.as_ptr());
        (!address.is_null())
            .then(|| std::mem::transmute_copy(&address))
            .ok_or_else(|| format!("it lacks {name:?}"))
    }
}

impl Library {
    /// Loads the library for good, and connects to the launcher. That starts a thread of the library's.
    pub(super) fn start() -> Result<Self, String> {
        // SAFETY: the types are those of pmix.h, and the loader's message is copied at once.
        unsafe {
            // Its plugins look for its symbols among the global ones.
            let handle = libc::dlopen(NAME.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
            if handle.is_null() {
                return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
            }
            let init: unsafe extern "C" fn(*mut Process, *const Info, usize) -> c_int =
                function(handle, c"PMIx_Init")?;
            let mut library = Self {
                own: Process { namespace: [0; _], rank: ANY_RANK },
                get: function(handle, c"PMIx_Get")?,
                put: function(handle, c"PMIx_Put")?,
                commit: function(handle, c"PMIx_Commit")?,
                fence: function(handle, c"PMIx_Fence")?,
                abort: function(handle, c"PMIx_Abort")?,
                finalize: function(handle, c"PMIx_Finalize")?,
                describe: function(handle, c"PMIx_Error_string")?,
            };
            outcome(init(&mut library.own, null(), 0)).map_err(|status| library.describe(status))?;
            Ok(library)
        }
    }

    pub(super) fn rank(&self) -> u32 {
        self.own.rank
    }

    pub(super) fn namespace(&self) -> String {
        CStr::from_bytes_until_nul(&self.own.namespace).unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(super) fn describe(&self, status: c_int) -> String {
        // SAFETY: the library has a constant string for every number.
        unsafe { CStr::from_ptr((self.describe)(status)) }.to_string_lossy().into_owned()
    }

    pub(super) fn get(&self, rank: u32, key: &str, directives: &[Directive]) -> Result<Found, c_int> {
        let (key, mut value) = (c_key(key)?, null_mut());
        let infos = Vec::from_iter(directives.iter().map(|directive| directive.info()));
        let first = infos.first().map_or(null(), |_| infos.as_ptr());
        // SAFETY: the pointers outlive the call. The value and its bytes come from `malloc` and are ours, and
        // its kind says which field holds.
        unsafe {
            outcome((self.get)(&Process { rank, ..self.own }, key.as_ptr(), first, infos.len(), &mut value))?;
            let Value { kind, data } = value.as_ref().ok_or(NOT_FOUND)?;
            let found = match *kind {
                UINT32 => Found::Number(data.number),
                STRING | BYTE_OBJECT if data.bytes.start.is_null() => Found::Bytes(Vec::new()),
                STRING | BYTE_OBJECT => {
                    let Bytes { start, length } = data.bytes;
                    let length = if *kind == STRING { libc::strlen(start.cast()) } else { length };
                    let bytes = std::slice::from_raw_parts(start, length).to_vec();
                    libc::free(start.cast());
                    Found::Bytes(bytes)
                }
                _ => Found::Other,
            };
            libc::free(value.cast());
            Ok(found)
        }
    }

    pub(super) fn put(&self, key: &str, bytes: &[u8]) -> Result<(), c_int> {
        let bytes = Bytes { start: bytes.as_ptr().cast_mut(), length: bytes.len() };
        // SAFETY: the library copies the key and the bytes, and writes to neither.
        outcome(unsafe {
            (self.put)(GLOBAL, c_key(key)?.as_ptr(), &Value { kind: BYTE_OBJECT, data: Data { bytes } })
        })
    }

    pub(super) fn commit(&self) -> Result<(), c_int> {
        outcome((self.commit)())
    }

    /// Waits for all ranks, and collects no value.
    pub(super) fn fence(&self) -> Result<(), c_int> {
        // SAFETY: one process is passed, and no directive.
        outcome(unsafe { (self.fence)(&Process { rank: WHOLE_JOB, ..self.own }, 1, null(), 0) })
    }

    pub(super) fn abort(&self, code: c_int) -> Result<(), c_int> {
        // SAFETY: an empty list stands for the whole job.
        outcome(unsafe { (self.abort)(code, c"MPI_Abort".as_ptr(), null(), 0) })
    }

    pub(super) fn finalize(&self) -> Result<(), c_int> {
        // SAFETY: no directive is passed.
        outcome(unsafe { (self.finalize)(null(), 0) })
    }
}
