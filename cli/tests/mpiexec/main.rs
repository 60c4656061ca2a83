//! `mpiexec` as its users meet it: real processes, pipes, signals and terminals.

mod command_line;
mod endings;
mod harness;
mod ranks;
mod streams;
mod terminal;
