//! The command by which `srun` or Hydra starts a job of many hosts. It only places the ranks: all else is in
//! the plan, which each rank's supervisor gets.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use headway_launch::{Cluster, Input, Plan};
use rustix::fs::{Access, MemfdFlags, access, memfd_create};

use super::allocation::Hosts;
use super::scheduler::Slurm;

/// The first argument with which this program supervises one rank.
pub const PART: &str = "--part-of-job";

/// Where a job is to run that is not for this host alone.
pub struct Across {
    /// `None` if Slurm is to choose.
    pub hosts: Option<Hosts>,
    pub slurm: Option<Slurm>,
    pub ranks_per_host: Option<u32>,
    /// Whether neighbouring ranks lie on different hosts.
    pub is_cyclic: bool,
    pub for_hydra: Vec<OsString>,
}

pub struct Launcher {
    pub command: Command,
    pub cluster: Cluster,
    /// The list of hosts, which the command inherits.
    pub list: Option<File>,
}

fn installed(name: &str) -> Option<PathBuf> {
    let files =
        std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).collect::<Vec<_>>();
    files.into_iter().find(|file| file.is_file() && access(file, Access::EXEC_OK).is_ok())
}

/// A file with no name, and the path by which a child reads it.
fn in_memory(lines: impl Iterator<Item = String>) -> std::io::Result<(File, String)> {
    let mut file = File::from(memfd_create("hosts", MemfdFlags::empty())?);
    file.write_all(String::from_iter(lines.map(|line| line + "\n")).as_bytes())?;
    file.rewind()?;
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok((file, path))
}

impl Across {
    pub fn launcher(&self, plan: &Plan) -> Result<Launcher, String> {
        let launcher = match (&self.slurm, &self.hosts) {
            (Some(slurm), _) if installed("srun").is_some() => self.srun(slurm, plan),
            (_, Some(hosts)) if installed("mpiexec.hydra").is_some() => {
                if ![Input::Rank(0), Input::None].contains(&plan.streams.input) {
                    return Err(
                        "across hosts Hydra carries input only to rank 0; have the others read a file".into(),
                    );
                }
                self.hydra(hosts, plan)
            }
            (Some(_), _) => {
                return Err(
                    "this Slurm allocation has other hosts, and srun is not in PATH; install it (Debian's \
                            slurm-client), or use `mpiexec --local` to stay here"
                        .into(),
                );
            }
            (None, hosts) => {
                let names = hosts.iter().flat_map(|hosts| &hosts.names).map(|(name, _)| name);
                return Err(format!(
                    "to start ranks on {:?}, mpiexec needs srun in a Slurm allocation or else mpiexec.hydra in PATH; \
                     install Hydra, which Debian, Fedora and conda-forge have in their package mpich",
                    names.max_by_key(|&name| *name != super::hosts::here()).map_or("", |name| name)
                ));
            }
        };
        let complete = |mut launcher: Launcher| {
            launcher.command.arg(std::env::current_exe()?).arg(PART);
            Ok(launcher)
        };
        launcher.and_then(complete).map_err(|error| format!("cannot hand the job over: {error}"))
    }

    fn srun(&self, slurm: &Slurm, plan: &Plan) -> std::io::Result<Launcher> {
        let (mut command, mut list, size) = (Command::new("srun"), None, plan.size());
        let name = Path::new(&plan.programs[0].command).file_name().unwrap_or_default();
        command.arg(OsString::from_iter(["--job-name=".as_ref(), name]));
        command.args([
            "--quiet",
            "--mpi=pmi2",
            "--export=ALL",
            "--cpu-bind=none",
            "--kill-on-bad-exit=1",
            "--quit-on-interrupt",
        ]);
        command.arg(match plan.streams.input {
            Input::Rank(rank) => format!("--input={rank}"),
            Input::All => "--input=all".into(),
            Input::None => "--input=none".into(),
        });
        // A shell that srun has started holds the CPUs. Versions that know no such flag ignore the variable.
        command.env("SLURM_OVERLAP", "1");
        // Each of these would label, divert or count the tasks a second time.
        for name in ["SLURM_LABELIO", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SRUN_OUTPUT", "SRUN_ERROR"] {
            command.env_remove(name);
        }
        if self.hosts.is_some() || self.ranks_per_host.is_some() || slurm.tasks.map(u64::from) != Some(size) {
            command.env_remove("SLURM_NTASKS_PER_NODE");
        }
        let (nodes, most) = match (&self.hosts, self.ranks_per_host.map(u64::from)) {
            (Some(hosts), _) => {
                let names = Vec::from_iter(hosts.names.iter().map(|(name, _)| slurm.node_name(name)));
                let each = |&(host, ranks): &(usize, usize)| std::iter::repeat_n(names[host].clone(), ranks);
                let (file, path) = in_memory(hosts.layout.iter().flat_map(each))?;
                command.arg("--distribution=arbitrary").env("SLURM_HOSTFILE", path);
                list = Some(file);
                (hosts.names.len() as u64, hosts.names.iter().map(|&(_, ranks)| ranks as u64).max())
            }
            (None, Some(each)) => {
                // With more ranks than that, each node takes another turn.
                let nodes = if self.is_cyclic { size } else { size.div_ceil(each) }.min(slurm.nodes.into());
                let distribution = if self.is_cyclic { "cyclic".into() } else { format!("plane={each}") };
                command.arg(format!("--distribution={distribution}"));
                if size <= each * nodes {
                    command.arg(format!("--ntasks-per-node={each}"));
                }
                (nodes, Some(each.max(size.div_ceil(nodes))))
            }
            (None, None) => {
                command.args(self.is_cyclic.then_some("--distribution=cyclic"));
                (size.min(slurm.nodes.into()), None)
            }
        };
        command.args([format!("--nodes={nodes}"), format!("--ntasks={size}")]);
        let room = slurm.room.iter().map(|&room| u64::from(room));
        if room.clone().min().is_some_and(|least| most.map_or_else(|| size > room.sum(), |most| most > least))
        {
            command.arg("--overcommit").env("SLURM_WHOLE", "1");
        }
        Ok(Launcher {
            command,
            cluster: Cluster::Slurm(self.hosts.as_ref().map(|hosts| hosts.layout.clone())),
            list,
        })
    }

    fn hydra(&self, hosts: &Hosts, plan: &Plan) -> std::io::Result<Launcher> {
        let mut command = Command::new("mpiexec.hydra");
        let (list, path) = in_memory(hosts.names.iter().map(|(name, ranks)| format!("{name}:{ranks}")))?;
        command.args(&self.for_hydra).args(["-genvall", "-f", &path, "-n", &plan.size().to_string()]);
        // The plan has these already.
        for name in ["HYDRA_BINDING", "HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE", "MPIEXEC_TIMEOUT"] {
            command.env_remove(name);
        }
        command.envs([("I_MPI_PIN", "off"), ("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "off")]);
        if plan.streams.input == Input::None {
            command.stdin(std::process::Stdio::null());
        }
        Ok(Launcher { command, cluster: Cluster::Hydra(hosts.layout.clone()), list: Some(list) })
    }
}
