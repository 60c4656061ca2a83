//! Reads the files of a job, and joins the two ends of each message.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zerocopy::IntoBytes;

use crate::file::{Ending, Fault, Problem, RankFile};
use crate::format::*;

/// The trace of a job. Times are in nanoseconds since its first rank started.
#[derive(Debug, Default)]
pub struct Trace {
    /// How many ranks the job had.
    pub size: u32,
    /// The ranks whose files were read, in order.
    pub ranks: Vec<RankTrace>,
    /// Every message of which an end was recorded, by sender, receiver and sequence number.
    pub messages: Vec<Message>,
    /// Files that are damaged or missing. What could be read of them is used.
    pub problems: Vec<Problem>,
    /// Files that an older job left in the folder, which are not used.
    pub older: Vec<PathBuf>,
}

/// What is known of one rank's file.
#[derive(Debug)]
pub struct RankTrace {
    /// The rank.
    pub rank: u32,
    /// How its trace ends.
    pub ending: Ending,
}

/// One message. A peer that is not below [`Trace::size`] belongs to another job.
#[derive(Clone, Debug)]
pub struct Message {
    /// The rank that sent it.
    pub sender: u32,
    /// The rank it was sent to.
    pub receiver: u32,
    /// How many messages went from that sender to that receiver before it.
    pub sequence: u64,
    /// Its tag.
    pub tag: u32,
    /// Whether the library sent it, for a collective operation.
    pub internal: bool,
    /// The name of its communicator, at the sender if that is known.
    pub communicator: Arc<str>,
    /// The sender's record.
    pub sent: Option<Sent>,
    /// The receiver's record.
    pub received: Option<Received>,
}

/// The sender's end of a message.
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    /// When the send began.
    pub time: u64,
    /// Its length.
    pub bytes: u64,
    /// The address that it was sent from.
    pub buffer: u64,
    /// Whether it was cancelled.
    pub withdrawn: bool,
}

/// The receiver's end of a message.
#[derive(Clone, Copy, Debug)]
pub struct Received {
    /// When the receive was posted.
    pub posted: u64,
    /// When it met the message.
    pub time: u64,
    /// The address that it was received into.
    pub buffer: u64,
}

impl Trace {
    /// Reads the latest job's files in `folder`. It fails only if there is no file to try.
    pub fn read(folder: &Path) -> Result<Self, Problem> {
        let listed = list(folder).map_err(|fault| Problem { path: folder.into(), fault })?;
        let mut trace = Self::default();
        let mut files = Vec::new();
        for (rank, path) in &listed {
            match RankFile::open(path, *rank) {
                Ok(file) => files.push(file),
                Err(fault) => trace.problems.push(Problem { path: path.clone(), fault }),
            }
        }
        let Some(latest) = files.iter().map(|file| file.header).max_by_key(|header| header.calendar) else {
            return Ok(trace);
        };
        trace.size = latest.ranks.get();
        trace.older =
            files.extract_if(.., |file| file.header.job != latest.job).map(|file| file.path).collect();
        let present = listed.iter().filter(|(rank, path)| *rank < trace.size && !trace.older.contains(path));
        let present: HashSet<u32> = present.map(|&(rank, _)| rank).collect();
        if let Some(first) = (0..trace.size).find(|rank| !present.contains(rank)) {
            let fault = Fault::Missing(trace.size - present.len() as u32);
            trace.problems.push(Problem { path: folder.join(file_name(first)), fault });
        }
        trace.read_records(files);
        Ok(trace)
    }

    fn read_records(&mut self, files: Vec<RankFile>) {
        let start = files.iter().map(|file| file.header.calendar.get()).min().unwrap_or(0);
        // One shift for each host keeps the times of its ranks comparable to the nanosecond.
        let mut shifts = HashMap::new();
        for RankFile { header, .. } in &files {
            let earliest = shifts.entry(header.host.get()).or_insert((u64::MAX, 0));
            *earliest = (header.clock.get(), header.calendar.get() - start).min(*earliest);
        }
        let mut ends = Vec::new();
        let mut withdrawals = HashSet::new();
        for file in files {
            let (clock, since_start) = shifts[&file.header.host.get()];
            let rank = file.header.rank.get();
            let mut reader = Reader { rank, clock, since_start, names: HashMap::new(), name: Vec::new() };
            let ending = file.read(|record| reader.take(record, &mut ends, &mut withdrawals)).unwrap_or_else(
                |fault| {
                    self.problems.push(Problem { path: file.path.clone(), fault });
                    Ending::Damaged
                },
            );
            self.ranks.push(RankTrace { rank, ending });
        }
        ends.sort_unstable_by_key(|end| (end.key(), end.sent.is_none()));
        ends.dedup_by(|later, first| {
            let same = later.key() == first.key();
            if same {
                first.received = later.received;
            }
            same
        });
        for message in &mut ends {
            let withdrawn = withdrawals.contains(&message.key());
            message.sent = message.sent.map(|sent| Sent { withdrawn, ..sent });
        }
        self.messages = ends;
    }
}

type Key = (u32, u32, u64);

impl Message {
    fn key(&self) -> Key {
        (self.sender, self.receiver, self.sequence)
    }
}

/// Turns the records of one rank into messages with one end.
struct Reader {
    rank: u32,
    /// A reading of this host's clock, and how long after the job's start it was taken.
    clock: u64,
    since_start: u64,
    names: HashMap<u32, Arc<str>>,
    /// The parts of a name so far.
    name: Vec<u8>,
}

impl Reader {
    /// Returns whether the record makes sense.
    fn take(&mut self, record: &Record, ends: &mut Vec<Message>, withdrawals: &mut HashSet<Key>) -> bool {
        let [time, sequence, buffer, last] = record.words.map(|word| word.get());
        let (rank, peer, context) = (self.rank, record.peer.get(), record.context.get());
        let shift = |time: u64| time.saturating_sub(self.clock).saturating_add(self.since_start);
        let time = shift(time);
        let (sender, receiver, sent, received) = match record.kind() & !kind::INTERNAL {
            kind::SEND => (rank, peer, Some(Sent { time, bytes: last, buffer, withdrawn: false }), None),
            kind::RECEIVE => (peer, rank, None, Some(Received { posted: shift(last), time, buffer })),
            kind::WITHDRAWAL => return withdrawals.insert((rank, peer, sequence)),
            kind::NAME => return self.take_name(record),
            _ => return false,
        };
        let communicator =
            self.names.entry(context).or_insert_with(|| format!("communicator {context}").into()).clone();
        let (tag, internal) = (record.tag.get(), record.kind() & kind::INTERNAL != 0);
        ends.push(Message { sender, receiver, sequence, tag, internal, communicator, sent, received });
        true
    }

    fn take_name(&mut self, record: &Record) -> bool {
        let (offset, length) = (record.peer.get() as usize, record.tag.get() as usize);
        if offset != self.name.len() || length > LONGEST_NAME {
            return false;
        }
        self.name.extend(record.words.as_bytes());
        if self.name.len() >= length {
            match length {
                0 => self.names.remove(&record.context.get()),
                _ => self
                    .names
                    .insert(record.context.get(), String::from_utf8_lossy(&self.name[..length]).into()),
            };
            self.name.clear();
        }
        true
    }
}

/// The trace files in a folder, by rank.
fn list(folder: &Path) -> Result<Vec<(u32, PathBuf)>, Fault> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let rank = name.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().ok();
        files.extend(rank.filter(|&rank| name == file_name(rank)).map(|rank| (rank, entry.path())));
    }
    files.sort();
    if files.is_empty() { Err(Fault::NoTrace) } else { Ok(files) }
}
