//! Headway's settings: one table that feeds parsing, `headway info` and `docs/settings.md`.
//!
//! This crate knows what each setting may say, and nothing of what it does.
//!
//! Read [`Settings`] here, then `table` (a row for each setting), then `values` (their syntax).
//! A new setting is a field here and a row there; `make docs` brings the manual up to date.

mod table;
#[cfg(test)]
mod tests;
mod values;

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

pub use table::{Row, TABLE};
pub use values::{
    Assertions, CORE_LIMIT, IoUring, Progress, SingleCopy, TransportKind, Wait, bytes, cores, format_cores,
    seconds,
};

/// What the name of every setting's environment variable starts with.
pub const PREFIX: &str = "HEADWAY_";

/// After [`PREFIX`], the names by which environment modules and build systems say where a package lies.
const NOT_SETTINGS: [&str; 5] = ["DIR", "HOME", "PREFIX", "ROOT", "VERSION"];

/// The value of every setting. [`TABLE`] says what each one means.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The transport for all peers, or `None` to choose for each peer.
    pub transport: Option<TransportKind>,
    /// The network interface or subnet for tcp.
    pub interface: Option<String>,
    /// The ports at which a rank may listen, or `None` for any.
    pub ports: Option<RangeInclusive<u16>>,
    /// How long a peer's host may be silent before the peer is lost.
    pub link_timeout: Duration,
    /// How io_uring is used where the kernel allows it.
    pub io_uring: IoUring,
    /// The RDMA device, or `None` for the best.
    pub verbs_device: Option<String>,
    /// Its port, or `None` for the best.
    pub verbs_port: Option<u8>,
    /// The index of the port's address, or `None` for the best.
    pub verbs_gid: Option<u8>,
    /// The traffic class of RoCE packets.
    pub verbs_traffic_class: u8,
    /// The service level of InfiniBand packets.
    pub verbs_service_level: u8,
    /// How long a card repeats an unanswered packet, at least.
    pub verbs_timeout: Duration,
    /// The size from which ordinary memory is registered, or `None` to measure it.
    pub verbs_register_from: Option<usize>,
    /// Whether a card that can page memory in on demand does.
    pub verbs_on_demand: bool,
    /// The most bytes of ordinary memory that stay registered between messages.
    pub verbs_cache: usize,
    /// Who finishes operations while the program computes.
    pub progress: Progress,
    /// What a blocked call does with its core.
    pub wait: Wait,
    /// The most lanes of a rank, unless its CPUs decide.
    pub lanes: Option<usize>,
    /// The most bytes of unmatched messages that a rank holds.
    pub unmatched_limit: usize,
    /// Whether communicators' info assertions take effect.
    pub assertions: Assertions,
    /// The directory that receives the trace.
    pub trace: Option<PathBuf>,
    /// The directory of published names, if not the user's own.
    pub name_dir: Option<PathBuf>,
    /// How long the job may run before it explains itself and ends.
    pub timeout: Option<Duration>,
    /// Whether large messages within a host are copied from process to process.
    pub single_copy: SingleCopy,
    /// Whether sleeps are timed.
    pub sleep_timer: bool,
    /// Whether to print where ranks and progress threads run.
    pub report_placement: bool,
    /// The compiler that `mpicc` runs.
    pub cc: String,
    /// The compiler that `mpicxx` runs.
    pub cxx: String,
    /// The compiler that `mpifort` runs.
    pub fc: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            transport: None,
            interface: None,
            ports: None,
            link_timeout: Duration::from_secs(30),
            io_uring: IoUring::On,
            verbs_device: None,
            verbs_port: None,
            verbs_gid: None,
            verbs_traffic_class: 0,
            verbs_service_level: 0,
            verbs_timeout: Duration::from_secs(3),
            verbs_register_from: None,
            verbs_on_demand: true,
            verbs_cache: 1 << 30,
            progress: Progress::Interrupt,
            wait: Wait::Adaptive,
            lanes: None,
            unmatched_limit: 64 << 20,
            assertions: Assertions::Honour,
            trace: None,
            name_dir: None,
            timeout: None,
            single_copy: SingleCopy::Auto,
            sleep_timer: true,
            report_placement: false,
            cc: "cc".into(),
            cxx: "c++".into(),
            fc: "gfortran".into(),
        }
    }
}

/// A setting that cannot be used. Its text is one line that gives the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    /// No setting has this name.
    #[error("{name:?} is not a setting; did you mean {nearest}? (`headway info` lists them all)")]
    UnknownName {
        /// The name as given.
        name: String,
        /// The variable whose name is most like it.
        nearest: String,
    },
    /// The setting does not take this value.
    #[error("{variable}={value:?} is not valid; use {valid}")]
    BadValue {
        /// The setting's variable.
        variable: String,
        /// The value as given.
        value: String,
        /// What the setting takes.
        valid: &'static str,
    },
}

impl Settings {
    /// The defaults, changed by this process's `HEADWAY_*` variables.
    pub fn from_env() -> Result<Self, SettingsError> {
        Self::from_variables(std::env::vars_os())
    }

    /// The defaults, changed by those of `variables` that start with [`PREFIX`].
    pub fn from_variables(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        for (name, value) in variables {
            let name = name.to_string_lossy();
            if name
                .to_ascii_uppercase()
                .strip_prefix(PREFIX)
                .is_some_and(|rest| !NOT_SETTINGS.contains(&rest))
            {
                let row = Row::named(&name)?;
                let text = value.to_str().ok_or_else(|| row.refuse(&value.to_string_lossy()))?;
                row.apply(&mut settings, text)?;
            }
        }
        Ok(settings)
    }

    /// Changes one setting, named as `wait` or as `HEADWAY_WAIT`. Letter case and surrounding space do
    /// not matter, and an empty value means the default. After an error the old value stays.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), SettingsError> {
        Row::named(name)?.apply(self, value)
    }
}
