//! Pages that a thread may still be about to discard.
//!
//! The kernel reports `madvise` before it drops the pages, and says nothing afterwards. A registration made in
//! between would be stale for good. Once its event is taken, the thread runs a few instructions and waits for the
//! lock on the process's mappings, which it holds until the pages are gone. So they are safe again when every thread
//! has been seen asleep or has run for a while, and somebody has had that lock since.

use std::ffi::OsString;
use std::io;
use std::ops::Range;
use std::path::Path;

/// More ranges than this are joined into one.
const MOST: usize = 64;

/// So many hundredths of a second of CPU time are far more than those instructions take.
const TICKS: u64 = 3;

const THREADS: &str = "/proc/self/task";

#[derive(Default)]
pub struct Discards {
    /// Those that only the suspects may be at.
    older: Vec<Range<usize>>,
    /// Threads, each with the CPU time that it had used when it was first seen.
    suspects: Vec<(OsString, Option<u64>)>,
    newer: Vec<Range<usize>>,
}

impl Discards {
    pub fn add(&mut self, mut pages: Range<usize>) {
        if self.newer.len() == MOST {
            pages = self.newer.drain(..).fold(pages, |all, it| all.start.min(it.start)..all.end.max(it.end));
        }
        if !self.newer.contains(&pages) {
            self.newer.push(pages);
        }
    }

    pub fn touch(&self, pages: &Range<usize>) -> bool {
        self.older.iter().chain(&self.newer).any(|it| it.start < pages.end && pages.start < it.end)
    }

    /// Forgets the discards that will be over once the caller has had the lock on the mappings.
    pub fn review(&mut self) -> io::Result<()> {
        let caller = std::fs::read_link("/proc/thread-self")?;
        loop {
            self.suspects
                .retain_mut(|(thread, first)| !caller.ends_with(&thread) && is_suspect(thread, first));
            if !self.suspects.is_empty() {
                return Ok(());
            }
            self.older.clear();
            if self.newer.is_empty() {
                return Ok(());
            }
            let threads = std::fs::read_dir(THREADS)?.map(|thread| Ok((thread?.file_name(), None)));
            self.suspects = threads.collect::<io::Result<_>>()?;
            std::mem::swap(&mut self.older, &mut self.newer);
        }
    }
}

fn is_suspect(thread: &OsString, first: &mut Option<u64>) -> bool {
    let stat = match std::fs::read(Path::new(THREADS).join(thread).join("stat")) {
        Ok(stat) => String::from_utf8_lossy(&stat).into_owned(),
        Err(why) => return !matches!(why.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)),
    };
    // These follow the thread's name, which may hold any character.
    let mut fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let is_active = matches!(fields.next(), Some("R" | "D") | None);
    let ticks = fields.skip(10).take(2).filter_map(|time| time.parse::<u64>().ok()).sum();
    is_active && ticks < *first.get_or_insert(ticks) + TICKS
}
