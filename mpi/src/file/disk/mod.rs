//! One rank's descriptor of a file, and all of the system's calls on it.

mod ring;

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use headway_sync::prepare_read;
pub(super) use ring::Ring;
use rustix::fs::{FallocateFlags, NFS_SUPER_MAGIC};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Resource, getrlimit};

use super::mode::Mode;
use crate::error::{Error, ErrorClass, Result};
use crate::lock;

/// ROMIO's names for the file systems that have the POSIX calls.
const PREFIXES: [&str; 8] = ["ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:", "pvfs2:", "beegfs:"];

/// Linux moves under 2 GiB in one call.
const LONGEST: usize = 1 << 30;

/// The longest piece that stays in a core's own cache while it waits to be written.
const WARM: usize = 256 << 10;

/// How pieces are given to the kernel.
pub(super) enum Way<'a> {
    /// By a call each.
    Calls,
    /// The same, in turn with other writers on this host. Linux lets one at a time copy into a file, so each fetches
    /// its next bytes into its cache while it would wait anyway.
    Turns,
    Ring(&'a mut Ring),
}

/// Which way bytes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the file.
    Read,
    /// To the file.
    Write,
}

/// Bytes that are in a row both in the file and in memory.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub offset: u64,
    pub memory: *mut u8,
    pub len: usize,
}

impl Piece {
    pub fn end(&self) -> u64 {
        self.offset + self.len as u64
    }
}

pub(super) struct Disk {
    file: fs::File,
    /// Absolute, since the program may change its directory.
    pub path: PathBuf,
    /// As the program gave it.
    pub name: PathBuf,
    is_readable: bool,
    is_dirty: AtomicBool,
    /// There on NFS, whose clients keep their caches coherent only under locks of byte ranges. Those do not keep the
    /// threads of one descriptor apart, so this does.
    locking: Option<Mutex<()>>,
}

/// The path in a file's name, and the prefix before it.
fn split(name: &Path) -> (&'static str, &Path) {
    let bytes = name.as_os_str().as_bytes();
    let begins =
        |it: &&str| bytes.get(..it.len()).is_some_and(|start| start.eq_ignore_ascii_case(it.as_bytes()));
    let prefix = PREFIXES.into_iter().find(begins).unwrap_or("");
    (prefix, Path::new(OsStr::from_bytes(&bytes[prefix.len()..])))
}

fn failure(to: &str, path: &Path, why: impl Into<io::Error>) -> Error {
    use io::ErrorKind::*;
    let why = why.into();
    let class = match why.kind() {
        NotFound => ErrorClass::NoSuchFile,
        AlreadyExists => ErrorClass::FileExists,
        PermissionDenied => ErrorClass::Access,
        ReadOnlyFilesystem => ErrorClass::ReadOnly,
        StorageFull => ErrorClass::NoSpace,
        QuotaExceeded => ErrorClass::Quota,
        ResourceBusy | ExecutableFileBusy => ErrorClass::FileInUse,
        InvalidFilename | IsADirectory | NotADirectory => ErrorClass::BadFile,
        OutOfMemory => ErrorClass::NoMemory,
        _ if Errno::from_io_error(&why) == Some(Errno::LOOP) => ErrorClass::BadFile,
        _ => ErrorClass::Io,
    };
    Error::new(class, format_args!("cannot {to} {path:?}: {why}"))
}

/// Deletes a file. Its name may have a prefix such as `ufs:`.
pub fn delete(name: impl AsRef<Path>) -> Result {
    let path = split(name.as_ref()).1;
    fs::remove_file(path).map_err(|why| failure("delete", path, why))
}

impl Disk {
    /// Only a rank that gives the `permissions` of a new file may create one.
    pub fn open(name: &Path, mode: Mode, permissions: Option<u32>) -> Result<Self> {
        let (prefix, path) = split(name);
        let is_readable = !mode.contains(Mode::WRITE);
        let mut options = OpenOptions::new();
        options.read(is_readable).write(!mode.contains(Mode::READ));
        if let Some(permissions) = permissions.filter(|_| mode.contains(Mode::CREATE)) {
            options.create(true).create_new(mode.contains(Mode::EXCLUSIVE)).mode(permissions);
        }
        let open = || -> io::Result<Self> {
            let file = options.open(path)?;
            if file.metadata()?.is_dir() {
                return Err(Errno::ISDIR.into());
            }
            let is_nfs = prefix == "nfs:" || rustix::fs::fstatfs(&file)?.f_type == NFS_SUPER_MAGIC;
            let (path, locking) = (std::path::absolute(path)?, is_nfs.then(Mutex::default));
            Ok(Self { file, path, name: name.into(), is_readable, is_dirty: false.into(), locking })
        };
        open().map_err(|why| failure("open", path, why))
    }

    /// Runs `act`, on NFS under a lock of `range`. Taking the lock drops stale data, and its release sends new data.
    fn coherently<T>(
        &self,
        direction: Direction,
        range: impl FnOnce() -> Range<u64>,
        act: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let Some(_alone) = self.locking.as_ref().map(lock) else { return act() };
        let range = range();
        let set = |kind: i32| {
            let (l_start, l_len) = (range.start as i64, (range.end - range.start) as i64);
            let lock = libc::flock { l_type: kind as i16, l_whence: 0, l_start, l_len, l_pid: 0 };
            // SAFETY: the command takes a `flock`, and only reads it.
            system(|| unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) } as isize)
        };
        set(if direction == Direction::Read { libc::F_RDLCK } else { libc::F_WRLCK })?;
        let (result, released) = (act(), set(libc::F_UNLCK));
        result.and_then(|value| released.map(|_| value))
    }

    pub fn size(&self) -> Result<u64> {
        let direction = if self.is_readable { Direction::Read } else { Direction::Write };
        // Seeking measures block devices too.
        self.coherently(direction, || 0..1, || (&self.file).seek(SeekFrom::End(0)))
            .map_err(|why| failure("measure", &self.path, why))
    }

    /// Runs `act`, which changes the file up to `end`.
    fn change<T>(&self, end: u64, act: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        // The kernel would answer with a fatal signal.
        if let Some(limit) = getrlimit(Resource::Fsize).current.filter(|&limit| end > limit) {
            let why = format!("{end} bytes are past the file size limit of {limit}; raise `ulimit -f`");
            return Err(io::Error::other(why));
        }
        let outcome = act();
        // Only now, or a sync on another thread could clear the mark before the bytes are there.
        self.is_dirty.store(true, SeqCst);
        outcome
    }

    pub fn set_size(&self, size: u64) -> Result {
        let grown = if size > self.size()? { size } else { 0 };
        self.change(grown, || self.file.set_len(size)).map_err(|why| failure("resize", &self.path, why))
    }

    pub fn preallocate(&self, size: u64) -> Result {
        let old = self.size()?;
        let allocate =
            || retry_on_intr(|| rustix::fs::fallocate(&self.file, FallocateFlags::empty(), 0, size));
        match self.change(size, || Ok(if size == 0 { Ok(()) } else { allocate() })) {
            Ok(Err(Errno::OPNOTSUPP)) => {}
            outcome => {
                return outcome.and_then(|it| Ok(it?)).map_err(|why| failure("allocate", &self.path, why));
            }
        }
        let mut zeros = vec![0; 1 << 20];
        (old..size).step_by(zeros.len()).try_for_each(|offset| {
            let piece =
                Piece { offset, memory: zeros.as_mut_ptr(), len: zeros.len().min((size - offset) as usize) };
            // SAFETY: the piece lies in the vector.
            unsafe { self.transfer(&mut Way::Calls, Direction::Write, &[piece]) }.map(drop)
        })
    }

    /// Waits until this rank's changes are on the storage device.
    pub fn sync(&self) -> Result {
        if !self.is_dirty.swap(false, SeqCst) {
            return Ok(());
        }
        match retry_on_intr(|| rustix::fs::fdatasync(&self.file)) {
            // It is a device that stores nothing.
            Ok(()) | Err(Errno::INVAL) => Ok(()),
            Err(why) => Err(failure("store", &self.path, why)),
        }
    }

    /// Moves the pieces, none of them empty, and counts their bytes up to the first that the file does not have.
    ///
    /// # Safety
    /// Their memory must be valid for the direction.
    pub unsafe fn transfer(
        &self,
        way: &mut Way<'_>,
        direction: Direction,
        pieces: &[Piece],
    ) -> Result<usize> {
        let Some(end) = pieces.iter().map(Piece::end).max() else { return Ok(0) };
        let start = || pieces.iter().map(|piece| piece.offset).fold(end, u64::min);
        let mut all = || {
            let begun = match way {
                // SAFETY: the caller's promise.
                Way::Ring(ring) => unsafe { ring.attempt(&self.file, direction, pieces, LONGEST) }?,
                _ => Vec::new(),
            };
            let mut total = 0;
            for (index, piece) in pieces.iter().enumerate() {
                if matches!(way, Way::Turns) && piece.len <= WARM {
                    (0..piece.len).step_by(64).for_each(|at| prepare_read(piece.memory.wrapping_add(at)));
                }
                // SAFETY: as above.
                let done = unsafe { self.complete(direction, piece, begun.get(index).map_or(0, |&it| it)) }?;
                total += done;
                if done < piece.len {
                    break;
                }
            }
            Ok(total)
        };
        let act = || if direction == Direction::Write { self.change(end, all) } else { all() };
        let moved = self.coherently(direction, || start()..end, act);
        moved.map_err(|why| {
            failure(if direction == Direction::Read { "read" } else { "write" }, &self.path, why)
        })
    }

    /// Moves what is not `done` of a piece. Only the end of the file stops it short.
    unsafe fn complete(&self, direction: Direction, piece: &Piece, mut done: usize) -> io::Result<usize> {
        while done < piece.len {
            let (file, memory) = (self.file.as_raw_fd(), piece.memory.wrapping_add(done).cast());
            let (len, offset) = (LONGEST.min(piece.len - done), piece.offset as i64 + done as i64);
            // SAFETY: the caller of `transfer` vouches for the piece. It may be uninitialised, so it is no slice.
            let moved = system(|| unsafe {
                match direction {
                    Direction::Read => libc::pread(file, memory, len, offset),
                    Direction::Write => libc::pwrite(file, memory, len, offset),
                }
            })?;
            match (moved, direction) {
                (0, Direction::Read) => break,
                (0, Direction::Write) => return Err(Errno::NOSPC.into()),
                _ => done += moved,
            }
        }
        Ok(done)
    }
}

/// The result of a call that sets `errno`, made again after a signal.
fn system(call: impl Fn() -> isize) -> io::Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
            Err(why) if why.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}
