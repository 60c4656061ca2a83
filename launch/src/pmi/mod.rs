//! The text of PMI 1.1, for both ends and with no I/O: lines of `key=value` words, and the process mapping.

mod line;
pub(crate) mod mapping;
pub(crate) mod server;
#[cfg(test)]
mod tests;

pub(crate) use line::{Line, Lines, MAX_LINE, MAX_REPLY, MAX_REQUEST};

/// The key whose value says which ranks share a host.
pub(crate) const MAPPING_KEY: &str = "PMI_process_mapping";

/// The key whose value, in hexadecimal, is what a spawning rank hands to the ranks that it spawns.
pub(crate) const PARENT_KEY: &str = "headway_parent";

/// The word in the reply to `init` by which Headway's `mpiexec` makes itself known.
pub(crate) const OWN_LAUNCHER: (&str, &str) = ("launcher", "headway");
