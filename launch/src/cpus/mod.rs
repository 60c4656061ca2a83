//! Which CPUs a process may use, and how a job's ranks share them.

pub(crate) mod affinity;
pub(crate) mod binding;
mod quota;
#[cfg(test)]
mod tests;
pub(crate) mod topology;

use std::sync::OnceLock;

use headway_settings::CORE_LIMIT;

use crate::{LaunchError, Level, variables};
use affinity::Affinity;
pub use quota::quota;

/// The CPUs on which this process may place threads: those that Headway's `mpiexec` was given, or else its
/// cpuset. The calling thread's own mask does not count, since a launcher or OpenMP may have narrowed it.
pub fn allowed() -> Vec<usize> {
    static ALLOWED: OnceLock<Vec<usize>> = OnceLock::new();
    ALLOWED.get_or_init(|| from_variable(variables::CPUS).unwrap_or_else(cpuset)).clone()
}

/// The CPUs on which the calling thread may run now.
pub fn of_thread() -> Vec<usize> {
    Affinity::of(0).as_ref().map(Affinity::cpus).unwrap_or_default()
}

/// Into how many parts of one kind `cpus` fall.
pub fn count(cpus: &[usize], level: Level) -> usize {
    topology::parts(&topology::locate(cpus), level).len()
}

/// Confines the calling thread to `cpus`.
pub fn bind_thread(cpus: &[usize]) -> std::io::Result<()> {
    Affinity::new(cpus.iter().copied()).apply()
}

/// The kernel cuts a request for every CPU down to the cpuset, whichever cgroup version holds it.
fn cpuset() -> Vec<usize> {
    let own = of_thread();
    // If either call is forbidden the thread's mask has not changed, and is the best answer there is.
    let _ = Affinity::new(0..CORE_LIMIT).apply();
    let all = of_thread();
    if all != own {
        let _ = bind_thread(&own);
    }
    all
}

/// The mask that this process was started with, unless OpenMP may have narrowed it since.
pub(crate) fn of_process() -> Option<Vec<usize>> {
    let binding = ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"];
    binding.iter().all(|name| std::env::var_os(name).is_none()).then(|| of(std::process::id()))?
}

/// The mask of a process's main thread.
pub fn of(pid: u32) -> Option<Vec<usize>> {
    Affinity::of(pid.try_into().ok().filter(|&pid| pid != 0)?).as_ref().map(Affinity::cpus)
}

pub(crate) fn from_variable(name: &str) -> Option<Vec<usize>> {
    headway_settings::cores(&std::env::var(name).ok()?)
}

/// How many of `count` CPUs can be kept busy at once.
pub(crate) fn within_quota(count: usize) -> usize {
    quota().map_or(count, |quota| count.min((quota as usize).max(1)))
}

/// The `index`th of `parts` even shares of `items`, which must not be empty. With more parts than
/// items, neighbours have the same item.
pub(crate) fn share<T>(items: &[T], index: usize, parts: usize) -> &[T] {
    let start = index * items.len() / parts;
    &items[start..((index + 1) * items.len() / parts).max(start + 1)]
}

pub(crate) fn check_named(named: &[usize], allowed: &[usize]) -> Result<(), LaunchError> {
    let outside = named.iter().find(|core| !allowed.contains(core));
    outside.map_or(Ok(()), |&core| Err(LaunchError::CoreNotAllowed { core, allowed: allowed.to_vec() }))
}
