//! Generates the library's constants and exports from the table, and names the library.

use std::path::PathBuf;
use std::{env, fs, io};

use headway_abi_table::{Table, fortran, mpich, rust};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi_abi.so.1");
    // The progress thread and exit handlers outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // MPICH's ABI has the same names, and comes first for the loader.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
    let table = Table::read();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("constants.rs"), rust::constants(&table))?;
    fs::write(out.join("fortran.rs"), fortran::exports(&table))?;
    fs::write(out.join("mpich_values.rs"), mpich::values(&table))?;
    fs::write(out.join("mpich_exports.rs"), mpich::exports(&table))?;
    fs::write(out.join("mpich_fortran.rs"), fortran::mpich_exports(&table))?;
    fs::write(out.join("exports.rs"), rust::exports(&table))
}
