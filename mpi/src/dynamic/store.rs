//! The directory of published names. Every call here may block for as long as the file system likes.
//!
//! A name is a file that is called by the hash of its text, and holds [`HEADER`] and the port name. Its
//! publisher keeps it locked, so a file that is not locked is a dead publisher's and counts as absent.
//!
//! A port name is a secret. So a directory that is made here is private, and a file is open to just those
//! whom its directory is open to, whatever the umask.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, Metadata, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::address::MAX_PORT_NAME;
use crate::lock;

const HEADER: &str = "headway name 1\n";
/// The file that is locked while a dead publisher's name is removed.
const TAKEOVER: &str = "takeover";

/// The permission bits of one class of users.
const READ: u32 = 4;
const WRITE: u32 = 2;
const SEARCH: u32 = 1;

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

/// Makes `directory` and any missing parent, for this user alone.
fn make_private(directory: &Path) -> io::Result<()> {
    let missing: Vec<_> = directory.ancestors().take_while(|path| !path.exists()).collect();
    for path in missing.into_iter().rev() {
        match DirBuilder::new().mode(0o700).create(path) {
            // The umask may have taken some of the owner's rights.
            Ok(()) => fs::set_permissions(path, Permissions::from_mode(0o700))?,
            Err(why) if why.kind() == ErrorKind::AlreadyExists => {}
            Err(why) => return Err(why),
        }
    }
    Ok(())
}

/// Gives `right` to `file` to those who have it to its `directory`, and to nobody else.
fn share(file: &File, directory: &Metadata, right: u32) -> io::Result<()> {
    let [group, others] = [3, 0].map(|class| directory.mode() >> class & (right | SEARCH) == right | SEARCH);
    // Treating the two classes differently is right only if the file's group is the directory's.
    let is_faithful = group == others || fchown(file, None, Some(directory.gid())).is_ok();
    let shared = u32::from(group) * (right << 3) + u32::from(others) * right;
    file.set_permissions(Permissions::from_mode(0o600 | if is_faithful { shared } else { 0 }))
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

    /// Whether the directory is there. This user's own must be private: anybody could have made it.
    fn exists(&self) -> io::Result<bool> {
        let is_private = |found: &Metadata| {
            found.is_dir() && found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o077 == 0
        };
        match fs::symlink_metadata(&self.directory) {
            Ok(found) if self.is_private && !is_private(&found) => {
                Err(io::Error::other("it is not private to this user; remove it, or set HEADWAY_NAME_DIR"))
            }
            Err(why) if why.kind() == ErrorKind::NotFound => Ok(false),
            found => found.map(|_| true),
        }
    }

    fn path(&self, service: &str) -> io::Result<PathBuf> {
        Ok(std::path::absolute(&self.directory)?.join(hex::encode(Sha256::digest(service))))
    }

    /// A new file with no fixed name yet, to which those have `right` who have it to the directory.
    fn draft(&self, right: u32) -> io::Result<NamedTempFile> {
        // `tempfile` would wrap the error, and so hide its number.
        let create = |path: &Path| {
            let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            Ok(File::from(rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)?))
        };
        let draft = tempfile::Builder::new().make_in(&self.directory, create)?;
        share(draft.as_file(), &fs::metadata(&self.directory)?, right)?;
        Ok(draft)
    }

    /// Waits until no other process takes a name over. None does until the file is dropped.
    fn lock_takeovers(&self) -> io::Result<File> {
        let path = self.directory.join(TAKEOVER);
        let file = match self.draft(WRITE)?.persist_noclobber(&path) {
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => {
                rustix::fs::open(&path, OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?
                    .into()
            }
            made => made?,
        };
        file.lock().map(|()| file)
    }

    pub fn look_up(&self, service: &str) -> io::Result<Option<String>> {
        let found = if self.exists()? { look(&self.path(service)?)? } else { Found::Nothing };
        let Found::Alive(file) = found else { return Ok(None) };
        let text = io::read_to_string(file.take((HEADER.len() + MAX_PORT_NAME) as u64))?;
        let port = text
            .strip_prefix(HEADER)
            .ok_or_else(|| io::Error::other("another version of Headway published it"))?;
        Ok(Some(port.to_owned()))
    }

    /// Publishes the name, unless `goes_ahead`, which is asked just before it would show, says not to.
    pub fn publish(&self, service: &str, port: &str, goes_ahead: impl FnOnce() -> bool) -> io::Result<Entry> {
        make_private(&std::path::absolute(&self.directory)?)?;
        self.exists()?;
        let (path, mut draft) = (self.path(service)?, self.draft(READ)?);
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
            let _turn = self.lock_takeovers()?;
            if let Found::Dead = look(&path)? {
                fs::remove_file(&path)?;
            } else if path.is_symlink() {
                return Err(io::Error::other("a broken link is in the name's place"));
            }
        }
    }
}

/// The names that this process has published, with their ports.
#[derive(Default)]
pub(crate) struct Published(pub(super) Mutex<HashMap<String, (String, Entry)>>);

impl Published {
    pub fn withdraw_all(&self) {
        let _entries = std::mem::take(&mut *lock(&self.0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(path: impl AsRef<Path>) -> u32 {
        fs::metadata(path).unwrap().mode() & 0o7777
    }

    /// Publishes over a dead publisher's name, and gives the modes of the name and of the lock file.
    fn modes_in(directory: &Path) -> [u32; 2] {
        let store = Store::new(Some(directory.to_owned()));
        drop(store.publish("first", "port", || true).unwrap());
        fs::write(store.path("name").unwrap(), HEADER).unwrap();
        let _entry = store.publish("name", "port", || true).unwrap();
        assert_eq!(store.look_up("name").unwrap().as_deref(), Some("port"));
        [mode(store.path("name").unwrap()), mode(directory.join(TAKEOVER))]
    }

    #[test]
    fn what_is_created_is_private() {
        let top = tempfile::tempdir().unwrap();
        let (outer, inner) = (top.path().join("outer"), top.path().join("outer/inner"));
        assert_eq!(Store::new(Some(inner.clone())).look_up("name").unwrap(), None);
        assert!(!outer.exists());
        assert_eq!(modes_in(&inner), [0o600; 2]);
        assert_eq!([mode(outer), mode(inner)], [0o700; 2]);
    }

    #[test]
    fn files_are_open_to_those_whom_their_directory_is_open_to() {
        for (given, expected) in [
            (0o700, [0o600, 0o600]),
            (0o711, [0o600, 0o600]),
            (0o744, [0o600, 0o600]),
            (0o750, [0o640, 0o600]),
            (0o2770, [0o640, 0o620]),
            (0o1777, [0o644, 0o622]),
        ] {
            let directory = tempfile::tempdir().unwrap();
            fs::set_permissions(&directory, Permissions::from_mode(given)).unwrap();
            assert_eq!((modes_in(directory.path()), mode(&directory)), (expected, given), "in {given:o}");
        }
    }
}
