//! Describes and starts the process of one rank.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use headway_settings::format_cores;
use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};

use super::exec::Process;
use super::failure::{self, CANNOT_RUN, Failure};
use super::listener::Listener;
use super::prepare::{Prepared, Rank};
use super::signals::Mask;
use crate::cpus::affinity::Affinity;
use crate::variables;

/// Descriptors that a rank or its launcher may need for each rank of the job, and for everything else.
const DESCRIPTORS_PER_RANK: u64 = 4;
const DESCRIPTORS_BESIDES: u64 = 256;

/// A rank's standard output and error, or `None` for those of its launcher.
pub(crate) type Outputs = Option<[OwnedFd; 2]>;

/// A rank's standard input.
pub(super) enum Source {
    Null,
    Inherited,
    Pipe(OwnedFd),
}

/// What all ranks' processes have in common.
pub(super) struct Starter {
    mask: Mask,
    /// The limit on descriptors that ranks get: the launcher's, raised if the job is large.
    limit: Rlimit,
    wanted: u64,
    /// `/dev/null`, to be the input of ranks that have none. Its low number then passes to the rank's PMI
    /// socket, whose own may be past what `select` takes.
    null: OwnedFd,
    /// The address of the listener.
    listener: String,
    /// The process from which the ranks of this host descend, if not this one.
    pub(super) ancestor: Option<u32>,
}

impl Starter {
    pub(super) fn new(job: &Prepared, mask: Mask, listener: &Listener) -> io::Result<Self> {
        let wanted = DESCRIPTORS_PER_RANK * job.ranks[0].part.local_size as u64 + DESCRIPTORS_BESIDES;
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.current.map(|soft| soft.max(wanted).min(limit.maximum.unwrap_or(u64::MAX)));
        let null = fcntl_dupfd_cloexec(std::fs::File::open("/dev/null")?, 10)?;
        Ok(Self { mask, limit, wanted, null, listener: listener.address(), ancestor: None })
    }

    /// Lets this process have as many descriptors as it may. Call it before starting a thread: from then
    /// on, each growth of the kernel's table waits for an RCU grace period.
    pub(super) fn make_room(&self) {
        // If either is refused, a job that needs the descriptors fails with the cure when they run out.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: self.limit.maximum, ..self.limit });
        let _ = fcntl_dupfd_cloexec(&self.null, self.wanted as i32);
    }

    /// Starts `rank` of `job`, and returns it with its PMI socket.
    pub(super) fn start(
        &self,
        job: &Prepared,
        rank: &Rank,
        streams: io::Result<(Source, Outputs)>,
    ) -> Result<(Pid, UnixStream), Failure> {
        let program = &job.plan.programs[rank.appnum];
        let start = || {
            let ((input, outputs), (socket, theirs)) = (streams?, UnixStream::pair()?);
            socket.set_nonblocking(true)?;
            let mut descriptors = match &input {
                Source::Null => vec![(self.null.as_fd(), 0)],
                Source::Inherited => Vec::new(),
                Source::Pipe(pipe) => vec![(pipe.as_fd(), 0)],
            };
            descriptors.extend(outputs.iter().flatten().map(AsFd::as_fd).zip(1..));
            descriptors.push((theirs.as_fd(), self.null.as_raw_fd()));
            let (file, arguments) = &*rank.command;
            let bound = Some(&rank.binding.cpus).filter(|cpus| !cpus.is_empty());
            let process = Process {
                file: c_string(file)?,
                arguments: arguments.iter().map(c_string).collect::<Result<_, _>>()?,
                environment: self.environment(job, rank, &theirs)?,
                directory: program.directory.as_ref().map(c_string).transpose()?,
                descriptors,
                cpus: bound
                    .or(job.plan.placement.cpus.as_ref())
                    .map(|cpus| Affinity::new(cpus.iter().copied())),
                descriptor_limit: self.limit,
                mask: self.mask,
            };
            Ok((process.start()?, socket))
        };
        start().map_err(|error: io::Error| {
            let (rank, command) = (rank.part.rank, &program.command);
            // The file itself has been found.
            let lacks_interpreter = error.kind() == io::ErrorKind::NotFound;
            let cure = if lacks_interpreter {
                "; check the interpreter that it names"
            } else {
                failure::cure(&error)
            };
            Failure::new(CANNOT_RUN, format!("cannot start rank {rank} ({command:?}): {error}{cure}"))
        })
    }

    fn environment(&self, job: &Prepared, rank: &Rank, socket: &UnixStream) -> io::Result<Vec<CString>> {
        let program = &job.plan.programs[rank.appnum];
        let is_inherited = |name: &OsString| {
            let is_setting = name.as_bytes().starts_with(headway_settings::PREFIX.as_bytes());
            let is_listed = program.inherited.as_ref().is_none_or(|names| is_setting || names.contains(name));
            is_listed && name != variables::OTHER_RANKS
        };
        let mut all = BTreeMap::from_iter(std::env::vars_os().filter(|(name, _)| is_inherited(name)));
        if let Some(directory) = &program.directory {
            all.insert("PWD".into(), directory.canonicalize()?.into());
        }
        all.extend(program.environment.iter().cloned());
        let (fd, inode) = (self.null.as_raw_fd(), rustix::fs::fstat(socket)?.st_ino);
        let mut own = vec![
            (variables::FD, fd.to_string()),
            (variables::RANK, rank.part.rank.to_string()),
            (variables::SIZE, job.plan.size().to_string()),
            (variables::CPUS, format_cores(&job.pool)),
            (variables::PROGRESS_CORES, format_cores(rank.binding.progress.as_slice())),
            (variables::LISTENER, format!("{}:{fd}:{inode}", self.listener)),
        ];
        own.extend(variables::LOCAL_RANK.map(|name| (name, rank.part.local_rank.to_string())));
        own.extend(variables::LOCAL_SIZE.map(|name| (name, rank.part.local_size.to_string())));
        own.extend(self.ancestor.map(|pid| (variables::ANCESTOR, format!("{}:{pid}", std::process::id()))));
        all.extend(own.into_iter().map(|(name, value)| (name.into(), value.into())));
        all.into_iter().map(|(name, value)| c_string([name, value].join(OsStr::new("=")))).collect()
    }
}

fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}
