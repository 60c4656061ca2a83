//! This process's children, their descendants, and its ancestors.

use std::collections::HashMap;
use std::fs::{read, read_dir, read_link};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, getpid};

/// The kernel's `PF_EXITING`, among a task's flags.
const EXITING: u64 = 4;

/// Makes orphaned descendants children of this process, so that none can slip away.
pub(super) fn adopt_orphans(adopt: bool) {
    // Where this is forbidden the ranks still end; only their orphans escape.
    let _ = rustix::process::set_child_subreaper(adopt.then(getpid));
}

pub(super) fn has_children() -> bool {
    rustix::process::waitid(
        WaitId::All,
        WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT,
    )
    .is_ok()
}

/// Collects the child `which`, or any child, if it has ended.
pub(super) fn reap(which: Option<Pid>) -> Option<(Pid, ExitStatus)> {
    let reaped = match which {
        Some(_) => rustix::process::waitpid(which, WaitOptions::NOHANG),
        None => rustix::process::wait(WaitOptions::NOHANG),
    };
    reaped.ok()?.map(|(pid, status)| (pid, ExitStatus::from_raw(status.as_raw())))
}

/// Every descendant of this process, parents first, but for those in `spared` and theirs.
pub(super) fn descendants(spared: &[Pid]) -> Vec<Pid> {
    with_descendants(vec![getpid()], spared).split_off(1)
}

/// The processes in `found`, and then their descendants.
pub(super) fn with_descendants(mut found: Vec<Pid>, spared: &[Pid]) -> Vec<Pid> {
    // The `/proc` of another PID namespace would give numbers that mean other processes here.
    let own_proc = read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*getpid().to_string());
    if !has_children() || !own_proc {
        return found;
    }
    let mut children = HashMap::<u64, Vec<Pid>>::new();
    for entry in read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
        if let Some(pid) = pid.filter(|pid| !spared.contains(pid))
            && let Some(parent) = stat_field(pid, 4)
        {
            children.entry(parent).or_default().push(pid);
        }
    }

    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(&(parent.as_raw_pid() as u64)).unwrap_or_default());
        next += 1;
    }
    found
}

/// The nearest ancestor that was not started with `variable`, or does not let its variables be read.
pub(crate) fn nearest_ancestor_without(variable: &str) -> Option<u32> {
    let start = format!("{variable}=");
    let has_it = |pid: &Pid| {
        let all = read(format!("/proc/{pid}/environ")).unwrap_or_default();
        all.split(|&byte| byte == 0).any(|entry| entry.starts_with(start.as_bytes()))
    };
    let mut ancestors =
        std::iter::successors(rustix::process::getppid(), |&pid| Pid::from_raw(stat_field(pid, 4)? as i32));
    ancestors.find(|pid| !has_it(pid)).map(|pid| pid.as_raw_pid() as u32)
}

/// Whether a process has begun to die. Its sockets close well before its parent is told.
pub(super) fn is_exiting(pid: Pid) -> bool {
    stat_field(pid, 9).is_some_and(|flags| flags & EXITING != 0)
}

/// A field of `/proc/PID/stat`, numbered as in proc(5). The second is a name that may hold anything.
fn stat_field(pid: Pid, field: usize) -> Option<u64> {
    let stat = read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_ascii_whitespace().nth(field - 3)?.parse().ok()
}
