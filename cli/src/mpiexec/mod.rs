//! `mpiexec`, `mpirun` and `headway run`: turn a command line into a plan, and run it.

mod allocation;
mod flags;
mod hosts;
mod parse;

use std::ffi::OsString;
use std::process::ExitCode;

use headway_launch::Loader;

use crate::{USAGE, answer, fail, installation};
use parse::Order;

pub fn main(arguments: &[OsString]) -> ExitCode {
    match parse::parse(arguments, &|name| std::env::var_os(name)) {
        Ok(Order::Run { mut plan, redirects }) => {
            match installation::prefix().filter(|_| redirects).map(|prefix| Loader::of(&prefix)) {
                Some(Ok(loader)) => plan.programs.iter_mut().for_each(|program| loader.redirect(program)),
                Some(Err(problem)) => return fail("mpiexec", problem, 1),
                None => {}
            }
            headway_launch::run(&plan).into()
        }
        Ok(Order::Help) => answer(include_str!("help.txt")),
        Ok(Order::Version) => answer(format!("mpiexec (Headway) {}\n", env!("CARGO_PKG_VERSION"))),
        Err(problem) => fail("mpiexec", problem, USAGE),
    }
}
