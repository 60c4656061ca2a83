//! What a batch system has given the job.

use std::ffi::OsString;
use std::path::Path;

use super::hosts::{self, Host};
use super::mapping::count;
use super::words;

/// Looks up one of the launcher's variables.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

pub fn text(environment: Environment, name: &str) -> Option<String> {
    environment(name)?.into_string().ok().filter(|text| !text.trim().is_empty())
}

/// An allocation of Slurm's.
pub struct Slurm {
    pub nodes: u32,
    /// How many ranks were asked for.
    pub tasks: Option<u32>,
    /// How many ranks each node has CPUs for, if that is known.
    pub room: Vec<u32>,
    /// Whether it is more than this host.
    pub is_elsewhere: bool,
    /// Slurm's name for this host, if it is a node.
    this_node: Option<String>,
    /// The nodes in short, as in `Node[1-4],gpu7`.
    node_list: String,
}

impl Slurm {
    pub fn find(environment: Environment) -> Option<Self> {
        let number = |name| count(&text(environment, name)?);
        let counts = |name| headway_launch::slurm_counts(&text(environment, name)?);
        let nodes = number("SLURM_JOB_NUM_NODES").or_else(|| number("SLURM_NNODES"))?;
        let this_node = text(environment, "SLURMD_NODENAME");
        let node_list = text(environment, "SLURM_JOB_NODELIST");
        // The shell of `salloc` stays on the login node.
        let is_on_node =
            this_node.is_some() || node_list.as_ref().is_none_or(|name| Host::named(name).is_here());
        let cpus = counts("SLURM_JOB_CPUS_PER_NODE").into_iter().flatten().take(nodes as usize);
        let slots = counts("SLURM_TASKS_PER_NODE").map(|each| each.fold(0, u32::saturating_add));
        Some(Self {
            nodes,
            tasks: number("SLURM_NTASKS").or(slots),
            room: cpus.map(|cpus| cpus / number("SLURM_CPUS_PER_TASK").unwrap_or(1)).collect(),
            is_elsewhere: nodes > 1 || !is_on_node,
            this_node,
            node_list: node_list.unwrap_or_default(),
        })
    }

    /// Slurm's name for the host with this [identity](Host::identity). Slurm refuses a node's name in another letter
    /// case, or with a domain that it was not configured with.
    pub fn node_name(&self, host: &str) -> String {
        if let Some(node) = self.this_node.as_ref().filter(|_| host == hosts::here()) {
            return node.clone();
        }
        let begins_host =
            |stem: &&str| host.get(..stem.len()).is_some_and(|start| start.eq_ignore_ascii_case(stem));
        let stems = self.node_list.split([',', '[']).filter(begins_host);
        let Some(stem) =
            stems.filter(|stem| stem.starts_with(char::is_alphabetic)).max_by_key(|stem| stem.len())
        else {
            return host.to_owned();
        };
        let end = host.find('.').filter(|_| !self.node_list.contains('.')).unwrap_or(host.len());
        format!("{stem}{}", &host[stem.len()..end])
    }
}

/// The hosts of a job that names none, outside Slurm. Empty if it is to run here.
pub fn hosts(environment: Environment) -> Result<Vec<Host>, String> {
    let file = |names: &[&str]| names.iter().find_map(|name| text(environment, name));
    if let Some(path) = file(&["HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE"]) {
        return hosts::from_file(Path::new(&path));
    }
    let mut hosts = Vec::new();
    if let Some(path) = file(&["PBS_NODEFILE", "LSB_DJOB_HOSTFILE"]) {
        hosts = hosts::from_file(Path::new(&path)).unwrap_or_default();
    } else if let Some(path) = file(&["PE_HOSTFILE"]) {
        let lines = words::read(Path::new(&path), "PE_HOSTFILE").unwrap_or_default();
        for line in String::from_utf8_lossy(&lines).lines() {
            hosts.extend(hosts::from_list(&Vec::from_iter(line.split_whitespace().take(2)).join(":"))?);
        }
    }
    if hosts.iter().any(|host| host.name != hosts[0].name) {
        return Ok(hosts);
    }
    for name in ["PBS_NUM_NODES", "NHOSTS", "FLUX_JOB_NNODES"] {
        if let Some(nodes @ 2..) = text(environment, name).and_then(|nodes| count(&nodes)) {
            return Err(format!(
                "this allocation has {nodes} nodes ({name}) and no file that names them; use --hostfile, its own \
                 launcher as in `flux run -n 4 headway exec PROGRAM`, or `mpiexec --local` to stay here"
            ));
        }
    }
    Ok(Vec::new())
}
