//! Finds the built functions: `MPI_Comm_rank` is built once a file under `calls` has `fn mpi_comm_rank`.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

/// The path of each body in the library whose source folder is `sources`, by its name.
pub fn find(sources: &Path) -> io::Result<HashMap<String, String>> {
    let mut bodies = HashMap::new();
    search(&sources.join("calls"), "crate::calls", &mut bodies)?;
    Ok(bodies)
}

fn search(folder: &Path, module: &str, bodies: &mut HashMap<String, String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let module = match path.file_stem().unwrap_or_default().to_string_lossy().as_ref() {
            "mod" => module.to_owned(),
            stem => format!("{module}::{stem}"),
        };
        if path.is_dir() {
            search(&path, &module, bodies)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            for line in fs::read_to_string(&path)?.lines() {
                if let Some(name) =
                    line.strip_prefix("pub fn ").and_then(|rest| rest.split(['(', '<']).next())
                {
                    bodies.insert(name.to_owned(), format!("{module}::{name}"));
                }
            }
        }
    }
    Ok(())
}
