//! How much more memory this process can have before the kernel kills one.

use std::fs::read_to_string;
use std::path::Path;

/// The least of what the host and this process's control groups have to spare, if any of them tells.
pub fn spare_memory() -> Option<usize> {
    let host = read_to_string("/proc/meminfo").ok().and_then(|text| {
        Some((field(&text, "MemAvailable:")? + field(&text, "SwapFree:").unwrap_or(0)) << 10)
    });
    let membership = read_to_string("/proc/self/cgroup").unwrap_or_default();
    host.into_iter().chain(in_groups(Path::new("/sys/fs/cgroup"), &membership)).min()
}

fn field(text: &str, name: &str) -> Option<usize> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

/// A container may see only its own group, mounted as the root, so folders that do not exist are passed over.
fn in_groups(mount: &Path, membership: &str) -> Option<usize> {
    let mut least = None;
    for (kinds, path) in membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')) {
        let (limit, used, cached) = match kinds {
            "" => ("memory.max", "memory.current", ["active_file ", "inactive_file "]),
            "memory" => (
                "memory.limit_in_bytes",
                "memory.usage_in_bytes",
                ["total_active_file ", "total_inactive_file "],
            ),
            _ => continue,
        };
        let spare = |folder: &Path| {
            let read = |name| read_to_string(mount.join(kinds).join(folder).join(name)).ok();
            // No limit is written `max`, which does not parse.
            let (limit, used) = (field(&read(limit)?, "")?, field(&read(used)?, "")?);
            let statistics = read("memory.stat").unwrap_or_default();
            let cached: usize = cached.iter().filter_map(|name| field(&statistics, name)).sum();
            Some(limit.saturating_sub(used.saturating_sub(cached)))
        };
        least = Path::new(path.trim_start_matches('/')).ancestors().filter_map(spare).chain(least).min();
    }
    least
}

#[cfg(all(test, not(loom)))]
#[test]
fn the_tightest_group_counts_and_cached_files_are_spare() {
    let mount = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(mount.path().join("job/step")).unwrap();
    let write = |name: &str, text: &str| std::fs::write(mount.path().join(name), text).unwrap();
    write("job/step/memory.max", "max\n");
    write("job/step/memory.current", "10\n");
    assert_eq!(in_groups(mount.path(), "0::/job/step\n"), None);
    write("job/memory.max", "1000\n");
    write("job/memory.current", "900\n");
    write("job/memory.stat", "anon 600\ninactive_file 200\nactive_file 100\n");
    assert_eq!(in_groups(mount.path(), "1:cpu:/other\n0::/job/step\n"), Some(400));
}
