//! `mpiexec`, `mpirun` and `headway run`: turn a command line into a plan, and run it or hand it over.
//!
//! `parse` reads `words` into a `request`, by the table in `flags` and with `mapping` and `hosts` for the
//! longer values. The request then meets the `scheduler`, `allocation` gives each rank a host, and for other
//! hosts `across` makes the command of the cluster's launcher.

mod across;
mod allocation;
mod flags;
mod hosts;
mod mapping;
mod parse;
mod request;
mod scheduler;
mod words;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use headway_launch::{Loader, Plan};

use crate::{USAGE, answer, fail, installation};
pub use across::PART;
use parse::Order;
use request::Request;

const NAME: &str = "mpiexec";

pub fn main(arguments: &[OsString]) -> ExitCode {
    let outcome = parse::parse(arguments, &|name| std::env::var_os(name)).and_then(|order| match order {
        Order::Run(request) => run(*request, arguments.len()).map(ExitCode::from),
        Order::Help => Ok(answer(include_str!("help.txt"))),
        Order::Version => Ok(answer(format!("mpiexec (Headway) {}\n", env!("CARGO_PKG_VERSION")))),
    });
    outcome.unwrap_or_else(|problem| fail(NAME, problem, USAGE))
}

/// `count` is the number of arguments that follow the launcher's own name.
fn run(mut request: Request, count: usize) -> Result<u8, String> {
    let (passed_over, redirects) = (std::mem::take(&mut request.passed_over), !request.leaves_loader);
    let (mut plan, across) = request.settle(&|name| std::env::var_os(name))?;
    let typed = Vec::from_iter(std::env::args_os().map(|word| quoted(word.as_bytes())));
    let (name, rest) = typed.split_at(typed.len() - count);
    plan.command_line = Some([name, rest].map(|words| words.join(" ")));
    complete_environment(&mut plan, redirects)?;
    let launcher = across.map(|across| across.launcher(&plan)).transpose()?;
    if !passed_over.is_empty() {
        let (flags, cure) = (passed_over.join(", "), "`headway info` lists Headway's settings");
        fail(NAME, format_args!("passing over what is meant for another MPI: {flags} ({cure})"), 0);
    }
    Ok(match launcher {
        None => headway_launch::run(&plan),
        Some(across::Launcher { command, cluster, list: _list }) => {
            headway_launch::hand_over(plan, cluster, command)
        }
    })
}

fn complete_environment(plan: &mut Plan, redirects: bool) -> Result<(), String> {
    const UNBUFFERED: &str = "PYTHONUNBUFFERED";
    let loader =
        installation::prefix().filter(|_| redirects).map(|prefix| Loader::of(&prefix)).transpose()?;
    for program in &mut plan.programs {
        loader.iter().for_each(|loader| loader.redirect(program));
        crate::heap::keep(program);
        // Python sees a pipe, and would hold back what it shows at once on a terminal.
        if std::io::stdout().is_terminal() && program.variable(UNBUFFERED).is_none() {
            program.environment.push((UNBUFFERED.into(), "1".into()));
        }
    }
    Ok(())
}

/// A word as a shell would take it, on one line.
fn quoted(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./,=+:@%".contains(byte);
    match str::from_utf8(word) {
        Ok(text) if !word.is_empty() && word.iter().all(is_plain) => text.into(),
        Ok(text) if !text.contains(char::is_control) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => format!("$'{}'", word.escape_ascii()),
    }
}
