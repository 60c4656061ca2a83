//! Which NUMA node and which last-level cache a rank runs on.

use std::fs::{read_dir, read_to_string};
use std::path::Path;

/// Each is named by its first CPU. Ranks that may run on several all get one other name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Locality {
    pub node: u32,
    pub cache: u32,
}

impl Locality {
    /// That of the process's first thread, since a helper may run anywhere.
    pub fn own() -> Self {
        let cpus = headway_launch::cpus::of(std::process::id()).unwrap_or_default();
        Self::of(Path::new("/sys/devices/system/cpu"), &cpus)
    }

    fn of(system: &Path, cpus: &[usize]) -> Self {
        let first = system.join(format!("cpu{}", cpus.first().unwrap_or(&0)));
        // The highest of the numbered folders is the last level.
        let name = |folder: &Path, prefix: &str, list: &str| {
            let number = |entry: std::fs::DirEntry| {
                entry.file_name().to_str()?.strip_prefix(prefix)?.parse::<u32>().ok()
            };
            let highest = read_dir(folder).ok()?.flatten().filter_map(number).max()?;
            let list = read_to_string(folder.join(format!("{prefix}{highest}/{list}"))).ok()?;
            let members = headway_settings::cores(&list)?;
            cpus.iter().all(|cpu| members.contains(cpu)).then_some(*members.first()? as u32)
        };
        Self {
            node: name(&first, "node", "cpulist").unwrap_or(u32::MAX),
            cache: name(&first.join("cache"), "index", "shared_cpu_list").unwrap_or(u32::MAX),
        }
    }
}

#[cfg(test)]
#[test]
fn a_rank_has_the_node_and_the_last_cache_that_hold_all_its_cpus() {
    let system = tempfile::tempdir().unwrap();
    for (file, list) in [
        ("node1/cpulist", "8-15,24-31\n"),
        ("cache/index2/shared_cpu_list", "13,29\n"),
        ("cache/index3/shared_cpu_list", "12-15,28-31\n"),
    ] {
        let file = system.path().join("cpu13").join(file);
        std::fs::create_dir_all(file.parent().unwrap()).and_then(|()| std::fs::write(file, list)).unwrap();
    }
    let of = |cpus: &[usize]| {
        let Locality { node, cache } = Locality::of(system.path(), cpus);
        [node, cache].map(|name| name as i32)
    };
    assert_eq!(
        [of(&[13, 30]), of(&[13, 24]), of(&[13, 16]), of(&[2])],
        [[8, 12], [8, -1], [-1, -1], [-1, -1]]
    );
}
