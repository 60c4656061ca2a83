//! What a job is to be.

use std::ffi::OsString;
use std::path::PathBuf;

/// A job on this host, for [`run`](crate::run).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The programs, which take their ranks in this order.
    pub programs: Vec<Program>,
    /// How many CPUs each rank gets.
    pub bind_to: BindTo,
    /// Whether each line of output starts with its rank.
    pub tag_output: bool,
}

/// One program of a job, and how many ranks run it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    /// The number of ranks.
    pub ranks: u32,
    /// A path, or a name to look for in `PATH` and then in the working directory.
    pub command: OsString,
    /// The program's arguments.
    pub arguments: Vec<OsString>,
    /// Variables that are added to the launcher's own. The last of a name counts.
    pub environment: Vec<(OsString, OsString)>,
    /// The working directory, if not the launcher's.
    pub directory: Option<PathBuf>,
}

/// What each rank is bound to, within the CPUs that the launcher was given. Whatever is asked, ranks
/// that outnumber those CPUs or the container's quota are not bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BindTo {
    /// An even share of the cores, so that a rank's threads have room.
    #[default]
    Share,
    /// One hardware thread.
    Thread,
    /// One core with its hardware threads.
    Core,
    /// The NUMA nodes in which its share lies.
    Numa,
    /// The sockets in which its share lies.
    Socket,
    /// Nothing.
    None,
}

impl Program {
    /// The value that its ranks get for a variable.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let given = self.environment.iter().rfind(|(given, _)| given == name);
        given.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(name))
    }
}

impl Plan {
    /// A job in which every rank runs `program`.
    pub fn of(program: Program) -> Self {
        Self { programs: vec![program], ..Self::default() }
    }
}
