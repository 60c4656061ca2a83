//! Runs shell scripts in which `mpiexec` is the one under test.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use tempfile::TempDir;

/// Only a hang takes this long, however loaded the machine.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// A folder that holds `mpiexec` and its other names, and is the working directory of scripts.
pub struct Sandbox(TempDir);

/// Status, standard output and standard error.
pub type Outcome = (i32, String, String);

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for name in ["headway", "mpiexec", "mpirun", "mpicc"] {
            std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_headway"), folder.path().join(name)).unwrap();
        }
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// `program` with the sandbox first in `PATH` and no other variable.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}:{}", self.path().display(), std::env::var("PATH").unwrap());
        command.current_dir(self.path()).env_clear().env("PATH", path).stdin(Stdio::null());
        command
    }

    pub fn script(&self, script: &str) -> Command {
        let mut command = self.command("timeout");
        command.args(["-sKILL", &DEADLINE.as_secs().to_string(), "bash", "-o", "pipefail", "-c", script]);
        command
    }
}

pub fn outcome(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    (output.status.code().unwrap_or(-1), text(&output.stdout), text(&output.stderr))
}

pub fn run(script: &str) -> Outcome {
    outcome(&mut Sandbox::new().script(script))
}

/// Each command of the script succeeds, with exactly this output, and nothing on standard error.
#[track_caller]
pub fn prints(script: &str, expected: &str) {
    assert_eq!(run(&format!("set -e; {script}")), (0, expected.into(), String::new()), "{script}");
}

/// The script fails with `status` and one line that holds `words`.
#[track_caller]
pub fn fails(script: &str, status: i32, words: &str) {
    assert_failed(run(script), status, words);
}

#[track_caller]
pub fn assert_failed((status, _, errors): Outcome, expected: i32, words: &str) {
    assert!(
        status == expected && errors.lines().count() == 1 && errors.contains(words),
        "{status}: {errors}"
    );
}

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The letter for a process's state, if it exists.
fn state(pid: i32) -> Option<char> {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()
}

/// Whether a process has ended. An orphan may stay a zombie where the first process reaps nothing.
pub fn is_gone(pid: i32) -> bool {
    matches!(state(pid), None | Some('Z'))
}

pub fn is_stopped(pid: i32) -> bool {
    state(pid) == Some('T')
}

pub fn signal(pid: i32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

/// A job of two ranks of `sh` that the test talks to while it runs.
pub struct Running {
    pub child: Child,
    pub output: BufReader<ChildStdout>,
    _sandbox: Sandbox,
}

impl Running {
    pub fn start(script: &str) -> Self {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command("mpiexec");
        command.args(["--timeout", &DEADLINE.as_secs().to_string(), "-n", "2", "sh", "-c", script]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child, _sandbox: sandbox }
    }

    /// The process IDs on the next two lines, one from each rank.
    pub fn pids(&mut self) -> Vec<i32> {
        let text = Vec::from_iter((&mut self.output).lines().take(2).map(Result::unwrap)).join(" ");
        text.split(' ').map(|word| word.parse().unwrap()).collect()
    }

    pub fn signal(&self, which: Signal) {
        signal(self.child.id() as i32, which);
    }

    pub fn finish(mut self) -> Outcome {
        let (mut output, mut errors) = (String::new(), String::new());
        self.output.read_to_string(&mut output).unwrap();
        self.child.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
        (self.child.wait().unwrap().code().unwrap_or(-1), output, errors)
    }
}
