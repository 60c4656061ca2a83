//! A rank's side: appends records to its file through one small mapped window.
//!
//! What is stored in a shared mapping reaches the file even if the process is killed. The price is that a
//! store to a page with no room on the disk raises SIGBUS, so a window is written out before it is mapped.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{Ordering, compiler_fence};
use std::time::SystemTime;

use memmap2::{Advice, MmapMut, MmapOptions};
use rustix::process::{Resource, getrlimit};
use zerocopy::{FromZeros, IntoBytes};

use crate::clock::{Clock, monotonic};
use crate::format::*;

/// A whole number of records, and of pages of up to 64 KiB.
const WINDOW: usize = 8192 * RECORD;

/// Writes the trace of one rank. When the file cannot grow it warns once, and ignores later records.
pub struct Recorder {
    path: PathBuf,
    file: File,
    header: Header,
    /// The last `WINDOW` bytes of the file, while recording goes on.
    window: Option<MmapMut>,
    /// Where in the window the next record goes.
    next: usize,
    clock: Clock,
    /// What a new window is written out with. Never stored to, so it takes no memory.
    zeros: Box<[u8]>,
}

impl Recorder {
    /// Makes `folder` if need be, and starts this rank's file there in the place of any older one.
    ///
    /// A full disk is no error, here or later: the job runs on without a trace.
    pub fn create(folder: &Path, identity: Identity) -> io::Result<Option<Self>> {
        let path = folder.join(file_name(identity.rank));
        let file = match create_file(folder, &path) {
            Ok(file) => file,
            Err(error)
                if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) =>
            {
                warn(identity.rank, &path, &error);
                return Ok(None);
            }
            Err(error) => {
                let cure = "name a folder that can be written, or turn tracing off";
                return Err(io::Error::new(
                    error.kind(),
                    format!("cannot write the trace {}: {error}; {cure}", path.display()),
                ));
            }
        };
        let calendar = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let header = Header {
            magic: MAGIC,
            version: VERSION.into(),
            job: identity.job.into(),
            rank: identity.rank.into(),
            ranks: identity.ranks.into(),
            host: identity.host.into(),
            calendar: calendar.into(),
            clock: monotonic().into(),
            ..Header::new_zeroed()
        };
        let mut recorder = Self {
            path,
            file,
            header,
            window: None,
            next: HEADER,
            clock: Clock::new(),
            zeros: vec![0; WINDOW].into(),
        };
        if let Err(error) = recorder.write_header(state::RUNNING, 0).and_then(|()| recorder.map_next_window())
        {
            recorder.stop(HEADER as u64, &error);
        }
        Ok(Some(recorder))
    }

    /// The time on the clock of the records, in nanoseconds.
    #[inline]
    pub fn now(&mut self) -> u64 {
        self.clock.now()
    }

    /// Records a send of `bytes` bytes that began at `time`.
    #[inline]
    pub fn send(&mut self, time: u64, end: End, bytes: u64) {
        self.end(kind::SEND, time, end, bytes);
    }

    /// Records that a receive, posted at the time `posted`, met its message at `time`.
    #[inline]
    pub fn receive(&mut self, time: u64, end: End, posted: u64) {
        self.end(kind::RECEIVE, time, end, posted);
    }

    /// Records that a send to `peer` was cancelled before any receive met it.
    pub fn withdrawal(&mut self, time: u64, peer: u32, sequence: u64) {
        self.append(Record::new(kind::WITHDRAWAL, [time, sequence, 0, 0], peer, 0, 0));
    }

    /// Gives a context the name that later records are shown with. An empty name forgets the old one.
    pub fn name(&mut self, context: u32, name: &str) {
        let text = &name.as_bytes()[..name.floor_char_boundary(LONGEST_NAME)];
        for offset in (0..text.len().max(1)).step_by(NAME_PART) {
            let part = &text[offset..text.len().min(offset + NAME_PART)];
            let mut words = [0u64; 4];
            words.as_mut_bytes()[..part.len()].copy_from_slice(part);
            self.append(Record::new(
                kind::NAME,
                words.map(u64::from_le),
                offset as u32,
                text.len() as u32,
                context,
            ));
        }
    }

    /// Marks the trace as whole, and gives back the unused end of the file.
    pub fn finish(mut self) {
        if self.window.take().is_some() {
            let length = self.header.length.get() - (WINDOW - self.next) as u64;
            if let Err(error) =
                self.write_header(state::FINISHED, length).and_then(|()| self.file.set_len(length))
            {
                warn(self.header.rank.get(), &self.path, &error);
            }
        }
    }

    #[inline]
    fn end(&mut self, kind: u8, time: u64, end: End, last: u64) {
        let kind = if end.internal { kind | kind::INTERNAL } else { kind };
        self.append(Record::new(
            kind,
            [time, end.sequence, end.buffer, last],
            end.peer,
            end.tag,
            end.context,
        ));
    }

    #[inline]
    fn append(&mut self, record: Record) {
        let Some(window) = &mut self.window else { return };
        let (body, stamp) = window[self.next..][..RECORD].split_at_mut(RECORD - 4);
        body.copy_from_slice(&record.as_bytes()[..RECORD - 4]);
        // A kill may come between any two stores, and must not leave a stamp on half a record.
        compiler_fence(Ordering::SeqCst);
        stamp.copy_from_slice(record.stamp.as_bytes());
        self.next += RECORD;
        if self.next == WINDOW {
            self.move_window();
        }
    }

    #[cold]
    fn move_window(&mut self) {
        (self.window, self.next) = (None, 0);
        let length = self.header.length.get();
        if let Err(error) = self.map_next_window() {
            self.stop(length, &error);
        }
    }

    fn map_next_window(&mut self) -> io::Result<()> {
        let start = self.header.length.get();
        self.write(&self.zeros[self.next..], start + self.next as u64)?;
        // SAFETY: the file is this rank's own; a later job replaces it by name and leaves its bytes alone.
        let window = unsafe { MmapOptions::new().offset(start).len(WINDOW).map_mut(&self.file) }?;
        // One call in the place of a fault for each page. Kernels before 5.14 do not know it.
        match window.advise(Advice::PopulateWrite) {
            Err(error) if error.kind() != io::ErrorKind::InvalidInput => return Err(error),
            _ => self.write_header(state::RUNNING, start + WINDOW as u64)?,
        }
        self.window = Some(window);
        Ok(())
    }

    fn stop(&mut self, length: u64, error: &io::Error) {
        warn(self.header.rank.get(), &self.path, error);
        // If these fail too, the reader says what is wrong with the file.
        let _ = self.write_header(state::STOPPED, length).and_then(|()| self.file.set_len(length));
    }

    fn write_header(&mut self, state: u32, length: u64) -> io::Result<()> {
        (self.header.state, self.header.length) = (state.into(), length.into());
        self.header.check = self.header.expected_check().into();
        self.write(self.header.as_bytes(), 0)
    }

    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        // Writing past `ulimit -f` would end the process with a signal.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| offset + bytes.len() as u64 > limit) {
            return Err(rustix::io::Errno::FBIG.into());
        }
        self.file.write_all_at(bytes, offset)
    }
}

fn create_file(folder: &Path, path: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    // Truncating instead would raise SIGBUS in a job that still has the old file mapped.
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => File::create_new(path),
    }
}

fn warn(rank: u32, path: &Path, error: &io::Error) {
    use std::io::Write;
    let line = format!(
        "headway: warning: rank {rank} stopped its trace {}: {error}; the job goes on\n",
        path.display()
    );
    // Standard error may lie on the same full disk.
    let _ = io::stderr().write_all(line.as_bytes());
}
