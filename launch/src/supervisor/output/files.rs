//! Opens the files to which the ranks' output goes.

use std::fs::File;
use std::path::PathBuf;

use rustix::stdio::{stderr, stdout};

use crate::supervisor::failure::{Failure, USAGE, cure};
use crate::{Pattern, Streams};

/// Where the standard output and error go that have no file of their rank's own.
pub(in crate::supervisor) fn shared(streams: &Streams) -> Result<[File; 2], Failure> {
    let [output, errors] = open(streams, "", 0, false)?;
    let or = |file: Option<File>, own: std::os::fd::BorrowedFd| {
        file.map_or_else(|| own.try_clone_to_owned().map(File::from), Ok)
    };
    Ok([or(output, stdout())?, or(errors, stderr())?])
}

/// The files for the standard output and error of one rank, where it has its own.
pub(super) fn own(streams: &Streams, rank: &str, host: usize) -> Result<[Option<File>; 2], Failure> {
    open(streams, rank, host, true)
}

fn open(streams: &Streams, rank: &str, host: usize, own: bool) -> Result<[Option<File>; 2], Failure> {
    let create = |pattern: &Option<Pattern>| {
        let pattern = pattern.as_ref().filter(|pattern| pattern.names_rank() == own);
        let Some(path) = pattern.map(|pattern| PathBuf::from(pattern.fill(rank, host))) else {
            return Ok(None);
        };
        let file = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| File::create(&path));
        file.map(Some).map_err(|error| {
            Failure::new(USAGE, format!("cannot write to {path:?}: {error}{}", cure(&error)))
        })
    };
    let [first, second] = &streams.files;
    let output = create(first)?;
    // Two descriptions of one file would write over each other.
    let errors =
        if first == second { output.as_ref().map(File::try_clone).transpose()? } else { create(second)? };
    Ok([output, errors])
}
