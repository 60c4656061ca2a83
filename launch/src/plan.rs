//! What a job is to be.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Pattern;

/// A job, for [`run`](crate::run) or [`hand_over`](crate::hand_over).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The programs, which take their ranks in this order.
    pub programs: Vec<Program>,
    /// Where on a host its ranks run.
    pub placement: Placement,
    /// Where their input comes from and their output goes.
    pub streams: Streams,
    /// The value of `MPI_UNIVERSE_SIZE`, if it has one.
    pub universe: Option<u32>,
    /// What some ranks are run under. The first that names a rank counts.
    pub tools: Vec<Tool>,
    /// The name of `mpiexec` and its arguments as a shell takes them, for advice on running the job again.
    pub command_line: Option<[String; 2]>,
}

/// One program of a job, and how many ranks run it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// The number of ranks.
    pub ranks: u32,
    /// A path, or a name to look for in `search`, in `PATH` and then in the working directory.
    pub command: OsString,
    /// The program's arguments.
    pub arguments: Vec<OsString>,
    /// Variables that are added to the launcher's own. The last of a name counts.
    pub environment: Vec<(OsString, OsString)>,
    /// The launcher's variables that the program gets besides Headway's settings, if not all.
    pub inherited: Option<Vec<OsString>>,
    /// The working directory, if not the launcher's.
    pub directory: Option<PathBuf>,
    /// Folders in which to look for the program first.
    pub search: Vec<PathBuf>,
}

/// A debugger or the like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// The ranks that run under it.
    pub ranks: Vec<RangeInclusive<u32>>,
    /// A name or a path.
    pub command: OsString,
    /// What goes between that and the rank's own command.
    pub arguments: Vec<OsString>,
}

/// A kind of part of a host. Each is at least as large as those before it, but a cache may span NUMA nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    /// A hardware thread.
    Thread,
    /// A core with its hardware threads.
    Core,
    /// The cores that share a second-level cache.
    L2,
    /// The cores that share a third-level cache.
    L3,
    /// A NUMA node.
    Numa,
    /// A socket.
    Socket,
    /// All of the host.
    Host,
}

/// How the ranks of a host divide the CPUs that their launcher was given. Ranks that outnumber those CPUs, or
/// the container's quota, are not bound.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// The parts to which ranks are dealt in turn. The ranks of a part share it evenly.
    pub map_by: Option<Level>,
    /// How many ranks a part takes before the next gets any.
    pub per_part: Option<u32>,
    /// How many cores a rank gets, in place of an even share.
    pub width: Option<u32>,
    /// Whether `width` counts hardware threads even where there are cores enough.
    pub counts_threads: bool,
    /// The parts between which rank numbers alternate, if not in the order of dealing.
    pub rank_by: Option<Level>,
    /// What each rank is then bound to.
    pub bind_to: BindTo,
    /// Whether ranks may lack the CPUs that they need. By default they may, unless they ask for a `width`.
    pub oversubscribe: Option<bool>,
    /// The CPUs to use, if not all.
    pub cpus: Option<Vec<usize>>,
}

/// What a rank is bound to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BindTo {
    /// Its share of the cores, so that its threads have room.
    #[default]
    Share,
    /// One thread or core, or the larger parts in which its share lies.
    Level(Level),
    /// These CPUs, a list for each rank of the host in turn.
    Lists(Vec<Vec<usize>>),
    /// Nothing.
    None,
}

/// The standard streams of the ranks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Streams {
    /// Who reads the launcher's input.
    pub input: Input,
    /// What each line of output starts with.
    pub tag: Option<Pattern>,
    /// Whether standard error goes where standard output does.
    pub merged: bool,
    /// The files for standard output and error, in place of the launcher's own streams.
    pub files: [Option<Pattern>; 2],
    /// Whether what goes to a file of one rank goes to the launcher's stream too.
    pub copied: bool,
}

/// Who reads the launcher's standard input. The others read `/dev/null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// This rank, which inherits it.
    Rank(u32),
    /// Each rank, which gets a copy.
    All,
    /// No rank.
    None,
}

impl Default for Input {
    fn default() -> Self {
        Self::Rank(0)
    }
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

    /// The number of ranks.
    pub fn size(&self) -> u64 {
        self.programs.iter().map(|program| u64::from(program.ranks)).sum()
    }
}
