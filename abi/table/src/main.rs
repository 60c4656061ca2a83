//! Writes the headers, the sources of MPICH's libraries, or the list of supported functions, into a folder.

use std::path::Path;
use std::{env, fs, io};

use headway_abi_table::{Table, c, fortran, mpich, support};

fn main() -> io::Result<()> {
    let table = Table::read();
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let (files, folder) = match &arguments[..] {
        [what, folder] if what == "include" => (
            vec![
                ("mpi.h", c::header(&table)),
                ("mpi-ext.h", c::extension_header(&table)),
                ("mpif.h", fortran::header(&table)),
                ("mpi.f90", fortran::modules(&table)),
            ],
            folder,
        ),
        [what, folder] if what == "mpich" => {
            (vec![("mpich.S", mpich::library(&table)), ("mpicxx.cpp", mpich::cxx(&table))], folder)
        }
        [what, folder] if what == "docs" => (vec![("mpi-support.md", support::page(&table))], folder),
        _ => return Err(io::Error::other("usage: headway-abi-table include|mpich|docs FOLDER")),
    };
    fs::create_dir_all(folder)?;
    files.into_iter().try_for_each(|(name, text)| fs::write(Path::new(folder).join(name), text))
}
