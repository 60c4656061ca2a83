//! Exit statuses, signals, and what is left afterwards.

use std::io::Write;

use rustix::process::Signal;

use crate::harness::{Running, assert_failed, eventually, fails, is_gone, is_stopped, prints, run, signal};

/// Prints the rank's ID and those of a child and of an orphan in a session of its own, all deaf to signals.
const STUBBORN: &str =
    "trap '' INT TERM HUP; orphan=$(setsid sleep 100 >&2 & echo $!); sleep 100 & echo $$ $! $orphan; wait";

#[test]
fn the_first_failure_gives_the_status_and_ends_the_others() {
    fails("mpiexec -n 2 sleep 100 : sh -c 'exit 3'", 3, "rank 2 exited with status 3");
    fails("mpiexec sleep 100 : sh -c 'kill -SEGV $$'", 139, "rank 1 was killed by signal 11");
    fails("mpiexec -n 8 false", 1, "exited with status 1");
}

#[test]
fn a_failed_rank_leaves_no_process() {
    let mut job = Running::start(STUBBORN);
    let pids = job.pids();
    signal(pids[0], Signal::KILL);
    assert_failed(job.finish(), 137, "killed by signal 9");
    assert!(pids.into_iter().all(is_gone));
}

#[test]
fn a_signal_to_the_launcher_leaves_no_process() {
    for which in [Signal::INT, Signal::TERM, Signal::QUIT] {
        let mut job = Running::start(STUBBORN);
        let pids = job.pids();
        job.signal(which);
        assert_failed(job.finish(), 128 + which.as_raw(), "the job was ended by signal");
        assert!(pids.into_iter().all(is_gone));
    }
}

#[test]
fn killing_the_launcher_leaves_no_process() {
    let mut job = Running::start(STUBBORN);
    let pids = job.pids();
    job.signal(Signal::KILL);
    job.finish();
    assert!(pids.into_iter().all(is_gone));
}

#[test]
fn killing_the_supervisor_leaves_no_process() {
    let mut job = Running::start(&STUBBORN.replace("echo $$", "echo $PPID $$"));
    let pids = job.pids();
    signal(pids[0], Signal::KILL);
    assert_failed(job.finish(), 137, "supervisor was killed");
    assert!(pids.into_iter().all(is_gone));
}

#[test]
fn user_signals_are_passed_to_every_rank() {
    let mut job = Running::start("trap 'echo caught; kill $!; exit' USR1; sleep 100 & echo $$; wait");
    job.pids();
    job.signal(Signal::USR1);
    let (_, output, _) = job.finish();
    assert_eq!(output, "caught\ncaught\n");
}

#[test]
fn a_reader_that_stalls_holds_up_neither_a_failure_nor_a_signal() {
    let mut job = Running::start(
        "echo $$; [ $PMI_RANK = 0 ] && read go && touch go; until [ -e go ]; do sleep 0.01; done; exec yes",
    );
    let pids = job.pids();
    job.child.stdin.take().unwrap().write_all(b"\n").unwrap();
    eventually("the pipe fills", || rustix::io::ioctl_fionread(job.output.get_ref()).unwrap() >= 32 << 10);
    signal(pids[0], Signal::KILL);
    eventually("the other rank ends", || is_gone(pids[1]));
    job.signal(Signal::TERM);
    eventually("the launcher ends", || job.child.try_wait().unwrap().is_some());
    assert_eq!(job.finish().0, 137);
}

#[test]
fn a_stopped_rank_is_not_taken_for_dead() {
    let mut job = Running::start("echo $$; kill -STOP $$; echo woke");
    for pid in job.pids() {
        eventually("it stops", || is_stopped(pid));
        signal(pid, Signal::CONT);
    }
    assert_eq!(job.finish(), (0, "woke\nwoke\n".into(), String::new()));
}

#[test]
fn what_ranks_leave_running_is_ended_and_said_so() {
    let (status, pid, errors) = run("mpiexec sh -c 'sleep 100 & echo $!'");
    assert_failed((status, String::new(), errors), 0, "left running");
    assert!(is_gone(pid.trim().parse().unwrap()));
}

#[test]
fn children_that_the_launcher_inherits_are_not_its_to_end() {
    prints("(exec > >(sleep 0.2; tr a b); exec mpiexec echo a) | cat", "b\n");
}

#[test]
fn ranks_get_the_signal_state_that_the_launcher_got() {
    let state = "grep -E 'Sig(Blk|Ign)' /proc/self/status";
    prints(&format!("trap '' HUP; cmp <({state}) <(mpiexec {state})"), "");
    fails("trap '' CHLD; exec mpiexec false", 1, "status 1");
}

#[test]
fn the_time_out_ends_ranks_that_cannot_report() {
    fails("mpiexec --timeout 0.1 -n 2 sleep 100", 124, "timed out after 0.1 s");
}

#[test]
fn garbage_on_the_pmi_socket_fails_the_job() {
    fails("mpiexec bash -c 'echo hello >&$PMI_FD; exec sleep 100'", 1, "rank 0 misused its PMI socket");
    fails("mpiexec bash -c 'printf %05000d 0 >&$PMI_FD; exec sleep 100'", 1, "longer than");
}
