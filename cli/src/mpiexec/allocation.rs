//! The hosts that a job has been given, by flags or by a scheduler, and how many ranks they call for.
//!
//! It keeps a job that was meant for many hosts from running, unnoticed, on one.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use super::hosts::{self, Host};

const ACROSS_HOSTS: &str = "`srun --mpi=pmi2 PROGRAM` or `mpiexec.hydra -hosts A,B PROGRAM`";

/// Looks up one of the launcher's variables.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// The hosts that flags give to a program.
#[derive(Clone, Default)]
pub struct Allocation {
    /// From `--host`.
    pub listed: Vec<Host>,
    /// From `--hostfile`.
    pub filed: Vec<Host>,
}

impl Allocation {
    /// The entries that run ranks, all of which must be this host. A list picks from a file, as in Open MPI.
    fn hosts(&self) -> Result<Vec<&Host>, String> {
        let uname = rustix::system::uname();
        let here = uname.nodename().to_string_lossy();
        let mut hosts = Vec::from_iter(if self.listed.is_empty() { &self.filed } else { &self.listed });
        hosts.retain(|host| host.ranks() > 0);
        if let Some(Host { name, .. }) = hosts.iter().find(|host| !host.is(&here)) {
            return Err(format!(
                "{name:?} is not this host ({here}), and Headway's mpiexec starts ranks only here; use {ACROSS_HOSTS}"
            ));
        }
        let picked = Vec::from_iter(self.filed.iter().filter(|host| host.is(&here)));
        let is_uncounted = matches!(self.listed[..], [Host { slots: None, .. }]);
        Ok(if is_uncounted && !picked.is_empty() { picked } else { hosts })
    }

    /// The number of ranks of a program: those `asked` for, else one for each slot.
    pub fn ranks(&self, asked: Option<u32>) -> Result<u32, String> {
        let hosts = self.hosts()?;
        let slots = hosts.iter().fold(0, |sum: u32, host| sum.saturating_add(host.ranks()));
        let most: Option<u64> = hosts.iter().map(|host| host.max_slots.map(u64::from)).sum();
        match (asked, most) {
            (None, _) if slots == 0 => {
                Err("no host has a slot; name one, as in `localhost slots=4`, or use -n".into())
            }
            (Some(asked), Some(most @ 1..)) if u64::from(asked) > most => Err(format!(
                "{asked} ranks are more than the host's max_slots of {most}; raise that, or ask for fewer"
            )),
            _ => Ok(asked.unwrap_or(slots)),
        }
    }
}

/// Checks that no scheduler has given this job more than one node.
pub fn check_scheduler(environment: Environment) -> Result<(), String> {
    let text = |name| environment(name)?.into_string().ok();
    let counted = ["SLURM_JOB_NUM_NODES", "SLURM_NNODES", "PBS_NUM_NODES", "FLUX_JOB_NNODES", "NHOSTS"];
    let listed = ["PBS_NODEFILE", "LSB_DJOB_HOSTFILE"];
    let counts = counted.into_iter().filter_map(|name| Some((name, text(name)?.trim().parse().ok()?)));
    let lists = listed.into_iter().filter_map(|name| {
        let hosts = hosts::from_file(Path::new(&environment(name)?)).ok()?;
        Some((name, hosts.iter().map(|host| &host.name).collect::<HashSet<_>>().len()))
    });
    counts.chain(lists).find(|&(_, nodes)| nodes > 1).map_or(Ok(()), |(name, nodes)| {
        Err(format!(
            "this allocation has {nodes} nodes ({name}), and Headway's mpiexec starts ranks only on this one; \
             use {ACROSS_HOSTS}, or `mpiexec --local` to stay here"
        ))
    })
}
