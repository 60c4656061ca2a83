//! Reads and checks the file of one rank.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::format::*;

/// Something wrong with a file or a folder.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct Problem {
    /// The file or folder.
    pub path: PathBuf,
    /// What is wrong with it.
    pub fault: Fault,
}

/// What can be wrong with a trace.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The system could not read it.
    #[error("cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    /// The folder has no trace.
    #[error("holds no trace (no file rank-N.trace); record one with `mpiexec --trace DIR`")]
    NoTrace,
    /// The file does not begin as a trace does.
    #[error("is corrupt, or not a Headway trace")]
    Foreign,
    /// The file is of a later version.
    #[error(
        "has trace format version {0}, newer than this Headway's {VERSION}; read it with a newer Headway"
    )]
    Newer(u32),
    /// The file is shorter than its rank left it.
    #[error("is cut short: it has {found} of {expected} bytes; copy it again")]
    CutShort {
        /// Its length.
        found: u64,
        /// The length that it had.
        expected: u64,
    },
    /// The bytes at this offset are not what was written.
    #[error("is corrupt at byte {0}; nothing after that is used")]
    Corrupt(u64),
    /// The file is named for one rank and written by another.
    #[error("holds the trace of rank {0}; give it back its name")]
    Renamed(u32),
    /// Ranks of the job have no file.
    #[error("is missing{}; copy the files of all hosts into one folder", match .0 { 1 => String::new(), n => format!(", as are the files of {} more ranks", n - 1) })]
    Missing(u32),
}

/// How the trace of a rank ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The rank shut down in order.
    Finished,
    /// The rank was killed or aborted, or still runs. Its records are whole up to then.
    Unfinished,
    /// The rank ran on after its file could grow no more.
    Stopped,
    /// The file is damaged, as a [`Problem`] tells.
    Damaged,
}

pub(crate) struct RankFile {
    pub path: PathBuf,
    pub header: Header,
}

impl RankFile {
    /// Reads only the header, so that a job of any size needs one descriptor.
    pub fn open(path: &Path, rank: u32) -> Result<Self, Fault> {
        // Opening a pipe of that name would wait for ever.
        if !path.metadata()?.is_file() {
            return Err(Fault::Foreign);
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(HEADER as u64).read_to_end(&mut bytes)?;
        let found = bytes.len();
        bytes.resize(HEADER, 0);
        let header = Header::read_from_bytes(&bytes).expect("the size is a header's");
        let fault = if !header.magic.starts_with(&MAGIC[..found.min(MAGIC.len())]) {
            Fault::Foreign
        } else if header.version.get() > VERSION {
            Fault::Newer(header.version.get())
        } else if found < HEADER {
            Fault::CutShort { found: found as u64, expected: HEADER as u64 }
        } else if header.check.get() != header.expected_check() || header.rank >= header.ranks {
            Fault::Corrupt(0)
        } else if header.rank.get() != rank {
            Fault::Renamed(header.rank.get())
        } else {
            return Ok(Self { path: path.into(), header });
        };
        Err(fault)
    }

    /// Shows each record up to the end, or up to the first damage. `each` tells whether one makes sense.
    pub fn read(&self, each: impl FnMut(&Record) -> bool) -> Result<Ending, Fault> {
        let ending = match self.header.state.get() {
            state::FINISHED => Ending::Finished,
            state::STOPPED => Ending::Stopped,
            _ => Ending::Unfinished,
        };
        let (file, mut unused) = (File::open(&self.path)?, None);
        let outcome = self.scan(&file, ending, &mut unused, each);
        // A rank that still runs may have written behind the reader, or have finished and cut its file to length.
        let has_changed = |offset, seen: &[u8]| {
            let mut now = vec![0; seen.len()];
            file.read_exact_at(&mut now, offset).is_ok() && now != seen
        };
        let has_moved_on = || {
            has_changed(0, self.header.as_bytes())
                || unused.is_some_and(|(offset, record)| has_changed(offset, record.as_bytes()))
        };
        match outcome {
            Err(fault) if !(ending == Ending::Unfinished && has_moved_on()) => Err(fault),
            _ => Ok(ending),
        }
    }

    /// Leaves in `unused` the first record that `each` has not taken, with its offset.
    fn scan(
        &self,
        file: &File,
        ending: Ending,
        unused: &mut Option<(u64, Record)>,
        mut each: impl FnMut(&Record) -> bool,
    ) -> Result<(), Fault> {
        let (found, expected) = (file.metadata()?.len(), self.header.length.get());
        let mut file = BufReader::with_capacity(1 << 20, file);
        file.seek_relative(HEADER as i64)?;
        let mut record = Record::new_zeroed();
        for offset in (HEADER as u64..found.min(expected).saturating_sub(RECORD as u64 - 1)).step_by(RECORD) {
            file.read_exact(record.as_mut_bytes())?;
            if record.stamp.get() == 0 && ending == Ending::Unfinished {
                unused.get_or_insert((offset, record));
            } else if unused.is_some()
                || record.stamp.get() != record.stamp_for(record.kind())
                || !each(&record)
            {
                return Err(Fault::Corrupt(unused.get_or_insert((offset, record)).0));
            }
        }
        if found < expected { Err(Fault::CutShort { found, expected }) } else { Ok(()) }
    }
}

#[cfg(test)]
#[test]
fn a_rank_that_goes_on_while_its_file_is_read_has_not_damaged_it() {
    use crate::{End, Identity, Recorder};

    let folder = tempfile::tempdir().unwrap();
    let identity = Identity { job: 1, rank: 0, ranks: 1, host: 0 };
    let mut recorder = Recorder::create(folder.path(), identity).unwrap().unwrap();
    let mut send = |count| (0..count).for_each(|_| recorder.send(0, End::default(), 8));
    let open = || RankFile::open(&folder.path().join(file_name(0)), 0).unwrap();

    // The reader's first buffer ends between the 20,000th record and the 23,000th, which lie in one window.
    send(20_000);
    let mut seen = 0;
    let ending = open().read(|_| {
        send(if seen == 0 { 3000 } else { 0 });
        seen += 1;
        true
    });
    assert_eq!((ending.unwrap(), seen), (Ending::Unfinished, 20_000));

    let file = open();
    recorder.finish();
    assert_eq!(file.read(|_| true).unwrap(), Ending::Unfinished);
}
