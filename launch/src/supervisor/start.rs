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
use super::prepare::Prepared;
use super::signals::Mask;
use crate::{cpus, variables};

/// Descriptors that a rank or its launcher may need for each rank of the job, and for everything else.
const DESCRIPTORS_PER_RANK: u64 = 4;
const DESCRIPTORS_BESIDES: u64 = 256;

/// A rank's standard output and error, or `None` for those of its launcher.
pub(crate) type Streams = Option<[OwnedFd; 2]>;

/// What all ranks' processes have in common.
pub(super) struct Starter {
    mask: Mask,
    /// The limit on descriptors that ranks get: the launcher's, raised if the job is large.
    limit: Rlimit,
    wanted: u64,
    /// `/dev/null`, to be the input of ranks that have none. Its low number then passes to the rank's PMI
    /// socket, whose own may be past what `select` takes.
    null: OwnedFd,
}

impl Starter {
    pub(super) fn new(job: &Prepared, mask: Mask) -> io::Result<Self> {
        let wanted = DESCRIPTORS_PER_RANK * job.bindings.len() as u64 + DESCRIPTORS_BESIDES;
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.current.map(|soft| soft.max(wanted).min(limit.maximum.unwrap_or(u64::MAX)));
        Ok(Self { mask, limit, wanted, null: fcntl_dupfd_cloexec(std::fs::File::open("/dev/null")?, 10)? })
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
        (rank, appnum): (usize, usize),
        inherits_input: bool,
        streams: io::Result<Streams>,
    ) -> Result<(Pid, UnixStream), Failure> {
        let program = &job.plan.programs[appnum];
        let start = || {
            let (streams, (socket, theirs)) = (streams?, UnixStream::pair()?);
            socket.set_nonblocking(true)?;
            let mut descriptors = Vec::from_iter((!inherits_input).then_some((self.null.as_fd(), 0)));
            descriptors.extend(streams.iter().flatten().map(AsFd::as_fd).zip(1..));
            descriptors.push((theirs.as_fd(), self.null.as_raw_fd()));
            let (file, bound) = (job.files[appnum].as_os_str(), &job.bindings[rank].cpus);
            // A relative name would mislead a program that works elsewhere.
            let name = if program.directory.is_some() { file } else { &program.command };
            let arguments = [name].into_iter().chain(program.arguments.iter().map(OsString::as_os_str));
            let process = Process {
                file: c_string(file)?,
                arguments: arguments.map(c_string).collect::<Result<_, _>>()?,
                environment: self.environment(job, rank, appnum)?,
                directory: program.directory.as_ref().map(c_string).transpose()?,
                descriptors,
                cpus: (!bound.is_empty()).then(|| cpus::mask(bound)),
                descriptor_limit: self.limit,
                mask: self.mask,
            };
            Ok((process.start()?, socket))
        };
        start().map_err(|error: io::Error| {
            let (command, cure) = (&program.command, failure::cure(&error));
            Failure::new(CANNOT_RUN, format!("cannot start rank {rank} ({command:?}): {error}{cure}"))
        })
    }

    fn environment(&self, job: &Prepared, rank: usize, appnum: usize) -> io::Result<Vec<CString>> {
        let program = &job.plan.programs[appnum];
        let mut all =
            BTreeMap::from_iter(std::env::vars_os().filter(|(name, _)| name != variables::OTHER_RANKS));
        if let Some(directory) = &program.directory {
            all.insert("PWD".into(), directory.canonicalize()?.into());
        }
        all.extend(program.environment.iter().cloned());
        let own = [
            (variables::FD, self.null.as_raw_fd().to_string()),
            (variables::RANK, rank.to_string()),
            (variables::SIZE, job.bindings.len().to_string()),
            (variables::CPUS, format_cores(&job.pool)),
            (variables::PROGRESS_CORES, format_cores(job.bindings[rank].progress.as_slice())),
        ];
        all.extend(own.map(|(name, value)| (name.into(), value.into())));
        all.into_iter().map(|(name, value)| c_string([name, value].join(OsStr::new("=")))).collect()
    }
}

fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}
