//! What the helper thread asks of the scheduler.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The time that a program may run without polling before it counts as computing.
const BRIEF: Duration = Duration::from_millis(1);

/// Tells a program that computes or sleeps from one that only waits for a CPU, and will poll when it gets one.
#[derive(Default)]
pub struct Absence {
    /// The program's count of polls, and its CPU time when the helper first found that count standing still.
    since: Option<(u64, Duration)>,
}

impl Absence {
    /// Whether the program is ready to run, and has hardly run since it made `polls` polls. That cannot last.
    pub fn is_unscheduled(&mut self, polls: u64) -> bool {
        let time = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
        let used = time(ClockId::ProcessCPUTime).saturating_sub(time(ClockId::ThreadCPUTime));
        let (_, before) = *self.since.insert(self.since.filter(|it| it.0 == polls).unwrap_or((polls, used)));
        used.saturating_sub(before) < BRIEF && is_runnable()
    }
}

/// Whether the process's first thread runs or is ready to.
fn is_runnable() -> bool {
    // The state follows the name, which is in parentheses and may hold any byte.
    let stat = std::fs::read("/proc/self/stat").unwrap_or_default();
    stat.rsplit(|&byte| byte == b')').next().is_some_and(|rest| rest.starts_with(b" R"))
}

/// Asks for a short time slice, which since Linux 6.12 lets this thread preempt one that computes as soon
/// as it wakes. Older kernels ignore it.
pub fn prefer_short_turns() {
    const KEEP_POLICY: u64 = 0x08;
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: 0,
        sched_flags: KEEP_POLICY,
        sched_nice: rustix::process::getpriority_process(None).unwrap_or(0),
        sched_priority: 0,
        sched_runtime: 100_000,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the call reads `attributes`, whose size it is told.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
}
