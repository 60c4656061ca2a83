//! The flags of `mpiexec`, with the spellings of Open MPI and Hydra.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flag {
    Ranks,
    RanksPerHost,
    Export,
    Env,
    GlobalEnv,
    Directory,
    BindTo,
    ReportBindings,
    TagOutput,
    Timeout,
    Trace,
    Local,
    NoRedirect,
    Hosts,
    HostFile,
    Launcher,
    Help,
    Version,
    /// Asks for what always happens.
    Needless,
}

const SPELLINGS: &[(Flag, &[&str])] = &[
    (Flag::Ranks, &["-n", "-np", "-c"]),
    (Flag::RanksPerHost, &["-ppn", "-N", "--npernode", "-perhost"]),
    (Flag::Export, &["-x"]),
    (Flag::Env, &["-env"]),
    (Flag::GlobalEnv, &["-genv"]),
    (Flag::Directory, &["-wdir", "-wd"]),
    (Flag::BindTo, &["--bind-to"]),
    (Flag::ReportBindings, &["--report-bindings"]),
    (Flag::TagOutput, &["--tag-output", "-prepend-rank", "-l"]),
    (Flag::Timeout, &["--timeout"]),
    (Flag::Trace, &["--trace"]),
    (Flag::Local, &["--local"]),
    (Flag::NoRedirect, &["--no-redirect"]),
    (Flag::Hosts, &["--host", "-hosts", "-H"]),
    (Flag::HostFile, &["--hostfile", "-machinefile", "-f"]),
    (Flag::Launcher, &["-launcher"]),
    (Flag::Help, &["--help", "-h"]),
    (Flag::Version, &["--version", "-V"]),
    (
        Flag::Needless,
        &["--oversubscribe", "--allow-run-as-root", "--use-hwthread-cpus", "-genvall", "-envall"],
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
    let cure = match (name, nearest) {
        (_, Some((1.0, flag, _))) => return Ok(flag),
        ("mca" | "gmca", _) => {
            "it tunes Open MPI, so leave it out (`headway info` lists Headway's settings)".into()
        }
        ("map-by" | "rank-by" | "cpus-per-proc" | "cpus-per-rank", _) => {
            "leave it out: each rank gets an even share of the cores, which --bind-to narrows".into()
        }
        ("cpu-set" | "cpu-list", _) => "use `taskset -c LIST mpiexec ...`".into(),
        (_, Some((0.6.., _, spelling))) => format!("did you mean {spelling}?"),
        _ => "`mpiexec --help` lists the flags".into(),
    };
    Err(format!("unknown flag {typed:?}; {cure}"))
}
