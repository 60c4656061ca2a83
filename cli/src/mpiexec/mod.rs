//! `mpiexec`, `mpirun` and `headway run`: turn a command line into a plan, and run it.

mod allocation;
mod flags;
mod hosts;
mod parse;

use std::ffi::OsString;
use std::process::ExitCode;

use headway_launch::Plan;

use crate::{USAGE, answer, fail, installation};
use parse::Order;

pub fn main(arguments: &[OsString]) -> ExitCode {
    match parse::parse(arguments, &|name| std::env::var_os(name)) {
        Ok(Order::Run(mut plan)) => {
            append_library_path(&mut plan);
            headway_launch::run(&plan).into()
        }
        Ok(Order::Help) => answer(include_str!("help.txt")),
        Ok(Order::Version) => answer(format!("mpiexec (Headway) {}\n", env!("CARGO_PKG_VERSION"))),
        Err(problem) => fail("mpiexec", problem, USAGE),
    }
}

/// Puts Headway's library last in `LD_LIBRARY_PATH`, for programs that `mpicc` did not link: those built
/// against another library of the standard ABI, or by cargo.
fn append_library_path(plan: &mut Plan) {
    const PATH: &str = "LD_LIBRARY_PATH";
    let Some(prefix) = installation::prefix() else { return };
    for program in &mut plan.programs {
        let given =
            program.environment.iter().rfind(|(name, _)| name == PATH).map(|(_, value)| value.clone());
        let before = given.or_else(|| std::env::var_os(PATH)).filter(|path| !path.is_empty());
        let folders = before.iter().flat_map(std::env::split_paths).chain([prefix.join("lib")]);
        // A prefix with a colon in its name cannot be listed.
        program.environment.extend(std::env::join_paths(folders).map(|path| (PATH.into(), path)));
    }
}
