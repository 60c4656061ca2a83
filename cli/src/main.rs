//! The `headway` command, which is also `mpiexec` and the compiler wrappers when it is called by their names.
//!
//! It reads command lines and prints. It knows nothing of protocols.
//!
//! Each subcommand has a module of its own, except that `run` is `mpiexec`.

mod bench;
mod compile;
mod exec;
mod heap;
mod info;
mod installation;
mod mpiexec;
mod table;
mod trace;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

/// The exit status for a mistake on the command line.
const USAGE: u8 = 2;

/// Runs, measures and inspects Headway MPI jobs
#[derive(Parser)]
#[command(name = "headway", version)]
enum Command {
    /// Run a job (the same as mpiexec; see `headway run --help`)
    Run,
    /// Run a command so that it loads Headway, as in `srun headway exec ./solver`
    Exec,
    /// Measure latency, message rate, bandwidth, overlap and the cost of waiting
    Bench(bench::Options),
    /// Show the transports, settings and limits on this machine
    Info(info::Options),
    /// Summarise a trace, and write a timeline that Perfetto opens
    Trace(trace::Options),
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args_os());
    if let [_, flag, job] = &arguments[..]
        && flag == mpiexec::PART
    {
        return headway_launch::run_part(job.as_encoded_bytes()).into();
    }
    // These pass their arguments on untouched, which no parser of options would.
    let by_name = by_name(&arguments).or_else(|| by_name(arguments.get(1..)?));
    by_name.unwrap_or_else(|| match Command::parse() {
        Command::Run => mpiexec::main(&[]),
        Command::Exec => exec::main(&[]),
        Command::Bench(options) => bench::main(&options),
        Command::Info(options) => info::main(&options),
        Command::Trace(options) => trace::main(&options),
    })
}

/// Runs the tool that the first of `arguments` names, if it names one.
fn by_name(arguments: &[OsString]) -> Option<ExitCode> {
    let (path, rest) = arguments.split_first()?;
    // Distributions add a suffix, as in `mpicc.headway`.
    let name = Path::new(path).file_stem()?.to_str()?;
    match name {
        "mpiexec" | "mpirun" | "run" => Some(mpiexec::main(rest)),
        "exec" => Some(exec::main(rest)),
        _ => compile::Language::of_wrapper(name).map(|language| compile::main(name, language, rest)),
    }
}

/// Prints the one line for a failure of `tool`, and returns `status`.
fn fail(tool: &str, problem: impl std::fmt::Display, status: u8) -> ExitCode {
    // The status tells of the failure even if standard error is gone.
    let _ = std::io::stderr().write_all(format!("{tool}: {problem}\n").as_bytes());
    status.into()
}

/// Prints a command's answer. A reader that has seen enough, such as `head`, is no failure.
fn answer(text: impl AsRef<[u8]>) -> ExitCode {
    match std::io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            fail("headway", format_args!("cannot write to standard output: {error}"), 1)
        }
        _ => ExitCode::SUCCESS,
    }
}
