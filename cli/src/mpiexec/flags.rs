//! The flags of `mpiexec`, with the spellings of Open MPI, Hydra and Intel MPI.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flag {
    Ranks,
    RanksPerHost,
    Export,
    /// Each of these is for the next program or for all.
    Env(Scope),
    EnvList(Scope),
    EnvNone(Scope),
    EnvAll(Scope),
    Directory(Scope),
    Path(Scope),
    Config,
    MapBy,
    RankBy,
    BindTo,
    Width,
    RanksPerSocket,
    Cpus,
    CountThreads,
    Oversubscribe(bool),
    ReportBindings,
    TagOutput,
    TagPattern,
    OutputPattern(usize),
    OutputFolder,
    Output,
    MergeErrors,
    Input,
    Universe,
    Timeout,
    Trace,
    Tool,
    Interface,
    Local,
    NoRedirect,
    Hosts,
    HostFile,
    /// One of Hydra's, which it gets with its value if it runs the job.
    Hydra(&'static str),
    Mca,
    Help,
    Version,
    /// Stands for this flag with this value.
    Short(&'static [&'static str; 2]),
    /// Asks for what always happens.
    Needless,
    /// Tunes another library or launcher, and takes this many values.
    Foreign(usize),
    /// Would change where or how the job runs, in a way that Headway has not. The text is the cure.
    Refused(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Program,
    Job,
}

const SPELLINGS: &[(Flag, &[&str])] = &[
    (Flag::Ranks, &["-n", "-np", "-c"]),
    (Flag::RanksPerHost, &["-ppn", "-N", "--npernode", "-perhost", "-grr"]),
    (Flag::Export, &["-x"]),
    (Flag::Env(Scope::Program), &["-env"]),
    (Flag::Env(Scope::Job), &["-genv"]),
    (Flag::EnvList(Scope::Program), &["-envlist"]),
    (Flag::EnvList(Scope::Job), &["-genvlist"]),
    (Flag::EnvNone(Scope::Program), &["-envnone"]),
    (Flag::EnvNone(Scope::Job), &["-genvnone"]),
    (Flag::EnvAll(Scope::Program), &["-envall"]),
    (Flag::EnvAll(Scope::Job), &["-genvall"]),
    (Flag::Directory(Scope::Program), &["-wdir", "-wd"]),
    (Flag::Directory(Scope::Job), &["-gwdir"]),
    (Flag::Path(Scope::Program), &["-path"]),
    (Flag::Path(Scope::Job), &["-gpath"]),
    (Flag::Config, &["-configfile", "--app"]),
    (Flag::MapBy, &["--map-by"]),
    (Flag::RankBy, &["--rank-by"]),
    (Flag::BindTo, &["--bind-to"]),
    (Flag::Width, &["--cpus-per-proc", "--cpus-per-rank"]),
    (Flag::RanksPerSocket, &["--npersocket"]),
    (Flag::Cpus, &["--cpu-set", "--cpu-list"]),
    (Flag::CountThreads, &["--use-hwthread-cpus"]),
    (Flag::Oversubscribe(true), &["--oversubscribe"]),
    (Flag::Oversubscribe(false), &["--nooversubscribe"]),
    (Flag::ReportBindings, &["--report-bindings", "--display-map", "-print-rank-map"]),
    (Flag::TagOutput, &["--tag-output", "-prepend-rank", "-l"]),
    (Flag::TagPattern, &["-prepend-pattern"]),
    (Flag::OutputPattern(0), &["-outfile-pattern", "-outfile"]),
    (Flag::OutputPattern(1), &["-errfile-pattern", "-errfile"]),
    (Flag::OutputFolder, &["--output-filename"]),
    (Flag::Output, &["--output"]),
    (Flag::MergeErrors, &["--merge-stderr-to-stdout"]),
    (Flag::Input, &["--stdin", "-s"]),
    (Flag::Universe, &["-usize"]),
    (Flag::Timeout, &["--timeout"]),
    (Flag::Trace, &["--trace"]),
    (Flag::Tool, &["-gtool"]),
    (Flag::Interface, &["-iface"]),
    (Flag::Local, &["--local"]),
    (Flag::NoRedirect, &["--no-redirect"]),
    (Flag::Hosts, &["--host", "-hosts", "-hostlist", "-H"]),
    (Flag::HostFile, &["--hostfile", "-machinefile", "-machine", "--default-hostfile", "-f"]),
    (Flag::Hydra("-launcher"), &["-launcher", "-bootstrap"]),
    (Flag::Hydra("-launcher-exec"), &["-launcher-exec", "-bootstrap-exec"]),
    (Flag::Hydra("-localhost"), &["-localhost"]),
    (Flag::Hydra("-rmk"), &["-rmk"]),
    (Flag::Mca, &["--mca", "--gmca", "--omca", "--prtemca", "--pmixmca", "--gpmixmca"]),
    (Flag::Help, &["--help", "-h"]),
    (Flag::Version, &["--version", "-V", "-info"]),
    (Flag::Short(&["-ppn", "1"]), &["--pernode", "-rr"]),
    (Flag::Short(&["--map-by", "node"]), &["--bynode"]),
    (Flag::Short(&["--map-by", "slot"]), &["--byslot"]),
    (Flag::Short(&["--map-by", "core"]), &["--bycore"]),
    (Flag::Short(&["--map-by", "socket"]), &["--bysocket"]),
    (Flag::Short(&["--bind-to", "core"]), &["--bind-to-core"]),
    (Flag::Short(&["--bind-to", "socket"]), &["--bind-to-socket"]),
    (Flag::Short(&["--bind-to", "none"]), &["--bind-to-none"]),
    (
        Flag::Needless,
        &["--allow-run-as-root", "--quiet", "-q", "-ordered-output", "-disable-x", "--noprefix", "-noconf"],
    ),
    (Flag::Foreign(0), &["--verbose", "-v", "-fast", "-aps", "-check_mpi", "-silent-abort", "-pmi-port"]),
    (Flag::Foreign(0), &["-print-all-exitcodes", "--timestamp-output", "--display-allocation", "-enable-x"]),
    (Flag::Foreign(0), &["-disable-hostname-propagation", "--fwd-mpirun-port", "--novm", "-profile"]),
    (Flag::Foreign(1), &["--tune", "-am", "--prefix", "--display", "-demux", "-topolib", "-branch-count"]),
    (
        Flag::Refused("name the hosts with --host, and the CPUs with `--bind-to user:0+1,2+3`"),
        &["--rankfile", "-rf", "-binding", "--slot-list"],
    ),
    (Flag::Refused("name the other hosts with --host"), &["--nolocal", "-skip-launch-node", "-order-nodes"]),
    (Flag::Refused("memory follows --bind-to; for more, put numactl before the program"), &["-membind"]),
    (Flag::Refused("let each rank choose a device by MPI_LOCALRANKID"), &["-gpus-per-proc"]),
    (
        Flag::Refused("a rank that fails ends the job, so leave it out"),
        &["-disable-auto-cleanup", "--enable-recovery", "--with-ft", "--continuous"],
    ),
];

/// The flag spelt `typed`, with any number of dashes, or else the cure.
pub fn find(typed: &str) -> Result<Flag, String> {
    let name = typed.trim_start_matches('-');
    let all = SPELLINGS
        .iter()
        .flat_map(|&(flag, spellings)| spellings.iter().map(move |&spelling| (flag, spelling)));
    let likeness =
        |spelling: &str| strsim::normalized_damerau_levenshtein(spelling.trim_start_matches('-'), name);
    let nearest = all
        .rev()
        .map(|(flag, spelling)| (likeness(spelling), flag, spelling))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let cure = match nearest {
        Some((1.0, flag, _)) => return Ok(flag),
        Some((0.6.., _, spelling)) => format!("did you mean {spelling}?"),
        _ => "`mpiexec --help` lists the flags".into(),
    };
    Err(format!("unknown flag {typed:?}; {cure}"))
}
