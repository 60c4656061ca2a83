//! How a rank shares its host's CPUs with the other ranks there.

use super::Job;
use crate::{LaunchError, cpus, variables};

impl Job {
    /// Whether the ranks on this host outnumber the CPUs that they may use, or the container's quota.
    pub fn crowded(&self) -> bool {
        self.ranks_per_cpu() > 1
    }

    /// How many ranks share one of those CPUs, rounded up.
    pub fn ranks_per_cpu(&self) -> usize {
        self.ranks_on_host().div_ceil(cpus::within_quota(self.pool().len()).max(1))
    }

    /// On how many CPUs this rank's threads can count on running side by side: 0 if it is confined to one, or in a crowd.
    pub fn cpus_for_threads(&self) -> usize {
        let share = cpus::within_quota(self.pool().len()) / self.ranks_on_host();
        // OpenMP may have bound this thread to one CPU of the rank's share.
        if share > 1 || cpus::of_thread().len() > 1 { share } else { 0 }
    }

    /// The cores for this rank's progress threads: its share of those `named`, else those that `mpiexec`
    /// set aside, else the last of its own share of the host. Empty if none is spare.
    pub fn progress_cores(&self, named: &[usize]) -> Result<Vec<usize>, LaunchError> {
        let (index, ranks) = self.place_on_host();
        if !named.is_empty() {
            cpus::check_named(named, &cpus::allowed())?;
            return Ok(cpus::share(named, index, ranks).to_vec());
        }
        if let Some(cores) = cpus::from_variable(variables::PROGRESS_CORES) {
            return Ok(cores);
        }
        let pool = self.pool();
        if cpus::within_quota(pool.len()) < 2 * self.ranks_on_host() {
            return Ok(Vec::new());
        }
        let share = match cpus::of_process() {
            Some(own) if own != pool => own,
            _ => cpus::share(&pool, index, ranks).to_vec(),
        };
        Ok(share.iter().skip(1).last().copied().into_iter().collect())
    }

    /// The ranks of this job on this host, and of the jobs that spawned it.
    pub(super) fn ranks_on_host(&self) -> usize {
        let others = std::env::var(variables::OTHER_RANKS).ok().and_then(|text| text.parse::<u32>().ok());
        self.place_on_host().1 + others.unwrap_or(0) as usize
    }

    /// This rank's index among the ranks on its host, and their number.
    fn place_on_host(&self) -> (usize, usize) {
        let ranks = self.ranks_here();
        (ranks.partition_point(|&rank| rank < self.rank()), ranks.len())
    }

    /// The CPUs that the ranks on this host have between them: those of their launcher, unless it keeps
    /// to cores of its own, as Slurm's may.
    pub(super) fn pool(&self) -> Vec<usize> {
        let allowed = cpus::allowed();
        let mask = self.launcher_pid().map_or_else(cpus::of_process, cpus::of);
        let own = cpus::of_thread();
        match mask {
            Some(mask) if own.iter().all(|cpu| mask.contains(cpu)) => {
                allowed.into_iter().filter(|cpu| mask.contains(cpu)).collect()
            }
            _ => allowed,
        }
    }
}
