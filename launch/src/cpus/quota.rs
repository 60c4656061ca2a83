//! A container's limit on CPU time.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::OnceLock;

/// How many CPUs' worth of time this process's control groups allow, if they set a limit.
pub fn quota() -> Option<f64> {
    static QUOTA: OnceLock<Option<f64>> = OnceLock::new();
    *QUOTA.get_or_init(|| tightest(Path::new("/sys/fs/cgroup"), &read_to_string("/proc/self/cgroup").ok()?))
}

/// The least quota of the groups in `membership` and their ancestors. A container may see only its own
/// group, mounted as the root, so folders that do not exist are passed over.
fn tightest(mount: &Path, membership: &str) -> Option<f64> {
    let groups = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let groups = groups.filter(|(kinds, _)| kinds.is_empty() || kinds.split(',').any(|kind| kind == "cpu"));
    let quotas = groups.flat_map(|(kinds, path)| {
        let read = if kinds.is_empty() { version_2 } else { version_1 };
        let folders = Path::new(path.trim_start_matches('/')).ancestors();
        folders.filter_map(move |folder| read(&mount.join(kinds).join(folder)))
    });
    quotas.min_by(f64::total_cmp)
}

fn version_1(group: &Path) -> Option<f64> {
    let read = |name| read_to_string(group.join(name)).ok();
    ratio(&read("cpu.cfs_quota_us")?, &read("cpu.cfs_period_us")?)
}

fn version_2(group: &Path) -> Option<f64> {
    let text = read_to_string(group.join("cpu.max")).ok()?;
    let (time, period) = text.split_once(' ')?;
    ratio(time, period)
}

/// No limit is written `max` or `-1`, and neither parses.
fn ratio(time: &str, period: &str) -> Option<f64> {
    Some(time.trim().parse::<u64>().ok()? as f64 / period.trim().parse::<u64>().ok()? as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quota_with(files: &[(&str, &str)], membership: &str) -> Option<f64> {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        tightest(mount.path(), membership)
    }

    #[test]
    fn the_tightest_ancestor_counts() {
        let files =
            [("a/b/cpu.max", "max 100000\n"), ("a/cpu.max", "150000 100000\n"), ("cpu.max", "4000 1000\n")];
        assert_eq!(quota_with(&files, "0::/a/b\n"), Some(1.5));
        assert_eq!(quota_with(&files[..1], "0::/a/b\n"), None);
    }

    #[test]
    fn a_version_1_container_sees_its_group_as_the_root() {
        let files =
            [("cpu,cpuacct/cpu.cfs_quota_us", "200000\n"), ("cpu,cpuacct/cpu.cfs_period_us", "100000\n")];
        assert_eq!(quota_with(&files, "3:cpuset:/x\n2:cpu,cpuacct:/docker/1f\n"), Some(2.0));
    }
}
