//! One rank's part in a job that has been handed to the cluster's launcher.
//!
//! That launcher only has to start the same command for every rank, on the right hosts. The command carries
//! the whole [`Plan`], picks its own rank's part from it, and supervises that rank as `mpiexec` does on one host.

use serde::{Deserialize, Serialize};

use crate::{Plan, variables};

/// Runs of ranks in their order, each with its host's number. Hosts are numbered as they first appear.
pub type Layout = Vec<(usize, usize)>;

/// The cluster's launcher, and where it has been told to start ranks.
#[derive(Clone, Serialize, Deserialize)]
pub enum Cluster {
    /// It starts each rank on the host of the layout, or with none where it likes.
    Slurm(Option<Layout>),
    /// It fills the hosts of the layout one after another, so the ranks are numbered anew.
    Hydra(Layout),
}

/// What `mpiexec` tells the supervisor of each rank.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub(crate) plan: Plan,
    pub(crate) cluster: Cluster,
    /// What starts the line by which a failure is reported to `mpiexec`.
    pub(crate) mark: String,
}

/// Where one rank stands in its job.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    pub(crate) rank: usize,
    pub(crate) host: usize,
    pub(crate) local_rank: usize,
    pub(crate) local_size: usize,
}

impl Assignment {
    /// One word that no launcher or shell changes.
    pub(crate) fn encode(&self) -> Result<String, postcard::Error> {
        postcard::to_stdvec(self).map(hex::encode)
    }

    pub(crate) fn decode(word: &[u8]) -> Option<Self> {
        postcard::from_bytes(&hex::decode(word).ok()?).ok()
    }

    /// The part of the process to which the launcher has given the variables that `get` reads.
    pub(crate) fn part(&self, get: impl Fn(&str) -> Option<String>) -> Option<Part> {
        let number = |name| get(name)?.parse::<usize>().ok();
        let rank =
            number(variables::RANK).filter(|_| number(variables::SIZE) == Some(self.plan.size() as usize))?;
        let Cluster::Hydra(layout) = &self.cluster else {
            let host = number("SLURM_NODEID")?;
            let local_size = slurm_counts(&get("SLURM_STEP_TASKS_PER_NODE")?)?.nth(host)? as usize;
            let local_rank = number("SLURM_LOCALID").filter(|&local| local < local_size)?;
            return Some(Part { rank, host, local_rank, local_size });
        };
        let hosts = layout.iter().flat_map(|&(host, ranks)| std::iter::repeat_n(host, ranks));
        let mut by_host = Vec::from_iter(hosts.zip(0..));
        by_host.sort_unstable();
        let &(host, own) = by_host.get(rank)?;
        let [first, end] = [host, host + 1].map(|host| by_host.partition_point(|&(other, _)| other < host));
        Some(Part { rank: own, host, local_rank: rank - first, local_size: end - first })
    }

    /// The job's `PMI_process_mapping`, if it has a layout. Hydra's own would be wrong, and Slurm then has none.
    pub(crate) fn mapping(&self) -> Option<String> {
        let (Cluster::Slurm(Some(layout)) | Cluster::Hydra(layout)) = &self.cluster else { return None };
        let blocks = String::from_iter(layout.iter().map(|(host, ranks)| format!(",({host},1,{ranks})")));
        Some(format!("(vector{blocks})"))
    }
}

/// The count for each node in a list of Slurm's, such as `4(x2),3`.
pub fn slurm_counts(list: &str) -> Option<impl Iterator<Item = u32> + Clone + use<>> {
    let runs = list.trim().split(',').map(|run| {
        let (count, nodes) = run.strip_suffix(')').map_or(Some((run, "1")), |run| run.split_once("(x"))?;
        Some(std::iter::repeat_n(count.parse().ok()?, nodes.parse::<u32>().ok()? as usize))
    });
    Some(runs.collect::<Option<Vec<_>>>()?.into_iter().flatten())
}
