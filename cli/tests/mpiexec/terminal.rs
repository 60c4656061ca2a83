//! `mpiexec` typed at an interactive shell.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use crate::harness::{Sandbox, eventually, is_stopped};

struct Terminal {
    master: File,
    shell: Child,
    screen: Vec<u8>,
    sandbox: Sandbox,
}

impl Terminal {
    fn open() -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = openpt(flags).unwrap();
        unlockpt(&master).unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();
        let side = || ioctl_tiocgptpeer(&master, flags).unwrap();
        let sandbox = Sandbox::new();
        let mut command = sandbox.command("setsid");
        command.args(["--ctty", "env", "--default-signal", "bash", "--norc", "--noediting", "-i"]);
        command.envs([("PS1", "ready> "), ("HISTFILE", "")]).stdin(side()).stdout(side()).stderr(side());
        let shell = command.spawn().unwrap();
        let mut terminal = Self { master: master.into(), shell, screen: Vec::new(), sandbox };
        terminal.press("", "ready> ");
        terminal
    }

    /// Types `keys`, and waits until `expected` appears.
    #[track_caller]
    fn press(&mut self, keys: &str, expected: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
        self.screen.clear();
        eventually(expected, || {
            // It ends with "would block".
            let _ = self.master.read_to_end(&mut self.screen);
            String::from_utf8_lossy(&self.screen).contains(expected)
        });
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        println!("{}", String::from_utf8_lossy(&self.screen));
        self.shell.kill().and_then(|()| self.shell.wait()).unwrap();
    }
}

#[test]
fn rank_0_reads_the_terminal_and_survives_being_suspended() {
    let mut terminal = Terminal::open();
    let rank = "test -t 0 && echo $$ >pid && printf %s: name; read n; echo hello-$n";
    terminal.press(&format!("mpiexec sh -c '{rank}' : true\n"), "name:");
    terminal.press("\x1a", "Stopped");
    // The shell waits for the launcher alone, and until the rank has stopped too it could take a key.
    let pid = std::fs::read_to_string(terminal.sandbox.path().join("pid")).unwrap();
    eventually("the rank stops", || is_stopped(pid.trim().parse().unwrap()));
    terminal.press("fg\n", "mpiexec");
    terminal.press("world\n", "hello-world");
}

#[test]
fn ctrl_c_ends_the_job() {
    let mut terminal = Terminal::open();
    terminal.press("mpiexec sleep 100 : sh -c 'echo up-$PMI_RANK; exec sleep 100'\n", "up-1");
    terminal.press("\x03", "mpiexec: the job was ended by signal 2 (Interrupt)\r\nready> ");
    terminal.press("echo status-$?\n", "status-130");
}

#[test]
fn a_background_job_runs_on_and_leaves_the_keyboard_to_the_shell() {
    let mut terminal = Terminal::open();
    terminal
        .press("mpiexec -n 2 sh -c 'echo up-$PMI_RANK; until [ -e go ]; do sleep 0.01; done' &\n", "up-0");
    terminal.press("touch go; wait $!; echo status-$?\n", "status-0");
}

#[test]
fn a_line_of_python_shows_while_it_runs_on() {
    let mut terminal = Terminal::open();
    terminal
        .press("mpiexec /usr/bin/python3 -c 'import signal; print(6 * 7, 1); signal.pause()'\n", "42 1\r\n");
    terminal.press("\x03", "ready> ");
}
