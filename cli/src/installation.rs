//! Finds the C library that was installed with this program, wherever the two have been moved since.

use std::path::PathBuf;

/// What to do when there is none.
pub const CURE: &str = "cargo installs only the headway command; for the C and Fortran library and its \
                        tools, run `make install PREFIX=DIR` in a checkout of Headway";

/// The folder that holds this program's `bin`, `include` and `lib`.
pub fn prefix() -> Option<PathBuf> {
    let prefix = std::env::current_exe().ok()?.parent()?.parent()?.to_owned();
    (prefix.join("lib/libmpi_abi.so.1").exists() && prefix.join("include/mpi.h").exists()).then_some(prefix)
}
