//! Starts the process of one rank.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use headway_settings::format_cores;
use rustix::process::{Pid, Resource, Rlimit, Signal, getpid, getppid, getrlimit, setrlimit};

use super::failure::{self, CANNOT_RUN, Failure};
use super::prepare::Prepared;
use super::signals::Mask;
use crate::{cpus, variables};

/// Descriptors that a rank may need for each of its peers, and for everything else.
const DESCRIPTORS_PER_PEER: u64 = 4;
const DESCRIPTORS_BESIDES: u64 = 256;

/// What all ranks' processes have in common.
pub(super) struct Starter {
    mask: Mask,
    /// The limit on descriptors that the launcher was given.
    limit: Rlimit,
    /// Holds a low number free for each rank's PMI socket, whose own may be past what `select` takes.
    pmi_slot: OwnedFd,
}

impl Starter {
    pub(super) fn new(mask: Mask) -> io::Result<Self> {
        let pmi_slot = rustix::io::fcntl_dupfd_cloexec(std::fs::File::open("/dev/null")?, 10)?;
        Ok(Self { mask, limit: getrlimit(Resource::Nofile), pmi_slot })
    }

    /// Lets this process, but not the ranks, have as many descriptors as it may.
    pub(super) fn raise_own_limit(&self) {
        // If this is refused, a job that needs it fails with the cure when the descriptors run out.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: self.limit.maximum, ..self.limit });
    }

    /// Starts `rank` of `job` with these standard streams, and returns it with its PMI socket.
    pub(super) fn start(
        &self,
        job: &Prepared,
        (rank, appnum): (usize, usize),
        streams: impl FnOnce() -> io::Result<[Stdio; 3]>,
    ) -> Result<(Pid, UnixStream), Failure> {
        let start = || {
            let (socket, theirs) = UnixStream::pair()?;
            socket.set_nonblocking(true)?;
            let [input, output, error] = streams()?;
            let mut command = self.command(job, rank, appnum)?;
            self.before_exec(&mut command, job, rank, theirs);
            let child = command.stdin(input).stdout(output).stderr(error).spawn()?;
            Ok((Pid::from_child(&child), socket))
        };
        start().map_err(|error: io::Error| {
            let command = &job.plan.programs[appnum].command;
            Failure::new(
                CANNOT_RUN,
                format!("cannot start rank {rank} ({command:?}): {error}{}", failure::cure(&error)),
            )
        })
    }

    fn command(&self, job: &Prepared, rank: usize, appnum: usize) -> io::Result<Command> {
        let program = &job.plan.programs[appnum];
        let mut command = Command::new(&job.files[appnum]);
        match &program.directory {
            Some(directory) => command.current_dir(directory).env("PWD", directory.canonicalize()?),
            None => command.arg0(&program.command),
        };
        command
            .args(&program.arguments)
            .env_remove(variables::OTHER_RANKS)
            .envs(program.environment.iter().cloned())
            .env(variables::FD, self.pmi_slot.as_raw_fd().to_string())
            .env(variables::RANK, rank.to_string())
            .env(variables::SIZE, job.bindings.len().to_string())
            .env(variables::CPUS, format_cores(&job.pool))
            .env(variables::PROGRESS_CORES, format_cores(job.bindings[rank].progress.as_slice()));
        Ok(command)
    }

    fn before_exec(&self, command: &mut Command, job: &Prepared, rank: usize, pmi: UnixStream) {
        let bound = &job.bindings[rank].cpus;
        let cpus = (!bound.is_empty()).then(|| cpus::mask(bound));
        let wanted = DESCRIPTORS_PER_PEER * job.bindings.len() as u64 + DESCRIPTORS_BESIDES;
        let current =
            self.limit.current.map(|soft| soft.max(wanted).min(self.limit.maximum.unwrap_or(u64::MAX)));
        let limit = Rlimit { current, ..self.limit };
        let (mask, slot, supervisor) = (self.mask, self.pmi_slot.as_raw_fd(), getpid());
        let prepare = move || {
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            // SAFETY: the slot is this process's copy of a descriptor that is kept only to be replaced.
            if getppid() != Some(supervisor) || unsafe { libc::dup2(pmi.as_raw_fd(), slot) } < 0 {
                return Err(io::Error::last_os_error());
            }
            // Neither is worth failing for: a sandbox may forbid them, and the job is right without.
            let _ = cpus.map(|cpus| rustix::thread::sched_setaffinity(None, &cpus));
            let _ = setrlimit(Resource::Nofile, limit);
            mask.apply();
            Ok(())
        };
        // SAFETY: `prepare` makes only system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(prepare) };
    }
}
