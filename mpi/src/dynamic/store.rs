//! The directory of published names. Every call here may block for as long as the file system likes.
//!
//! A name is a file that is called by the hash of its text, and holds [`HEADER`] and the port name. Its
//! publisher keeps it locked, so a file that is not locked is a dead publisher's and counts as absent.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::address::MAX_PORT_NAME;

const HEADER: &str = "headway name 1\n";

pub(super) struct Store {
    directory: PathBuf,
    is_private: bool,
}

/// A published name. Dropping it unpublishes it.
pub(super) struct Entry {
    path: Option<PathBuf>,
    _locked: File,
}

impl Entry {
    /// Lets go of the file, and leaves its path alone.
    pub fn disown(mut self) {
        self.path = None;
    }

    pub fn remove(&mut self) -> io::Result<()> {
        match self.path.take().map(fs::remove_file) {
            Some(Err(why)) if why.kind() != ErrorKind::NotFound => Err(why),
            _ => Ok(()),
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        // A file that stays is no longer locked.
        let _ = self.remove();
    }
}

/// What is at a name's path.
enum Found {
    Nothing,
    Dead,
    Alive(File),
}

fn look(path: &Path) -> io::Result<Found> {
    let file = match File::open(path) {
        Err(why) if why.kind() == ErrorKind::NotFound => return Ok(Found::Nothing),
        opened => opened?,
    };
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => Ok(Found::Alive(file)),
        Err(TryLockError::Error(why)) => Err(why),
        // It may have been unpublished since it was opened, and the path be another's by now.
        Ok(()) if file.metadata()?.nlink() == 0 => Ok(Found::Nothing),
        Ok(()) => Ok(Found::Dead),
    }
}

impl Store {
    /// The store in `shared`, or else this user's own.
    pub fn new(shared: Option<PathBuf>) -> Self {
        // Not under TMPDIR, which batch systems set apart for each job.
        let private = || format!("/tmp/headway-names-{}", rustix::process::geteuid().as_raw()).into();
        Self { is_private: shared.is_none(), directory: shared.unwrap_or_else(private) }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    fn path(&self, service: &str) -> io::Result<PathBuf> {
        let mode = if self.is_private { 0o700 } else { 0o777 };
        DirBuilder::new().recursive(true).mode(mode).create(&self.directory)?;
        if self.is_private {
            let found = fs::symlink_metadata(&self.directory)?;
            if !found.is_dir()
                || found.uid() != rustix::process::geteuid().as_raw()
                || found.mode() & 0o077 != 0
            {
                return Err(io::Error::other(
                    "it is not private to this user; remove it, or set HEADWAY_NAME_DIR",
                ));
            }
        }
        Ok(std::path::absolute(&self.directory)?.join(hex::encode(Sha256::digest(service))))
    }

    pub fn look_up(&self, service: &str) -> io::Result<Option<String>> {
        let Found::Alive(file) = look(&self.path(service)?)? else { return Ok(None) };
        let text = io::read_to_string(file.take((HEADER.len() + MAX_PORT_NAME) as u64))?;
        let port = text
            .strip_prefix(HEADER)
            .ok_or_else(|| io::Error::other("another version of Headway published it"))?;
        Ok(Some(port.to_owned()))
    }

    /// Publishes the name, unless `goes_ahead`, which is asked just before it would show, says not to.
    pub fn publish(&self, service: &str, port: &str, goes_ahead: impl FnOnce() -> bool) -> io::Result<Entry> {
        let path = self.path(service)?;
        // Who may read it is for the directory and the umask to say.
        let mut draft = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(&self.directory)?;
        draft.as_file().lock()?;
        draft.write_all([HEADER, port].concat().as_bytes())?;
        draft.as_file().sync_data()?;
        if !goes_ahead() {
            return Err(ErrorKind::Interrupted.into());
        }
        loop {
            draft = match draft.persist_noclobber(&path) {
                Ok(file) => return Ok(Entry { path: Some(path), _locked: file }),
                Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => taken.file,
                Err(failed) => return Err(failed.error),
            };
            if let Found::Alive(_) = look(&path)? {
                return Err(io::Error::other("a running process has published that name"));
            }
            // Two that take over at once must not remove each other's new file.
            let turn = File::options().append(true).create(true).open(self.directory.join("takeover"))?;
            turn.lock()?;
            if let Found::Dead = look(&path)? {
                fs::remove_file(&path)?;
            } else if path.is_symlink() {
                return Err(io::Error::other("a broken link is in the name's place"));
            }
        }
    }
}
