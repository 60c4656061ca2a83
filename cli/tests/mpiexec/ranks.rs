//! Ranks that speak PMI. Each test runs this very program as its ranks, with only itself selected.

use std::task::Waker;

use headway_launch::{Children, Job, LaunchError, Program, SpawnState};

use crate::harness::{Outcome, Sandbox, assert_failed, eventually, is_gone, outcome};

const IS_RANK: &str = "TEST_IS_RANK";

fn this_test() -> Program {
    let name = std::thread::current().name().unwrap().into();
    let arguments = vec!["--exact".into(), name, "--nocapture".into(), "--test-threads=2".into()];
    Program { ranks: 2, command: std::env::current_exe().unwrap().into(), arguments, ..Program::default() }
}

/// In a rank, runs `rank` and exits. In the test, runs `start` with `"$@"` standing for a rank's command.
fn job(start: &str, rank: impl FnOnce(Job)) -> Outcome {
    if std::env::var_os(IS_RANK).is_some() {
        rank(Job::join().unwrap());
        std::process::exit(0);
    }
    let program = this_test();
    outcome(
        Sandbox::new()
            .script(start)
            .arg("bash")
            .arg(program.command)
            .args(program.arguments)
            .env(IS_RANK, "1"),
    )
}

#[track_caller]
fn succeeds((status, output, errors): Outcome) -> String {
    assert_eq!((status, errors.as_str()), (0, ""));
    output
}

fn forever() {
    loop {
        std::thread::park();
    }
}

#[test]
fn ranks_exchange_values_in_round_after_round() {
    succeeds(job(r#"mpiexec -n 2 "$@" : "$@" && "$@""#, |_| {
        for length in [0, 1, 4096] {
            let job = Job::join().unwrap();
            let value = |rank: u32| Vec::from_iter((0..length).map(|index| (index * 7 + rank) as u8));
            job.put(&format!("card-{}", job.rank()), &value(job.rank())).unwrap();
            job.barrier().unwrap();
            for rank in 0..job.size() {
                assert_eq!(job.get(&format!("card-{rank}")), Ok(value(rank)));
            }
            assert_eq!((job.appnum(), job.parent()), (job.rank() / 2, Ok(None)));
            assert_eq!(job.get("absent"), Err(LaunchError::MissingKey("absent".into())));
            assert!(job.put("two words", &[]).is_err() && job.put("big", &[0; 4097]).is_err());
            job.leave();
        }
    }));
}

#[test]
fn a_look_up_is_answered_while_another_thread_is_in_a_barrier() {
    succeeds(job(r#"mpiexec -n 2 "$@""#, |job| {
        let (own, other) = (job.rank().to_string(), (1 - job.rank()).to_string());
        std::thread::scope(|scope| {
            if job.rank() == 0 {
                scope.spawn(|| job.barrier().unwrap());
                eventually("rank 1 is there", || job.get(&other).is_ok());
            }
            job.put(&own, &[]).unwrap();
            if job.rank() == 1 {
                eventually("rank 0 has looked", || job.get(&other).is_ok());
                job.barrier().unwrap();
            }
        });
        job.finalize().unwrap();
    }));
}

#[test]
fn an_abort_gives_its_code_and_reason() {
    let outcome = job(r#"mpiexec -n 4 "$@""#, |job| job.abort(666, "the mesh is torn"));
    assert_failed(outcome, 154, "aborted the job with code 666: the mesh is torn");
}

#[test]
fn an_abort_with_no_launcher_does_too_and_never_looks_like_success() {
    assert_failed(job(r#""$@""#, |job| job.abort(256, "")), 1, "rank 0 aborted the job with code 256");
}

#[test]
fn an_exit_without_finalizing_fails_the_job() {
    let outcome = job(r#"mpiexec -n 2 "$@""#, |job| (job.rank() == 0).then(forever).unwrap_or(()));
    assert_failed(outcome, 1, "rank 1 exited without calling MPI_Finalize");
}

#[test]
fn an_exit_without_initialising_does_not_strand_the_others() {
    let outcome = job(r#"mpiexec "$@" : true"#, |job| job.barrier().unwrap());
    assert_failed(outcome, 1, "rank 1 exited without calling MPI_Init");
}

fn settled(children: &Children, from: &[SpawnState]) -> SpawnState {
    eventually("the spawn moves on", || !from.contains(&children.state(Waker::noop())));
    children.state(Waker::noop())
}

#[test]
fn spawned_ranks_form_a_world_and_may_outlive_their_parent() {
    let output = succeeds(job(r#"mpiexec --tag-output "$@" && "$@""#, |job| {
        match job.parent().unwrap() {
            None => job.spawn(vec![this_test()], b"hello").keep(),
            Some(greeting) => {
                job.barrier().unwrap();
                println!("{} of {}: {}", job.rank(), job.size(), greeting.escape_ascii());
            }
        }
        job.finalize().unwrap();
    }));
    for line in ["[0.0] 0 of 2: hello", "[0.1] 1 of 2: hello", "0 of 2: hello", "1 of 2: hello"] {
        assert!(output.lines().any(|printed| printed == line), "{output}");
    }
}

#[test]
fn a_spawned_rank_that_fails_ends_the_job() {
    for start in [r#"mpiexec -n 2 "$@""#, r#""$@""#] {
        let outcome = job(start, |job| {
            job.barrier().unwrap();
            match (job.parent().unwrap(), job.rank()) {
                (None, 0) => job.spawn(vec![this_test()], &[]).keep(),
                (Some(_), 1) => std::process::exit(7),
                _ => {}
            }
            forever();
        });
        assert_failed(outcome, 7, "spawned rank 1 exited with status 7");
    }
}

#[test]
fn a_spawn_that_fails_to_start_or_is_cancelled_costs_the_job_nothing() {
    succeeds(job(r#"mpiexec "$@" && "$@""#, |job| {
        let program = |command: &str| Program { ranks: 2, command: command.into(), ..Program::default() };
        for (command, words) in [("nowhere", "not found"), ("false", "status 1"), ("true", "MPI_Init")] {
            let state = settled(&job.spawn(vec![program(command)], &[]), &[SpawnState::Starting]);
            assert!(matches!(&state, SpawnState::Failed(cause) if cause.contains(words)), "{state:?}");
        }
        let arguments = vec!["-c".into(), "sleep 100 & echo $$ $! >>pids; wait".into()];
        let children = job.spawn(vec![Program { arguments, ..program("sh") }], &[]);
        let pids = || std::fs::read_to_string("pids").unwrap_or_default();
        eventually("both have started", || pids().lines().count() == 2);
        children.cancel();
        assert_eq!(settled(&children, &[SpawnState::Starting]), SpawnState::Ended);
        eventually("all are gone", || pids().split_whitespace().all(|pid| is_gone(pid.parse().unwrap())));
        std::fs::remove_file("pids").unwrap();
        job.finalize().unwrap();
    }));
}

#[test]
fn a_rank_finds_its_job_behind_a_wrapper_that_closes_or_reuses_the_socket() {
    let closed = r#""$@" {PMI_FD}>&-"#;
    let reused = r#"eval "\"\$@\" $PMI_FD</dev/null""#;
    // The last inherits the socket that the first had replaced.
    let start = format!(r#"mpiexec -n 3 bash -ec '{closed}; {reused}; "$@"' - "$@" | grep -c 'of 3'"#);
    let output = succeeds(job(&start, |job| {
        job.barrier().unwrap();
        println!("one of {}", job.size());
        job.finalize().unwrap();
    }));
    assert_eq!(output, "9\n");
}

#[test]
fn the_child_of_a_rank_is_refused_unless_that_is_alone() {
    const IS_CHILD: &str = "TEST_IS_CHILD";
    let start = r#"for n in 1 2; do mpiexec -n $n "$@" 2>&1; done | grep -oE 'child: [0-9]+|another rank started' | xargs"#;
    let output = succeeds(job(start, |job| {
        if std::env::var_os(IS_CHILD).is_none() && job.rank() == 0 {
            let Program { command, arguments, .. } = this_test();
            let status =
                std::process::Command::new(command).args(arguments).env(IS_CHILD, "1").status().unwrap();
            println!("child: {}", status.code().unwrap());
        }
        job.finalize().unwrap();
    }));
    assert_eq!(output, "child: 0 another rank started child: 101\n");
}
