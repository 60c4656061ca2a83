//! Names Headway's auditor to the dynamic loader, so that a program of either ABI loads Headway.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Program;

const VARIABLE: &str = "LD_AUDIT";
const WITHIN_PREFIX: &str = "lib/headway/loader.so";
/// Valgrind has glibc free its own memory at exit. With an auditor, glibc then frees some that never came from
/// `malloc`, and memcheck would blame each program.
const FOR_VALGRIND: (&str, &str) = ("VALGRIND_OPTS", "--run-libc-freeres=no ");
/// glibc passes over a longer name in silence.
const MAX_PATH: usize = 254;

/// The auditor of one installation.
pub struct Loader(PathBuf);

impl Loader {
    /// That of the installation in `prefix`. The error is one line.
    pub fn of(prefix: &Path) -> Result<Self, String> {
        let file = prefix.join(WITHIN_PREFIX);
        let path = file.as_os_str().as_bytes();
        if !file.is_file() {
            Err(format!("{file:?} is missing; install Headway again"))
        } else if path.contains(&b':') || path.len() > MAX_PATH {
            Err(format!(
                "the loader cannot take {file:?}; move Headway to a path under 230 bytes, with no colon"
            ))
        } else {
            Ok(Self(file))
        }
    }

    /// That of the installed library which holds this code, if one does.
    pub(crate) fn of_this_library() -> Option<Self> {
        // SAFETY: zeroes are a valid `Dl_info`, whose name is a C string if the call succeeds.
        let library = unsafe {
            let mut found = std::mem::zeroed::<libc::Dl_info>();
            (libc::dladdr(WITHIN_PREFIX.as_ptr().cast(), &mut found) != 0)
                .then(|| CStr::from_ptr(found.dli_fname))
        };
        let library = Path::new(OsStr::from_bytes(library?.to_bytes())).canonicalize().ok()?;
        Self::of(library.ancestors().find(|folder| folder.ends_with("lib"))?.parent()?).ok()
    }

    /// Makes `program`, and whatever it starts, load Headway. Other auditors stay, but for another Headway's.
    pub fn redirect(&self, program: &mut Program) {
        let auditors = program.variable(VARIABLE).unwrap_or_default();
        let others =
            std::env::split_paths(&auditors).filter(|path| *path != *"" && !path.ends_with(WITHIN_PREFIX));
        let all = Vec::from_iter([self.0.clone()].into_iter().chain(others).map(PathBuf::into_os_string));
        program.environment.push((VARIABLE.into(), all.join(OsStr::new(":"))));

        let (name, flag) = FOR_VALGRIND;
        let flags = program.variable(name).unwrap_or_default();
        if !flags.as_bytes().starts_with(flag.as_bytes()) {
            program.environment.push((name.into(), OsString::from_iter([flag.as_ref(), &*flags])));
        }
    }
}
