//! `headway exec`: runs a command so that it loads Headway, under any launcher or none.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use headway_launch::{Loader, Program};

use crate::{USAGE, answer, fail, installation};

const NAME: &str = "headway exec";
const HELP: &str = "\
Runs a command so that it, and whatever it starts, loads Headway in place of MPICH, Intel MPI or another
library of the standard ABI. mpiexec does the same by itself.

Usage: headway exec COMMAND [ARGUMENT...]
As in: srun --mpi=pmix headway exec ./solver
";

pub fn main(arguments: &[OsString]) -> ExitCode {
    let (command, arguments) = match arguments {
        [first, ..] if first == "--help" || first == "-h" => return answer(HELP),
        [first, command, rest @ ..] if first == "--" => (command, rest),
        [command, rest @ ..] if command != "--" => (command, rest),
        _ => return fail(NAME, "no command to run; use `headway exec COMMAND [ARGUMENT...]`", USAGE),
    };
    let loader = match installation::prefix().ok_or(installation::CURE.into()).and_then(|at| Loader::of(&at))
    {
        Ok(loader) => loader,
        Err(problem) => return fail(NAME, problem, 1),
    };
    let mut program = Program::default();
    loader.redirect(&mut program);
    crate::heap::keep(&mut program);
    let error = Command::new(command).args(arguments).envs(program.environment).exec();
    let status = if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 };
    fail(NAME, format_args!("cannot run {command:?}: {error}; check its name and path"), status)
}
