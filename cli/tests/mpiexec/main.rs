//! `mpiexec` as its users meet it: real processes, pipes, signals and terminals.

mod command_line;
mod endings;
mod harness;
mod hosts;
mod job_scripts;
mod ranks;
mod streams;
mod terminal;
