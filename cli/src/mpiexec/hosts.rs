//! Keeps a job that was meant for many hosts from running, unnoticed, on one.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::net::IpAddr;
use std::path::Path;

use super::parse::Environment;

const ACROSS_HOSTS: &str = "`srun --mpi=pmi2 PROGRAM` or `mpiexec.hydra -hosts A,B PROGRAM`";

/// The longest host file that is read.
const MAX_FILE: u64 = 16 << 20;

/// Checks that a list such as `localhost:4,node2` names only this host.
pub fn check_list(list: &str) -> Result<(), String> {
    check(list.split(','))
}

/// Checks that a file with lines such as `localhost slots=4` names only this host.
pub fn check_file(path: &Path) -> Result<(), String> {
    check(names(&read(path)?))
}

fn read(path: &Path) -> Result<String, String> {
    let mut text = String::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_string(&mut text)) {
        Ok(length) if length as u64 <= MAX_FILE => Ok(text),
        Ok(_) => Err(format!("the host file {path:?} is over {} MiB; name a list of hosts", MAX_FILE >> 20)),
        Err(error) => Err(format!("cannot read the host file {path:?}: {error}; check its name")),
    }
}

fn names(file: &str) -> impl Iterator<Item = &str> {
    file.trim_start_matches('\u{feff}')
        .lines()
        .filter_map(|line| line.split('#').next()?.split_whitespace().next())
}

fn check<'a>(entries: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let uname = rustix::system::uname();
    let here = uname.nodename().to_string_lossy();
    let mut entries = entries.map(str::trim).filter(|entry| !entry.is_empty());
    entries.find(|entry| !is_here(entry, &here)).map_or(Ok(()), |other| {
        Err(format!("{other:?} is not this host ({here}), and Headway's mpiexec starts ranks only here; use {ACROSS_HOSTS}"))
    })
}

/// Goes by the name alone, since asking DNS could take seconds.
fn is_here(entry: &str, here: &str) -> bool {
    let name = entry.split(':').next().unwrap_or(entry);
    if let Ok(address) = entry.parse::<IpAddr>().or_else(|_| name.parse()) {
        return address.is_loopback();
    }
    let shortens = |long: &str, short: &str| {
        long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short))
    };
    name.eq_ignore_ascii_case(here)
        || shortens(name, here)
        || shortens(here, name)
        || shortens(name, "localhost")
}

/// Checks that no scheduler has given this job more than one node.
pub fn check_allocation(environment: Environment) -> Result<(), String> {
    let text = |name| environment(name)?.into_string().ok();
    let counted = ["SLURM_JOB_NUM_NODES", "SLURM_NNODES", "PBS_NUM_NODES", "FLUX_JOB_NNODES", "NHOSTS"];
    let listed = ["PBS_NODEFILE", "LSB_DJOB_HOSTFILE"];
    let counts = counted.into_iter().filter_map(|name| Some((name, text(name)?.trim().parse().ok()?)));
    let lists = listed.into_iter().filter_map(|name| {
        Some((name, names(&read(Path::new(&environment(name)?)).ok()?).collect::<HashSet<_>>().len()))
    });
    counts.chain(lists).find(|&(_, nodes)| nodes > 1).map_or(Ok(()), |(name, nodes)| {
        Err(format!(
            "this allocation has {nodes} nodes ({name}), and Headway's mpiexec starts ranks only on this one; \
             use {ACROSS_HOSTS}, or `mpiexec --local` to stay here"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_host_is_known_by_its_usual_names() {
        for entry in ["localhost:4", "127.0.0.1:2", "::1", "NODE1", "node1.site:8"] {
            assert!(is_here(entry, "node1.site"), "{entry}");
        }
        for entry in ["node10", "node1.elsewhere", "192.0.2.1", "2001:db8::1"] {
            assert!(!is_here(entry, "node1.site"), "{entry}");
        }
    }

    #[test]
    fn host_files_are_read_as_people_save_them() {
        let file = "\u{feff}# ours\r\n\r\n  a slots=2\r\nb:4# big\r\n";
        assert_eq!(Vec::from_iter(names(file)), ["a", "b:4"]);
    }
}
